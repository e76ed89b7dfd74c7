// The columns of a row that belong to one lane, and the choice of how wide its loads are.
#pragma once

#include <cmath>
#include <initializer_list>

#include "cuda/memory.h"

namespace fastgcn::cuda {

// Vectors of N elements. A group's lanes take turns along the row, so that each load is coalesced.
template <class T, int N>
class Slice {
 public:
  using Element = T;
  using Acc = Accumulator<T>;
  static constexpr int kLoads =
      std::min<int>(tuning::kLaneBytes / sizeof(T) / N, tuning::kMostLoads);
  static constexpr int kColumns = kLoads * N;

  // The lane's share of a row of T or of Acc: zero until it is read, and beyond the row's end.
  template <class E>
  struct Values {
    Vector<E, N> vectors[kLoads];

    FASTGCN_THREAD Acc operator[](int index) const { return vectors[index / N][index % N]; }
  };

  struct Sums {
    Acc at[kColumns] = {};

    template <class E>
    FASTGCN_THREAD void add(Acc scale, const Values<E>& values) {
#pragma unroll
      for (int i = 0; i < kColumns; ++i) at[i] = std::fma(scale, values[i], at[i]);
    }

    FASTGCN_THREAD void scale(Acc factor) {
#pragma unroll
      for (int i = 0; i < kColumns; ++i) at[i] *= factor;
    }
  };

  FASTGCN_THREAD Slice(const Thread& thread, int64_t slab, int64_t width)
      : first_(slab * thread.lanes * kColumns + thread.lane * N),
        left_(width - first_),
        step_(thread.lanes * N) {}

  FASTGCN_THREAD bool empty() const { return left_ <= 0; }

  // Neither reading nor writing may be asked of an empty slice.
  template <Access How, class E>
  FASTGCN_THREAD Values<E> read(const E* row) const {
    Values<E> values;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (holds(i)) values.vectors[i].template read<How>(row + first_ + i * step_);
    }
    return values;
  }

  template <Access How, class E>
  FASTGCN_THREAD void write(E* row, const Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (holds(i)) Vector<E, N>::template write<How>(row + first_ + i * step_, sums.at + i * N);
    }
  }

 private:
  FASTGCN_THREAD bool holds(int vector) const { return vector == 0 || vector * step_ < left_; }

  int64_t first_, left_;
  int step_;
};

template <class S>
struct SliceType {
  using type = S;
};

// A number that a power of two divides if vectors of that length are aligned in every row.
template <class T>
uint64_t alignment(std::initializer_list<Dense> operands) {
  uint64_t bits = 0;
  for (const Dense& operand : operands) {
    const auto address = reinterpret_cast<uintptr_t>(operand.data);
    bits |= address / sizeof(T) | operand.batch_stride | operand.row_stride;
  }
  return bits;
}

// Calls `body` with the type of slice whose vectors are the longest that divide `alignment`.
template <class T, int N = kWidestLoad / sizeof(T), class Body>
void with_widest_slice(uint64_t alignment, Body&& body) {
  if constexpr (N > 1) {
    if (alignment % N) return with_widest_slice<T, N / 2>(alignment, body);
  }
  body(SliceType<Slice<T, N>>{});
}

}  // namespace fastgcn::cuda
