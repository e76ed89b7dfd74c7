// The register block of the dense products.
#pragma once

#include "cpu/simd.h"
#include "cpu/tuning.h"

namespace fastgcn::cpu::FASTGCN_ISA {

using tuning::kBlockRows;

// kBlockRows rows by `Count` vectors of sums.
template <class Acc, int Count>
struct Block {
  static constexpr int N = kLanes<Acc>;
  static constexpr int kWidth = Count * N;
  Vector<Acc, N> sums[kBlockRows][Count] = {};

  // Adds A @ B, where A(i, k) = a[i * a_row + k * a_step] and row k of B is at b + k * b_step.
  FASTGCN_INLINE void multiply(const Acc* a, int64_t a_row, int64_t a_step, const Acc* b,
                               int64_t b_step, int64_t depth) {
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, a += a_step, b += b_step) {
      Vector<Acc, N> right[Count];
      unroll<Count>([&](auto v) FASTGCN_INLINE { right[v] = load<N>(b + v * N); });
      each([&](int i, int at, auto& sum) FASTGCN_INLINE { sum += a[i * a_row] * right[at / N]; });
    }
  }

  // Calls body(row, column, sum) for every vector.
  template <class Body>
  FASTGCN_INLINE void each(Body&& body) {
    unroll<kBlockRows>([&](auto i) FASTGCN_INLINE {
      unroll<Count>([&](auto v) FASTGCN_INLINE { body(i, v * N, sums[i][v]); });
    });
  }
};

// Calls body(block, column) with fresh blocks that cover `width`, rounded up to whole vectors.
template <class Acc, class Body>
FASTGCN_INLINE inline void for_blocks(int64_t width, Body&& body) {
  constexpr int N = kLanes<Acc>;
  int64_t column = 0;
  for (; column + N < width; column += 2 * N) body(Block<Acc, 2>{}, column);
  if (column < width) body(Block<Acc, 1>{}, column);
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
