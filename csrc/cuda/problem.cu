#include <cuda_runtime.h>

#include "cuda/api.h"

namespace fastgcn::cuda {
namespace {

// Compiled for the same cards as the real kernels.
__global__ void probe() {}

std::string version(int number) {
  return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

std::string missing_code() {
  int device = 0, major = 0, minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const std::string card = std::to_string(10 * major + minor);
  return "the kernels were not compiled for this GPU (sm_" + card +
         "): reinstall with CUDAARCHS=" + card + " and a CUDA toolkit that supports it";
}

}  // namespace

std::string problem() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  cudaFuncAttributes attributes;
  switch (const cudaError_t status = cudaFuncGetAttributes(&attributes, probe)) {
    case cudaSuccess:
      return "";
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      return "the driver supports CUDA " + version(driver) + ", but the kernels were built with " +
             version(CUDART_VERSION) + ": update the driver or reinstall with an older toolkit";
    case cudaErrorNoDevice:
      return "no GPU is visible";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return missing_code();
    default:
      return std::string("CUDA does not start: ") + cudaGetErrorString(status);
  }
}

}  // namespace fastgcn::cuda
