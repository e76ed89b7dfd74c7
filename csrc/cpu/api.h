// The CPU back end. No result depends on `threads`.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "arguments.h"

namespace fastgcn::cpu {

// A matrix with any strides.
struct SmallMatrix {
  void* data = nullptr;
  int64_t down = 0;
  int64_t across = 0;

  explicit operator bool() const { return data != nullptr; }
};

// Dense work on each tile of a product's result Y while that tile is still in cache.
struct Taps {
  // out = Y @ weight + bias, added to out's contents if `accumulate`.
  Dense out;
  int64_t out_width = 0;
  SmallMatrix weight;
  const void* bias = nullptr;
  bool accumulate = false;

  // gram = against^T @ Y, as [against_width, width] accumulators.
  Dense against;
  int64_t against_width = 0;
  SmallMatrix gram;

  // totals = the column sums of X, as accumulators. The matrix must be square.
  void* totals = nullptr;

  bool any() const { return out || gram || totals; }
};

// With taps, Y need not be stored. A matrix without offsets is the identity: the taps see X.
void product(const Product& product, const Taps& taps, int threads);

void edge_dot(const EdgeDot& dot, int threads);

// A stable sort of the entries by row.
struct EntrySort {
  int32_t row_count = 0;
  int32_t entries = 0;
  const int32_t* rows = nullptr;
  const int32_t* columns = nullptr;
  int32_t* offsets = nullptr;         // [row_count + 1]
  int32_t* sorted_columns = nullptr;  // [entries]
  int32_t* permutation = nullptr;     // [entries]: where each sorted entry came from
};
struct SortOutcome {
  bool was_sorted;  // if so, only the offsets were written
  int32_t longest_row;
};
SortOutcome sort_entries(const EntrySort& sort, int threads);

// Writes the order in which to visit a square pattern's rows, and says whether it beats their own.
bool choose_row_order(const Csr& pattern, int32_t* order, int threads);

// The same pattern with its rows stored in the given order.
struct RowReordering {
  const int32_t* order = nullptr;
  const int32_t* old_permutation = nullptr;  // null if the entries are in the caller's order
  int32_t* offsets = nullptr;
  int32_t* columns = nullptr;
  int32_t* permutation = nullptr;
};
void reorder_rows(const Csr& pattern, const RowReordering& to, int threads);

// A strided vector of 4-byte or 8-byte integers, or of floats taken as their bits.
struct Integers {
  const void* data;
  int64_t stride;
  int bytes;
};
bool equal(Integers a, Integers b, int64_t count, int threads);

// Narrows an edge list to [2, count] int32. Sources and targets have the same stride and type.
struct EdgeCopy {
  Integers sources, targets;
  int64_t count = 0;
  int32_t rows = 0;
  int32_t cols = 0;
  int32_t* edges = nullptr;
};
struct CopyOutcome {
  bool in_range;  // if not, the copy must not be used
  bool has_loops;
};
CopyOutcome copy_edges(const EdgeCopy& copy, int threads);

// out[i] = values[permutation[i]], for values of 4 or 8 bytes.
void permute(Integers values, const int32_t* permutation, int64_t count, void* out, int threads);

// Asks for huge pages under memory that is about to be written for the first time.
void advise_huge_pages(void* data, size_t bytes);

// The instruction sets that this machine runs, slowest first. The last is the default.
std::vector<std::string> instruction_sets();
std::string instruction_set();
void use_instruction_set(const std::string& name);

}  // namespace fastgcn::cpu
