#include <cuda_runtime.h>

#include <stdexcept>

#include "backend.h"
#include "cuda/api.h"

namespace fastgcn::bench {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// The first visible device, on its default stream.
class CudaBackend : public Backend {
 public:
  std::string name() const override {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    return properties.name;
  }
  int32_t hub_cut(int64_t entries) const override { return entries < 8'000'000 ? 64 : 256; }

  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    owned_.emplace_back(memory, cudaFree);
    return memory;
  }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes) check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }

  void product(const Product& product) override { cuda::product(product, {}); }
  void edge_dot(const EdgeDot& dot) override { cuda::edge_dot(dot, {}); }
  void wait() override { check(cudaDeviceSynchronize()); }

 private:
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace

std::unique_ptr<Backend> cuda_backend() {
  if (const std::string problem = cuda::problem(); !problem.empty()) {
    throw std::runtime_error(problem);
  }
  return std::make_unique<CudaBackend>();
}

}  // namespace fastgcn::bench
