// The edge dot. Each lane multiplies its own columns, and the runner adds up a group's lanes.
#pragma once

#include "cuda/slice.h"

namespace fastgcn::cuda {

// An item is `kSums` consecutive entries.
template <class S>
struct DotEntries {
  using T = typename S::Element;
  using Acc = typename S::Acc;
  static constexpr int kSums = tuning::kDotsInFlight;
  static constexpr int kResidentBlocks = tuning::resident_blocks(2 * kSums, S::kLoads);

  EdgeDot d;

  // Adds the lane's share of each dot to `sums`.
  FASTGCN_THREAD void accumulate(const Thread& thread, Acc* sums) const {
    const int64_t first = thread.item * kSums;
    if (first >= d.entries) return;
    int32_t rows[kSums], columns[kSums];
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      // Repeating an entry, whose sum is then dropped, keeps the loop below free of conditions.
      const int64_t entry = first + i < d.entries ? first + i : first;
      rows[i] = load<Access::kReadOnly>(d.rows + entry);
      columns[i] = load<Access::kReadOnly>(d.columns + entry);
    }
#pragma unroll 1
    for (int64_t sample = 0; sample < d.batch; ++sample) {
#pragma unroll 1
      for (int64_t slab = 0;; ++slab) {
        const S slice(thread, slab, d.width);
        if (slice.empty()) break;
        typename S::template Values<T> g[kSums], x[kSums];
#pragma unroll
        for (int i = 0; i < kSums; ++i) {
          g[i] = slice.template read<Access::kReadOnly>(d.g.row<T>(sample, rows[i]));
          x[i] = slice.template read<Access::kReadOnly>(d.x.row<T>(sample, columns[i]));
        }
#pragma unroll
        for (int i = 0; i < kSums; ++i) sums[i] += dot(g[i], x[i]);
      }
    }
  }

  // Takes the sums over the whole group.
  FASTGCN_THREAD void finish(const Thread& thread, const Acc* totals) const {
    if (thread.lane != 0) return;
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      const int64_t entry = thread.item * kSums + i;
      if (entry < d.entries) static_cast<Acc*>(d.out)[entry] = totals[i];
    }
  }

 private:
  template <class Values>
  FASTGCN_THREAD static Acc dot(const Values& g, const Values& x) {
    Acc sum = 0;
#pragma unroll
    for (int i = 0; i < S::kColumns; ++i) sum = std::fma(g[i], x[i], sum);
    return sum;
  }
};

template <class S, class Runner>
void launch_edge_dot(const EdgeDot& d, const Runner& runner) {
  const int lanes = tuning::covering_lanes(d.width, S::kColumns);
  runner.reduce({lanes, ceil_div(d.entries, DotEntries<S>::kSums)}, DotEntries<S>{d});
}

template <class Runner>
void run_edge_dot(const EdgeDot& d, const Runner& runner) {
  with_dtype(d.dtype, [&](auto element) {
    using T = decltype(element);
    with_widest_slice<T>(d.width | alignment<T>({d.g, d.x}), [&](auto slice) {
      launch_edge_dot<typename decltype(slice)::type>(d, runner);
    });
  });
}

}  // namespace fastgcn::cuda
