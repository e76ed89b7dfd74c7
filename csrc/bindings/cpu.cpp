#include <optional>

#include "bindings/tuples.h"
#include "cpu/api.h"
#include "cpu/graclus.h"

namespace fastgcn::bindings {
namespace {

using SmallMatrixTuple = std::tuple<Address, int64_t, int64_t>;
using TapsTuple = std::tuple<DenseTuple, int64_t, SmallMatrixTuple, Address, bool, DenseTuple,
                             int64_t, SmallMatrixTuple, Address>;
using IntegersTuple = std::tuple<Address, int64_t, int64_t, int>;
using RowsTuple = std::tuple<Address, Address, Address>;

cpu::SmallMatrix to_small_matrix(const SmallMatrixTuple& fields) {
  const auto& [data, down, across] = fields;
  return {pointer(data), down, across};
}

cpu::Taps to_taps(const TapsTuple& fields) {
  const auto& [out, out_width, weight, bias, accumulate, against, against_width, gram, totals] =
      fields;
  return {to_dense(out),     out_width,     to_small_matrix(weight), pointer(bias),  accumulate,
          to_dense(against), against_width, to_small_matrix(gram),   pointer(totals)};
}

cpu::Integers to_integers(const IntegersTuple& fields, int64_t row) {
  const auto& [data, row_stride, stride, bytes] = fields;
  return {pointer(data + row * row_stride * bytes), stride, bytes};
}

cpu::WeightedRows to_rows(const RowsTuple& fields) {
  const auto& [offsets, columns, weights] = fields;
  return {pointer<int32_t>(offsets), pointer<int32_t>(columns), pointer<double>(weights)};
}

void product(const Csr& a, const ProductTuple& fields, int threads) {
  cpu::product(to_product(a, fields), {}, threads);
}

void tapped_product(const Csr& a, const ProductTuple& fields, const TapsTuple& taps, int threads) {
  cpu::product(to_product(a, fields), to_taps(taps), threads);
}

void tap(int32_t rows, int dtype, int64_t batch, int64_t width, const DenseTuple& x,
         const TapsTuple& taps, int threads) {
  Product identity;
  identity.a.rows = rows;
  identity.dtype = Dtype(dtype);
  identity.batch = batch;
  identity.width = width;
  identity.x = to_dense(x);
  cpu::product(identity, to_taps(taps), threads);
}

void edge_dot(const EdgeDotTuple& fields, int threads) {
  cpu::edge_dot(to_edge_dot(fields), threads);
}

std::pair<bool, int32_t> sort_entries(int32_t row_count, int32_t entries, Address rows,
                                      Address columns, Address offsets, Address sorted_columns,
                                      Address permutation, int threads) {
  const auto indices = pointer<int32_t>;
  const auto outcome =
      cpu::sort_entries({row_count, entries, indices(rows), indices(columns), indices(offsets),
                         indices(sorted_columns), indices(permutation)},
                        threads);
  return {outcome.was_sorted, outcome.longest_row};
}

bool choose_row_order(const Csr& pattern, Address order, int threads) {
  return cpu::choose_row_order(pattern, pointer<int32_t>(order), threads);
}

void reorder_rows(const Csr& pattern, Address order, Address old_permutation, Address offsets,
                  Address columns, Address permutation, int threads) {
  const auto indices = pointer<int32_t>;
  cpu::reorder_rows(pattern,
                    {indices(order), indices(old_permutation), indices(offsets), indices(columns),
                     indices(permutation)},
                    threads);
}

void match_nodes(int32_t nodes, const RowsTuple& matrix, const RowsTuple& transpose,
                 Address degrees, Address order, Address partners) {
  cpu::match_nodes(nodes, to_rows(matrix), to_rows(transpose), pointer<double>(degrees),
                   pointer<int32_t>(order), pointer<int32_t>(partners));
}

void merge_pairs(int32_t nodes, const RowsTuple& fine, Address partners, Address clusters,
                 const RowsTuple& coarse) {
  cpu::merge_pairs(nodes, to_rows(fine), pointer<int32_t>(partners), pointer<int32_t>(clusters),
                   to_rows(coarse));
}

bool equal(const IntegersTuple& a, const IntegersTuple& b, int64_t rows, int64_t count,
           int threads) {
  for (int64_t row = 0; row < rows; ++row) {
    if (!cpu::equal(to_integers(a, row), to_integers(b, row), count, threads)) return false;
  }
  return true;
}

std::pair<bool, bool> copy_edges(const IntegersTuple& given, int64_t count, int32_t rows,
                                 int32_t cols, Address edges, int threads) {
  const auto outcome = cpu::copy_edges(
      {to_integers(given, 0), to_integers(given, 1), count, rows, cols, pointer<int32_t>(edges)},
      threads);
  return {outcome.in_range, outcome.has_loops};
}

void permute(const IntegersTuple& values, Address permutation, int64_t count, Address out,
             int threads) {
  cpu::permute(to_integers(values, 0), pointer<int32_t>(permutation), count, pointer(out), threads);
}

void advise_huge_pages(Address data, size_t bytes) { cpu::advise_huge_pages(pointer(data), bytes); }

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  const py::call_guard<py::gil_scoped_release> without_gil;
  bind_csr(module);
  module.def("product", product, without_gil);
  module.def("tapped_product", tapped_product, without_gil);
  module.def("tap", tap, without_gil);
  module.def("edge_dot", edge_dot, without_gil);
  module.def("sort_entries", sort_entries, without_gil);
  module.def("choose_row_order", choose_row_order, without_gil);
  module.def("reorder_rows", reorder_rows, without_gil);
  module.def("match_nodes", match_nodes, without_gil);
  module.def("merge_pairs", merge_pairs, without_gil);
  module.def("equal", equal, without_gil);
  module.def("copy_edges", copy_edges, without_gil);
  module.def("permute", permute, without_gil);
  module.def("advise_huge_pages", advise_huge_pages);
  module.def("instruction_sets", cpu::instruction_sets);
  module.def("instruction_set", cpu::instruction_set);
  module.def("use_instruction_set", cpu::use_instruction_set);
}

}  // namespace fastgcn::bindings
