#include "bindings/tuples.h"
#include "cuda/api.h"

namespace fastgcn::bindings {
namespace {

void product(const Csr& a, const ProductTuple& fields, int device, Address stream) {
  cuda::product(to_product(a, fields), {device, pointer(stream)});
}

void edge_dot(const EdgeDotTuple& fields, int device, Address stream) {
  cuda::edge_dot(to_edge_dot(fields), {device, pointer(stream)});
}

void product_on_host(const Csr& a, const ProductTuple& fields, int64_t cache_bytes) {
  cuda::host::product(to_product(a, fields), cache_bytes);
}

void edge_dot_on_host(const EdgeDotTuple& fields) { cuda::host::edge_dot(to_edge_dot(fields)); }

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  // A launch blocks when the stream's queue is full.
  const py::call_guard<py::gil_scoped_release> without_gil;
  bind_csr(module);
  module.def("problem", cuda::problem, without_gil);
  module.def("product", product, without_gil);
  module.def("edge_dot", edge_dot, without_gil);
  module.def("product_on_host", product_on_host, without_gil);
  module.def("edge_dot_on_host", edge_dot_on_host, without_gil);
}

}  // namespace fastgcn::bindings
