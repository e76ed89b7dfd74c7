// The taps: small dense products on a tile of rows.
#pragma once

#include <algorithm>

#include "cpu/api.h"
#include "cpu/block.h"
#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace fastgcn::cpu::FASTGCN_ISA {

// Runs a product's taps. Blocks compute past a tile's edges and throw that part away.
template <class T>
class TapRunner {
  using Acc = Accumulator<T>;
  static constexpr int N = kLanes<T>;
  static constexpr int kPair = 2 * N;

 public:
  TapRunner(const Product& product, const Taps& taps, int64_t tile_rows, int64_t tasks, int threads)
      : p_(product),
        taps_(taps),
        tile_rows_(tile_rows),
        tasks_(tasks),
        stride_(padded(product.width)),
        against_stride_(taps.gram ? padded(taps.against_width + kBlockRows) : 0),
        gram_rows_(taps.gram ? ceil_div(taps.against_width, kBlockRows) * kBlockRows : 0),
        gram_stride_(ceil_div(product.width, N) * N),
        weight_(1, (product.width + 1) * ceil_div(taps.out_width, kPair) * kPair),
        scratch_(threads, tile_rows * (stride_ + against_stride_)),
        is_zeroed_(new bool[threads]()),
        partials_(tasks, (gram_rows_ + 1) * gram_stride_) {
    const int64_t strips = ceil_div(taps.out_width, kPair);
    const int64_t grain = ceil_div(tuning::kTaskWork / 8, (product.width + 1) * kPair);
    parallel_ranges(strips, grain, threads, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) pack_strip(index * kPair);
    });
  }

  void begin_task(int64_t task, int thread) const {
    // Stray subnormals past a tile's edges would slow the blocks that read them.
    if (!std::exchange(is_zeroed_[thread], true)) {
      std::fill_n(scratch_[thread], tile_rows_ * (stride_ + against_stride_), Acc{});
    }
    std::fill_n(partials_[task], (gram_rows_ + 1) * gram_stride_, Acc{});
  }

  // Where the product leaves the rows that `run` works on.
  Tile<Acc> tile(int thread) const { return {scratch_[thread], stride_}; }

  void run(Span span, int64_t task, int thread) const {
    const Tile<Acc> partial{partials_[task], gram_stride_};
    if (taps_.totals) add_totals(span, partial.row(gram_rows_));
    if (!taps_.out && !taps_.gram) return;

    const int64_t rows = span.end - span.begin;
    const Tile<Acc> y = p_.a.offsets ? tile(thread) : as_tile(p_.x, p_.width, span, tile(thread));
    if (taps_.out) project(span, y);
    if (taps_.gram) {
      const Tile<Acc> room{tile(thread).row(tile_rows_), against_stride_};
      const Tile<Acc> against = as_tile(taps_.against, taps_.against_width, span, room);
      add_gram(rows, against, y, partial);
    }
  }

  // Adds the tasks' partial sums, in task order.
  void finish(int threads) const {
    const auto reduce = [&](int64_t row, Acc* to, int64_t step) {
      Acc* sum = partials_[0] + row * gram_stride_;
      for (int64_t task = 1; task < tasks_; ++task) {
        add_row(sum, partials_[task] + row * gram_stride_, p_.width);
      }
      for (int64_t column = 0; column < p_.width; ++column) to[column * step] = sum[column];
    };
    if (taps_.totals) reduce(gram_rows_, static_cast<Acc*>(taps_.totals), 1);
    if (!taps_.gram) return;
    const int64_t grain = ceil_div(tuning::kTaskWork, tasks_ * stride_);
    parallel_ranges(taps_.against_width, grain, threads, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        reduce(row, static_cast<Acc*>(taps_.gram.data) + row * taps_.gram.down, taps_.gram.across);
      }
    });
  }

 private:
  // An odd number of vector pairs keeps a column of a tile out of a single cache set.
  static int64_t padded(int64_t width) { return (ceil_div(width, kPair) | 1) * kPair; }

  // The span's rows of an operand: where they lie if blocks can read them there, else in `room`.
  Tile<Acc> as_tile(const Dense& from, int64_t width, Span span, Tile<Acc> room) const {
    if constexpr (std::is_same_v<T, Acc>) {
      const bool can_overrun = span.end <= p_.a.rows - 2 * kBlockRows && width >= 4;
      const bool shares_cache_sets = width * sizeof(T) % 1024 == 0;
      if (!p_.a.order && from.row_stride == width && can_overrun && !shares_cache_sets) {
        return {from.row<T>(span.sample, span.begin), from.row_stride, true};
      }
    }
    const Rows<const T> source(from, span.sample, 0);
    for (int32_t position = span.begin; position < span.end; ++position) {
      if (position < p_.a.rows - tuning::kRowsAhead) {
        prefetch(source[p_.a.row_at(position + tuning::kRowsAhead)], std::min<int64_t>(width, 128));
      }
      copy_row(room.row(position - span.begin), source[p_.a.row_at(position)], width);
    }
    return room;
  }

  // The weight in strips of kPair columns, each [width + 1, kPair] with the bias as its last row.
  Acc* strip(int64_t column) const { return weight_[0] + column * (p_.width + 1); }

  void pack_strip(int64_t first) const {
    const auto [data, down, across] = taps_.weight;
    const T* weight = static_cast<const T*>(data) + first * across;
    const int64_t count = std::min<int64_t>(kPair, taps_.out_width - first);
    const Tile<Acc> to{strip(first), kPair};
    std::fill(to.row(count < kPair ? 0 : p_.width), to.row(p_.width + 1), Acc{});
    for (int64_t k = 0; k < p_.width; ++k, weight += down) {
      if (across == 1) {
        copy_row(to.row(k), weight, count);
      } else {
        for (int64_t at = 0; at < count; ++at) to.row(k)[at] = load<1>(weight + at * across);
      }
    }
    if (taps_.bias) copy_row(to.row(p_.width), static_cast<const T*>(taps_.bias) + first, count);
  }

  void add_totals(Span span, Acc* totals) const {
    const Rows<const T> x(p_.x, span.sample, 0);
    for_vectors<N>(p_.width, [&](auto n, int64_t column) FASTGCN_INLINE {
      Vector<Acc, n> sum = {};
      for (int32_t at = span.begin; at < span.end; ++at)
        sum += load<n>(x[p_.a.row_at(at)] + column);
      store<n>(totals + column, load<n>(totals + column) + sum);
    });
  }

  void project(Span span, Tile<Acc> y) const {
    const int32_t pass = tuning::projection_rows(p_.width * taps_.out_width * sizeof(Acc));
    for (int64_t begin = span.begin; begin < span.end; begin += pass) {
      const int64_t end = std::min<int64_t>(begin + pass, span.end);
      if (y.is_in_place)
        prefetch(y.row(begin - span.begin + 2 * kBlockRows), kBlockRows * y.stride);
      for_blocks<Acc>(taps_.out_width, [&](auto fresh, int64_t column) FASTGCN_INLINE {
        const Acc* bias = strip(column) + p_.width * kPair;
        for (int64_t first = begin; first < end; first += kBlockRows) {
          auto block = fresh;
          block.each([&](int, int at, auto& sum) FASTGCN_INLINE { sum = load<N>(bias + at); });
          block.multiply(y.row(first - span.begin), y.stride, 1, strip(column), kPair, p_.width);
          write_out(block, Span{span.sample, int32_t(first), span.end}, column);
        }
      });
    }
  }

  template <class Block>
  FASTGCN_INLINE void write_out(Block& block, Span span, int64_t column) const {
    const Rows<T> out(taps_.out, span.sample, column);
    const int64_t rows = std::min(kBlockRows, span.end - span.begin);
    const int64_t count = std::min<int64_t>(Block::kWidth, taps_.out_width - column);
    if (rows < kBlockRows || count < Block::kWidth) {
      Acc edge[kBlockRows][kPair];
      block.each([&](int i, int at, auto& sum) FASTGCN_INLINE { store<N>(edge[i] + at, sum); });
      for (int i = 0; i < rows; ++i) {
        T* to = out[p_.a.row_at(span.begin + i)];
        taps_.accumulate ? add_row(to, edge[i], count) : copy_row(to, edge[i], count);
      }
      return;
    }
    T* to[kBlockRows];
    unroll<kBlockRows>([&](auto i) FASTGCN_INLINE { to[i] = out[p_.a.row_at(span.begin + i)]; });
    if (taps_.accumulate) {
      block.each([&](int i, int at, auto& sum) FASTGCN_INLINE { sum += load<N>(to[i] + at); });
    }
    block.each([&](int i, int at, auto& sum) FASTGCN_INLINE { store<N>(to[i] + at, sum); });
    if (span.begin + int64_t{3 * kBlockRows} <= p_.a.rows) {
      unroll<kBlockRows>([&](auto i) FASTGCN_INLINE {
        __builtin_prefetch(out[p_.a.row_at(span.begin + 2 * kBlockRows + i)]);
      });
    }
  }

  void add_gram(int64_t rows, Tile<Acc> against, Tile<Acc> y, Tile<Acc> gram) const {
    for (int64_t first = 0; first < gram_rows_; first += kBlockRows) {
      // A share of the next tile, which the processor would not foresee from these strided reads.
      if (against.is_in_place) prefetch(against.row(rows) + first * rows, kBlockRows * rows);
      for_blocks<Acc>(p_.width, [&](auto block, int64_t column) FASTGCN_INLINE {
        block.multiply(against.data + first, 1, against.stride, y.data + column, y.stride, rows);
        block.each([&](int i, int at, auto& sum) FASTGCN_INLINE {
          Acc* to = gram.row(first + i) + column + at;
          store<N>(to, load<N>(to) + sum);
        });
      });
    }
  }

  const Product& p_;
  const Taps& taps_;
  const int64_t tile_rows_, tasks_, stride_, against_stride_, gram_rows_, gram_stride_;
  const Slots<Acc> weight_, scratch_;
  const std::unique_ptr<bool[]> is_zeroed_;
  const Slots<Acc> partials_;  // for each task: its gram, then a row of totals
};

}  // namespace fastgcn::cpu::FASTGCN_ISA
