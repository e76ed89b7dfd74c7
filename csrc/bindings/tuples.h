// Python passes addresses and sizes in plain tuples, in the order of the structs' fields.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

#include "arguments.h"

namespace fastgcn::bindings {

namespace py = pybind11;

using Address = uintptr_t;
using DenseTuple = std::tuple<Address, int64_t, int64_t>;
using ProductTuple = std::tuple<int, int64_t, int64_t, DenseTuple, DenseTuple, DenseTuple,
                                DenseTuple, Address, double, double, Address, Address>;
using EdgeDotTuple =
    std::tuple<int64_t, Address, Address, int, int64_t, int64_t, DenseTuple, DenseTuple, Address>;

template <class T = void>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

inline Dense to_dense(const DenseTuple& fields) {
  const auto& [data, batch_stride, row_stride] = fields;
  return {pointer(data), batch_stride, row_stride};
}

inline Product to_product(const Csr& a, const ProductTuple& fields) {
  const auto& [dtype, batch, width, x, y, z, w, bias, alpha, beta, gamma, partials] = fields;
  return {a,           Dtype(dtype),  batch, width, to_dense(x),    to_dense(y),      to_dense(z),
          to_dense(w), pointer(bias), alpha, beta,  pointer(gamma), pointer(partials)};
}

inline EdgeDot to_edge_dot(const EdgeDotTuple& fields) {
  const auto& [entries, rows, columns, dtype, batch, width, g, x, out] = fields;
  return {entries,
          pointer<int32_t>(rows),
          pointer<int32_t>(columns),
          Dtype(dtype),
          batch,
          width,
          to_dense(g),
          to_dense(x),
          pointer(out)};
}

// A matrix is described once and passed to many products.
inline void bind_csr(py::module_& module) {
  using HubsTuple = std::tuple<int32_t, int32_t, int32_t, Address, Address, Address>;
  const auto describe = [](int32_t rows, int32_t cols, int32_t entries, Address offsets,
                           Address columns, Address order, Address values, Address diagonal,
                           const HubsTuple& hubs) {
    const auto& [cut, count, pieces, positions, first_piece, piece_bounds] = hubs;
    const auto indices = pointer<const int32_t>;
    return Csr{
        rows,
        cols,
        entries,
        indices(offsets),
        indices(columns),
        indices(order),
        pointer(values),
        pointer(diagonal),
        {cut, count, pieces, indices(positions), indices(first_piece), indices(piece_bounds)}};
  };
  py::class_<Csr>(module, "Csr", py::module_local()).def(py::init(describe));
}

}  // namespace fastgcn::bindings
