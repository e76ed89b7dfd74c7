// The CUDA back end. Calls only queue work: they neither wait nor allocate. A failed call throws.
#pragma once

#include <string>

#include "arguments.h"

namespace fastgcn::cuda {

struct Stream {
  int device = 0;
  void* handle = nullptr;  // a cudaStream_t
};

// Why the kernels cannot run on the current device; empty if they can.
std::string problem();

void product(const Product& p, Stream stream);
void edge_dot(const EdgeDot& d, Stream stream);

// The same threads under the same launch plans, one at a time on host memory, for testing.
namespace host {

void product(const Product& p, int64_t cache_bytes);
void edge_dot(const EdgeDot& d);

}  // namespace host
}  // namespace fastgcn::cuda
