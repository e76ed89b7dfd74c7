#include "cuda/edge_dot.h"
#include "cuda/gpu.cuh"
#include "cuda/product.h"

namespace fastgcn::cuda {

void product(const Product& p, Stream stream) { run_product(p, Gpu(stream)); }

void edge_dot(const EdgeDot& d, Stream stream) { run_edge_dot(d, Gpu(stream)); }

}  // namespace fastgcn::cuda
