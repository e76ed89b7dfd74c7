// A product with a single column has nothing to vectorise across, so it vectorises along the row.
#pragma once

#include "cpu/rows.h"

namespace fastgcn::cpu::FASTGCN_ISA {

template <class T>
FASTGCN_INLINE inline Accumulator<T> dot_row(const Csr& a, const T* x, int64_t stride,
                                             int64_t index, int64_t end) {
  using Acc = Accumulator<T>;
  using Four = Vector<Acc, 4>;
  const auto* values = static_cast<const Acc*>(a.values);
  const auto x_of = [&](int64_t at) FASTGCN_INLINE { return load<1>(x + a.columns[at] * stride); };
  const auto products = [&](int64_t at) FASTGCN_INLINE {
    return load<4>(values + at) * Four{x_of(at), x_of(at + 1), x_of(at + 2), x_of(at + 3)};
  };

  Four even = {}, odd = {};
  if (end - index > 16) {
    for (; index + 8 < end; index += 8) {
      even += products(index);
      odd += products(index + 4);
    }
  }
  for (; index + 4 < end; index += 4) even += products(index);
  // Masking the last entries, rather than looping over them, leaves fewer branches to mispredict.
  Four last = {};
  if (__builtin_expect(index + 4 <= a.entries, 1)) {
    last = Four{0, 1, 2, 3} < Acc(end - index) ? products(index) : last;
  } else {
    Acc tail[4] = {};
    for (int64_t at = index; at < end; ++at) tail[at - index] = values[at] * x_of(at);
    last = load<4>(tail);
  }
  return sum_lanes<4, Acc>(even + odd + last);
}

template <class T>
FASTGCN_INLINE inline Accumulator<T> dot_row(const Csr& a, Rows<const T> x, int64_t begin,
                                             int64_t end) {
  return x.stride == 1 ? dot_row(a, x.data, 1, begin, end)
                       : dot_row(a, x.data, x.stride, begin, end);
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
