// The edge dot. It walks the entries in the caller's order, so every entry costs the same.
#pragma once

#include "cpu/rows.h"
#include "cpu/tuning.h"

namespace fastgcn::cpu::FASTGCN_ISA {

template <class T>
FASTGCN_INLINE inline Accumulator<T> dot_rows(const T* g, const T* x, int64_t width) {
  using Acc = Accumulator<T>;
  constexpr int N = kLanes<T>;
  Vector<Acc, N> even = {}, odd = {};
  int64_t column = 0;
  for (; column + 2 * N <= width; column += 2 * N) {
    even += load<N>(g + column) * load<N>(x + column);
    odd += load<N>(g + column + N) * load<N>(x + column + N);
  }
  Acc sum = sum_lanes<N, Acc>(even + odd);
  const auto add_rest = [&](auto n, int64_t at) FASTGCN_INLINE {
    sum += sum_lanes<n, Acc>(load<n>(g + at) * load<n>(x + at));
  };
  for_vectors<N>(width, add_rest, column);
  return sum;
}

template <class T>
void dot_entries(const EdgeDot d, int64_t sample, int64_t begin, int64_t end) {
  auto* out = static_cast<Accumulator<T>*>(d.out);
  const auto g = [&](int64_t entry) { return d.g.row<T>(sample, d.rows[entry]); };
  const auto x = [&](int64_t entry) { return d.x.row<T>(sample, d.columns[entry]); };
  if (d.width == 1) {  // how normalisations scale their entries
    for (int64_t entry = begin; entry < end; ++entry) {
      out[entry] += load<1>(g(entry)) * load<1>(x(entry));
    }
    return;
  }
  for (int64_t entry = begin; entry < end; ++entry) {
    const int64_t ahead = std::min(entry + tuning::kRowsAhead, end - 1);
    prefetch(g(ahead), std::min<int64_t>(d.width, 128));
    prefetch(x(ahead), std::min<int64_t>(d.width, 128));
    out[entry] += dot_rows(g(entry), x(entry), d.width);
  }
}

template <class T>
void run_edge_dot(const EdgeDot& d, int threads) {
  const int64_t grain = std::max<int64_t>(256, tuning::kTaskWork / tuning::charged_width(d.width));
  parallel_ranges(d.entries, grain, threads, [&](int64_t begin, int64_t end) {
    std::fill_n(static_cast<Accumulator<T>*>(d.out) + begin, end - begin, 0);
    if (d.width == 0) return;
    for (int64_t sample = 0; sample < d.batch; ++sample) dot_entries<T>(d, sample, begin, end);
  });
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
