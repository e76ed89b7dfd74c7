// The product. One thread sums each element, entry by entry in stored order, and talks to no other.
#pragma once

#include "cuda/slice.h"

namespace fastgcn::cuda {

// One lane's part in the product, for one sample.
template <class S>
struct ProductLane {
  using T = typename S::Element;
  using Acc = typename S::Acc;
  using Sums = typename S::Sums;

  const Product& p;
  S slice;
  int64_t sample;

  FASTGCN_THREAD ProductLane(const Product& product, const Thread& thread)
      : p(product), slice(thread, thread.slab, product.width), sample(thread.sample) {}

  template <int InFlight>
  FASTGCN_THREAD Sums sum_entries(int32_t begin, int32_t end) const {
    const T* x = p.x.row<T>(sample, 0);
    const int32_t* columns = p.a.columns + begin;
    const Acc* values = static_cast<const Acc*>(p.a.values) + begin;
    Sums sums;
#pragma unroll 1
    for (int32_t left = end - begin; left > 0; left -= InFlight) {
      int32_t sources[InFlight] = {};
      Acc scales[InFlight] = {};
      typename S::template Values<T> rows[InFlight];
#pragma unroll
      for (int i = 0; i < InFlight; ++i) {
        if (i < left) sources[i] = load<Access::kReadOnly>(columns++);
        if (i < left) scales[i] = load<Access::kReadOnly>(values++);
      }
#pragma unroll
      for (int i = 0; i < InFlight; ++i) {
        const T* row = x + sources[i] * p.x.row_stride;
        if (i < left) rows[i] = slice.template read<Access::kReadOnly>(row);
      }
#pragma unroll
      for (int i = 0; i < InFlight; ++i) sums.add(scales[i], rows[i]);
    }
    return sums;
  }

  FASTGCN_THREAD Acc* partial(int64_t piece) const {
    return static_cast<Acc*>(p.partials) + (sample * p.a.hubs.pieces + piece) * p.width;
  }

  FASTGCN_THREAD Sums sum_pieces(int64_t begin, int64_t end) const {
    constexpr int kInFlight = tuning::kPiecesInFlight;
    Sums sums;
#pragma unroll 1
    for (int64_t piece = begin; piece < end; piece += kInFlight) {
      typename S::template Values<Acc> rows[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (piece + i < end) rows[i] = slice.template read<Access::kReadOnly>(partial(piece + i));
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) sums.add(1, rows[i]);
    }
    return sums;
  }

  // Adds the other terms and writes the row. Y may be Z or W, so all reading comes first.
  FASTGCN_THREAD void finish(int32_t row, Sums sums) const {
    typename S::template Values<T> own, z, w, bias;
    Acc diagonal = 0, gamma = 1;
    if (p.a.diagonal) {
      diagonal = load<Access::kReadOnly>(static_cast<const Acc*>(p.a.diagonal) + row);
      own = slice.template read<Access::kReadOnly>(p.x.row<T>(sample, row));
    }
    if (p.z) z = slice.template read<Access::kPlain>(p.z.row<T>(sample, row));
    if (p.w) w = slice.template read<Access::kPlain>(p.w.row<T>(sample, row));
    if (p.bias) bias = slice.template read<Access::kReadOnly>(static_cast<const T*>(p.bias));
    if (p.gamma) gamma = load<Access::kReadOnly>(static_cast<const Acc*>(p.gamma));

    if (p.a.diagonal) sums.add(diagonal, own);
    sums.scale(p.alpha);
    if (p.z) sums.add(p.beta, z);
    if (p.w) sums.add(gamma, w);
    if (p.bias) sums.add(1, bias);
    slice.template write<Access::kStreaming>(p.y.row<T>(sample, row), sums);
  }
};

// The first items are the hubs' pieces, which take longest; the rest are the rows by position.
template <class S, int InFlight>
struct SumRows {
  static constexpr int kResidentBlocks = tuning::resident_blocks(InFlight, S::kLoads);

  Product p;

  FASTGCN_THREAD void operator()(const Thread& thread) const {
    const ProductLane<S> lane(p, thread);
    const int64_t position = thread.item - p.a.hubs.pieces;
    if (lane.slice.empty() || position >= p.a.rows) return;
    const bool is_piece = position < 0;
    const int32_t* bounds =
        is_piece ? p.a.hubs.piece_bounds + 2 * thread.item : p.a.offsets + position;
    const int32_t begin = load<Access::kReadOnly>(bounds);
    const int32_t end = load<Access::kReadOnly>(bounds + 1);
    const int32_t row = is_piece ? 0 : p.a.row_at(position);
    if (!is_piece && end - begin > p.a.hubs.cut) return;
    const auto sums = lane.template sum_entries<InFlight>(begin, end);
    if (is_piece) {
      lane.slice.template write<Access::kPlain>(lane.partial(thread.item), sums);
    } else {
      lane.finish(row, sums);
    }
  }
};

// An item is a hub row, whose pieces an earlier launch has summed.
template <class S>
struct SumHubs {
  // A row of accumulators may be twice the size of a row of elements.
  static constexpr int kResidentBlocks =
      tuning::resident_blocks(2 * tuning::kPiecesInFlight, S::kLoads);

  Product p;

  FASTGCN_THREAD void operator()(const Thread& thread) const {
    const ProductLane<S> lane(p, thread);
    const Hubs& hubs = p.a.hubs;
    if (lane.slice.empty() || thread.item >= hubs.count) return;
    const int32_t* pieces = hubs.first_piece + thread.item;
    lane.finish(p.a.row_at(hubs.positions[thread.item]), lane.sum_pieces(pieces[0], pieces[1]));
  }
};

template <class S, class Runner>
void launch_product(const Product& p, const Runner& runner) {
  const int lanes =
      tuning::product_lanes(p, S::kColumns, sizeof(typename S::Element), runner.cache_bytes());
  const int64_t slabs = ceil_div(p.width, lanes * S::kColumns);
  const Grid rows{lanes, int64_t{p.a.hubs.pieces} + p.a.rows, slabs, p.batch};
  if (tuning::has_short_rows(p.a)) {
    runner.run(rows, SumRows<S, tuning::kFewEntriesInFlight>{p});
  } else {
    runner.run(rows, SumRows<S, tuning::kEntriesInFlight>{p});
  }
  runner.run({lanes, p.a.hubs.count, slabs, p.batch}, SumHubs<S>{p});
}

template <class Runner>
void run_product(const Product& p, const Runner& runner) {
  with_dtype(p.dtype, [&](auto element) {
    using T = decltype(element);
    const uint64_t shared = p.width | alignment<Accumulator<T>>({{p.partials}}) |
                            alignment<T>({p.x, p.y, p.z, p.w, {const_cast<void*>(p.bias)}});
    with_widest_slice<T>(
        shared, [&](auto slice) { launch_product<typename decltype(slice)::type>(p, runner); });
  });
}

}  // namespace fastgcn::cuda
