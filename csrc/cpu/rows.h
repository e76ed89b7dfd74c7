// Views of dense rows, and the loops over one row that the kernels share.
#pragma once

#include "arguments.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace fastgcn::cpu::FASTGCN_ISA {

// Consecutive positions of one sample of the batch.
struct Span {
  int64_t sample;
  int32_t begin, end;
};

// Consecutive rows of accumulators.
template <class Acc>
struct Tile {
  Acc* data = nullptr;
  int64_t stride = 0;
  bool is_in_place = false;  // a part of an operand, rather than scratch memory

  Acc* row(int64_t index) const { return data + index * stride; }
};

// One sample's rows of an operand, from a panel's first column.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  Rows(const Dense& dense, int64_t sample, int64_t column)
      : data(dense ? dense.row<T>(sample, 0) + column : nullptr), stride(dense.row_stride) {}
  explicit operator bool() const { return data != nullptr; }
  T* operator[](int64_t row) const { return data + row * stride; }
};

template <class T>
FASTGCN_INLINE inline void prefetch(const T* from, int64_t count) {
  for (int64_t at = 0; at < count; at += kCacheLine / sizeof(T)) __builtin_prefetch(from + at);
}

template <class To, class From>
FASTGCN_INLINE inline void copy_row(To* to, const From* from, int64_t width) {
  for_vectors<kLanes<To>>(width, [&](auto n, int64_t column) FASTGCN_INLINE {
    store<n>(to + column, load<n>(from + column));
  });
}

template <class To, class From>
FASTGCN_INLINE inline void add_row(To* to, const From* from, int64_t width) {
  for_vectors<kLanes<To>>(width, [&](auto n, int64_t column) FASTGCN_INLINE {
    store<n>(to + column, load<n>(to + column) + load<n>(from + column));
  });
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
