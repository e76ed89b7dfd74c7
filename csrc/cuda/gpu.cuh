// Runs kernels on a GPU. Whatever changes here has a counterpart in host.cpp.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/api.h"
#include "cuda/grid.h"

namespace fastgcn::cuda {

template <class Kernel>
__global__ void __launch_bounds__(tuning::kBlockThreads, Kernel::kResidentBlocks)
    run_threads(const Launch launch, const Kernel kernel) {
  kernel(launch.locate(blockIdx, threadIdx));
}

// The only place where threads talk. Blocks are whole warps, and every lane reaches the shuffles.
template <class Kernel>
__global__ void __launch_bounds__(tuning::kBlockThreads, Kernel::kResidentBlocks)
    reduce_groups(const Launch launch, const Kernel kernel) {
  static_assert(tuning::kBlockThreads % 32 == 0);
  const Thread thread = launch.locate(blockIdx, threadIdx);
  typename Kernel::Acc sums[Kernel::kSums] = {};
  kernel.accumulate(thread, sums);
#pragma unroll 1
  for (int distance = thread.lanes / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (auto& sum : sums) sum += __shfl_xor_sync(0xffffffff, sum, distance);
  }
  kernel.finish(thread, sums);
}

// While it lives, the stream's device is the current one.
class Gpu {
 public:
  explicit Gpu(Stream stream) : stream_(stream) {
    check(cudaGetDevice(&previous_device_), "find the current device");
    if (previous_device_ != stream.device) check(cudaSetDevice(stream.device), "select the device");
  }

  Gpu(const Gpu&) = delete;

  ~Gpu() {
    if (previous_device_ != stream_.device) cudaSetDevice(previous_device_);
  }

  int64_t cache_bytes() const {
    int bytes = 0;
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, stream_.device),
          "read the cache size");
    return bytes;
  }

  template <class Kernel>
  void run(const Grid& grid, Kernel kernel) const {
    queue(run_threads<Kernel>, grid, kernel);
  }

  template <class Kernel>
  void reduce(const Grid& grid, Kernel kernel) const {
    queue(reduce_groups<Kernel>, grid, kernel);
  }

 private:
  template <class Kernel>
  void queue(void (*entry)(Launch, Kernel), const Grid& grid, Kernel kernel) const {
    for_launches(grid, [&](Launch launch) {
      void* arguments[] = {&launch, &kernel};
      check(cudaLaunchKernel(entry, launch.blocks, launch.threads, arguments, 0,
                             static_cast<cudaStream_t>(stream_.handle)),
            "launch a kernel");
    });
  }

  void check(cudaError_t status, const char* action) const {
    if (status == cudaSuccess) return;
    throw std::runtime_error(std::string("fastgcn_ext could not ") + action + " (cuda:" +
                             std::to_string(stream_.device) + "): " + cudaGetErrorString(status));
  }

  Stream stream_;
  int previous_device_ = 0;
};

}  // namespace fastgcn::cuda
