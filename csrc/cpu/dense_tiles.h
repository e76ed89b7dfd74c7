// The taps: small dense products on a tile of rows.
#pragma once

#include <algorithm>

#include "cpu/api.h"
#include "cpu/sparse_rows.h"

namespace fastgcn::cpu::FASTGCN_ISA {

using tuning::kBlockRows;

// A register block of a dense product: kBlockRows rows by `Count` vectors.
template <class Acc, int Count>
struct Block {
  static constexpr int N = kLanes<Acc>;
  Vector<Acc, N> sums[kBlockRows][Count] = {};

  // Adds A @ B, where A(i, k) = a[i * a_row + k * a_step] and row k of B is at b + k * b_step.
  FASTGCN_INLINE void multiply(const Acc* a, int64_t a_row, int64_t a_step, const Acc* b,
                               int64_t b_step, int64_t depth) {
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, a += a_step, b += b_step) {
      Vector<Acc, N> right[Count];
      unroll<Count>([&](auto v) FASTGCN_INLINE { right[v] = load<N>(b + v * N); });
      each([&](auto i, auto v, auto& sum) FASTGCN_INLINE { sum += a[i * a_row] * right[v]; });
    }
  }

  template <class Body>
  FASTGCN_INLINE void each(Body&& body) {
    unroll<kBlockRows>([&](auto i) FASTGCN_INLINE {
      unroll<Count>([&](auto v) FASTGCN_INLINE { body(i, v, sums[i][v]); });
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

// Runs a product's taps. Scratch operands are padded so that blocks need no edge cases.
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
        out_stride_(taps.out ? padded(taps.out_width) : 0),
        gram_rows_(taps.gram ? ceil_div(taps.against_width, kBlockRows) * kBlockRows : 0),
        scratch_size_(tile_rows * (stride_ + against_stride_) + kBlockRows * out_stride_),
        weight_(1, (product.width + 1) * out_stride_),
        scratch_(threads, scratch_size_),
        scratch_is_clean_(threads, 1),
        partials_(tasks, (gram_rows_ + 1) * stride_) {
    if (taps.out) pack_weight();
    for (int thread = 0; thread < threads; ++thread) *scratch_is_clean_[thread] = false;
  }

  void begin_task(int64_t task, int thread) const {
    std::fill_n(partials_[task], (gram_rows_ + 1) * stride_, Acc{});
    // Padding is computed on and thrown away, but stray subnormals in it would be slow.
    if (!std::exchange(*scratch_is_clean_[thread], true)) {
      std::fill_n(scratch_[thread], scratch_size_, Acc{});
    }
  }

  // Where the product leaves the rows that `run` works on.
  Tile<Acc> tile(int thread) const { return {scratch_[thread], stride_}; }

  void gather(const Dense& from, int64_t width, Span span, Tile<Acc> to) const {
    for (int32_t position = span.begin; position < span.end; ++position) {
      const T* source = from.row<T>(span.sample, p_.a.row_at(position));
      Acc* target = to.row(position - span.begin);
      for_vectors<N>(width, [&](auto n, int64_t column) FASTGCN_INLINE {
        store<n>(target + column, load<n>(source + column));
      });
    }
  }

  void run(Span span, int64_t task, int thread) const {
    const Tile<Acc> y = tile(thread);
    const Tile<Acc> against{y.row(tile_rows_), against_stride_};
    const Tile<Acc> projected{against.row(tile_rows_), out_stride_};
    const Tile<Acc> partial{partials_[task], stride_};
    if (taps_.totals) add_totals(span, partial.row(gram_rows_));
    if (taps_.out) project(span, y, projected);
    if (taps_.gram) {
      gather(taps_.against, taps_.against_width, span, against);
      add_gram(span.end - span.begin, against, y, partial);
    }
  }

  // Adds the tasks' partial sums, in task order.
  void finish(int threads) const {
    const auto reduce = [&](int64_t row, Acc* to) {
      std::fill_n(to, p_.width, Acc{});
      for (int64_t task = 0; task < tasks_; ++task) add_row(to, partials_[task] + row * stride_);
    };
    if (taps_.totals) reduce(gram_rows_, static_cast<Acc*>(taps_.totals));
    if (!taps_.gram) return;
    const int64_t grain = ceil_div(tuning::kTaskWork, tasks_ * stride_);
    parallel_ranges(taps_.against_width, grain, threads, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        reduce(row, static_cast<Acc*>(taps_.gram) + row * p_.width);
      }
    });
  }

 private:
  // An odd number of vector pairs keeps a column of a tile out of a single cache set.
  static int64_t padded(int64_t width) { return (ceil_div(width, kPair) | 1) * kPair; }

  // Strips of kPair columns, each [width + 1, kPair] with the bias as its last row.
  Acc* strip(int64_t column) const { return weight_[0] + column * (p_.width + 1); }

  void pack_weight() const {
    const auto* weight = static_cast<const T*>(taps_.weight);
    const auto* bias = static_cast<const T*>(taps_.bias);
    const auto [down, across] = taps_.weight_strides;
    std::fill_n(weight_[0], (p_.width + 1) * out_stride_, Acc{});
    for (int64_t column = 0; column < taps_.out_width; ++column) {
      Acc* to = strip(column - column % kPair) + column % kPair;
      for (int64_t k = 0; k < p_.width; ++k) {
        to[k * kPair] = load<1>(weight + k * down + column * across);
      }
      if (bias) to[p_.width * kPair] = load<1>(bias + column);
    }
  }

  template <class To, class From>
  FASTGCN_INLINE static void add_row(To* to, const From* from, int64_t width) {
    for_vectors<N>(width, [&](auto n, int64_t column) FASTGCN_INLINE {
      store<n>(to + column, load<n>(to + column) + load<n>(from + column));
    });
  }
  template <class From>
  void add_row(Acc* to, const From* from) const {
    add_row(to, from, p_.width);
  }

  void add_totals(Span span, Acc* totals) const {
    for (int32_t position = span.begin; position < span.end; ++position) {
      add_row(totals, p_.x.row<T>(span.sample, p_.a.row_at(position)));
    }
  }

  void project(Span span, Tile<Acc> y, Tile<Acc> projected) const {
    const int64_t depth = p_.width, width = taps_.out_width;
    for (int64_t first = 0; first < span.end - span.begin; first += kBlockRows) {
      const int64_t rows = std::min<int64_t>(kBlockRows, span.end - span.begin - first);
      T* out[kBlockRows];
      for (int i = 0; i < rows; ++i) {
        out[i] = taps_.out.row<T>(span.sample, p_.a.row_at(span.begin + first + i));
      }
      for_blocks<Acc>(width, [&](auto block, int64_t column) FASTGCN_INLINE {
        for (int i = 0; i < rows; ++i) __builtin_prefetch(out[i] + column, 1);
        const Acc* bias = strip(column) + depth * kPair;
        block.each([&](auto, auto v, auto& sum) FASTGCN_INLINE { sum = load<N>(bias + v * N); });
        block.multiply(y.row(first), y.stride, 1, strip(column), kPair, depth);
        block.each([&](auto i, auto v, auto& sum)
                       FASTGCN_INLINE { store<N>(projected.row(i) + column + v * N, sum); });
      });
      for (int i = 0; i < rows; ++i) {
        T* to = out[i];
        const Acc* from = projected.row(i);
        if (taps_.accumulate) {
          add_row(to, from, width);
        } else {
          for_vectors<N>(width, [&](auto n, int64_t column) FASTGCN_INLINE {
            store<n>(to + column, load<n>(from + column));
          });
        }
      }
    }
  }

  void add_gram(int64_t rows, Tile<Acc> against, Tile<Acc> y, Tile<Acc> gram) const {
    for (int64_t first = 0; first < gram_rows_; first += kBlockRows) {
      for_blocks<Acc>(p_.width, [&](auto block, int64_t column) FASTGCN_INLINE {
        block.multiply(against.data + first, 1, against.stride, y.data + column, y.stride, rows);
        block.each([&](auto i, auto v, auto& sum) FASTGCN_INLINE {
          Acc* to = gram.row(first + i) + column + v * N;
          store<N>(to, load<N>(to) + sum);
        });
      });
    }
  }

  const Product& p_;
  const Taps& taps_;
  const int64_t tile_rows_, tasks_, stride_, against_stride_, out_stride_, gram_rows_,
      scratch_size_;
  const Slots<Acc> weight_, scratch_;
  const Slots<bool> scratch_is_clean_;
  const Slots<Acc> partials_;  // for each task: its gram, then a row of totals
};

}  // namespace fastgcn::cpu::FASTGCN_ISA
