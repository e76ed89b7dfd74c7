// The sparse kernel: a panel of one output row stays in registers while its entries stream by.
#pragma once

#include <algorithm>

#include "arguments.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"
#include "cpu/tuning.h"

namespace fastgcn::cpu::FASTGCN_ISA {

// Consecutive positions of one sample of the batch.
struct Span {
  int64_t sample;
  int32_t begin, end;
};

// Rows of accumulators in scratch memory.
template <class Acc>
struct Tile {
  Acc* data = nullptr;
  int64_t stride = 0;

  Acc* row(int64_t index) const { return data + index * stride; }
};

// `Count` vectors of `N` lanes, from column `first`. The last vector starts `last` columns in and
// overlaps its neighbour when the width is ragged, so that no width needs a mask or a scalar tail.
template <class T, int N, int Count>
struct Panel {
  using Acc = Accumulator<T>;
  using Sums = Vector<Acc, N>[Count];

  int64_t first, last;
  int prefetch;

  // Computes the rows of `span`, into Y and `tile` where they exist.
  void rows(const Product& product, Span span, Tile<Acc> tile) const {
    const Product p = product;  // local copies, which the stores below cannot alias
    const Panel panel = *this;
    const T* x = p.x.row<T>(span.sample, 0) + first;
    const Acc alpha = p.alpha, beta = p.beta;
    const Acc gamma = p.gamma ? *static_cast<const Acc*>(p.gamma) : 1;
    const auto* diagonal = static_cast<const Acc*>(p.a.diagonal);
    const bool has_terms = alpha != 1 || p.z || p.w || p.bias;

    for (int32_t position = span.begin; position < span.end; ++position) {
      const int32_t row = p.a.row_at(position);
      const int32_t begin = p.a.offsets[position], end = p.a.offsets[position + 1];
      Sums sums = {};
      if (diagonal) panel.add(sums, diagonal[row], x + row * p.x.row_stride);
      if (__builtin_expect(end - begin <= p.a.hubs.cut, 1)) {
        panel.add_entries(sums, p, x, begin, end);
      } else {
        panel.add_pieces(sums, product, span.sample, position);
      }
      if (has_terms) {
        unroll<Count>([&](auto v) FASTGCN_INLINE { sums[v] *= alpha; });
        if (p.z) panel.add(sums, beta, p.z.row<T>(span.sample, row) + panel.first);
        if (p.w) panel.add(sums, gamma, p.w.row<T>(span.sample, row) + panel.first);
        if (p.bias) panel.add(sums, 1, static_cast<const T*>(p.bias) + panel.first);
      }
      if (p.y) panel.write(p.y.row<T>(span.sample, row) + panel.first, sums);
      if (tile.data) panel.write(tile.row(position - span.begin) + panel.first, sums);
    }
  }

  // Sums one piece of a hub row into the workspace.
  void piece(const Product& p, int64_t sample, int32_t index) const {
    const int32_t* bounds = p.a.hubs.piece_bounds + 2 * int64_t{index};
    Sums sums = {};
    add_entries(sums, p, p.x.row<T>(sample, 0) + first, bounds[0], bounds[1]);
    write(partial(p, sample, index), sums);
  }

 private:
  // Few vectors leave the FMA units waiting on one chain of sums, so long rows keep several.
  static constexpr int kChains = Count <= 2 ? 4 : Count <= 4 ? 2 : 1;
  static constexpr int kLines = ceil_div(Count * N * sizeof(T), kCacheLine);

  FASTGCN_INLINE int64_t offset(int v) const { return v == Count - 1 && v > 0 ? last : v * N; }

  template <class From>
  FASTGCN_INLINE void add(Sums& sums, Acc scale, const From* from) const {
    unroll<Count>([&](auto v) FASTGCN_INLINE { sums[v] += scale * load<N>(from + offset(v)); });
  }

  template <class To>
  FASTGCN_INLINE void write(To* to, const Sums& sums) const {
    unroll<Count>([&](auto v) FASTGCN_INLINE { store<N>(to + offset(v), sums[v]); });
  }

  FASTGCN_INLINE void fetch(const T* from) const {
    constexpr int kPerLine = kCacheLine / sizeof(T);
    unroll<kLines>([&](auto line) FASTGCN_INLINE { __builtin_prefetch(from + line * kPerLine); });
    __builtin_prefetch(from + last + N - 1);
  }

  FASTGCN_INLINE void add_entries(Sums& sums, const Product& p, const T* x, int64_t begin,
                                  int64_t end) const {
    const int32_t* columns = p.a.columns;
    const auto* values = static_cast<const Acc*>(p.a.values);
    const int64_t stride = p.x.row_stride;
    const auto run = [&](auto prefetching) FASTGCN_INLINE {
      const auto add_entry = [&](Sums& to, int64_t entry) FASTGCN_INLINE {
        if constexpr (prefetching) fetch(x + columns[entry + prefetch] * stride);
        add(to, values[entry], x + columns[entry] * stride);
      };
      int64_t entry = begin;
      if (kChains > 1 && end - begin >= 16) {
        Sums chains[kChains] = {};
        for (; entry + kChains <= end; entry += kChains) {
          unroll<kChains>([&](auto c) FASTGCN_INLINE { add_entry(chains[c], entry + c); });
        }
        unroll<kChains * Count>(
            [&](auto i) FASTGCN_INLINE { sums[i % Count] += chains[i / Count][i % Count]; });
      }
      for (; entry < end; ++entry) add_entry(sums, entry);
    };
    if (prefetch && end + prefetch <= p.a.entries) {
      run(std::true_type{});
    } else {
      run(std::false_type{});
    }
  }

  FASTGCN_INLINE void add_pieces(Sums& sums, const Product& p, int64_t sample,
                                 int32_t position) const {
    const Hubs& hubs = p.a.hubs;
    const auto hub =
        std::lower_bound(hubs.positions, hubs.positions + hubs.count, position) - hubs.positions;
    for (int32_t index = hubs.first_piece[hub]; index < hubs.first_piece[hub + 1]; ++index) {
      add(sums, 1, partial(p, sample, index));
    }
  }

  FASTGCN_INLINE Acc* partial(const Product& p, int64_t sample, int32_t index) const {
    return static_cast<Acc*>(p.partials) + (sample * p.a.hubs.pieces + index) * p.width + first;
  }
};

// Calls `body` with each of the panels that cover the product's width.
template <class T, int N = kLanes<T>, class Body>
void for_panels(const Product& p, int prefetch, Body&& body) {
  constexpr int kNarrower = N * sizeof(Accumulator<T>) > 16 ? N / 2 : 1;
  if constexpr (N > 1) {
    if (p.width < N) return for_panels<T, kNarrower>(p, prefetch, body);
  }
  constexpr int kMostVectors = N == kLanes<T> ? tuning::kPanelVectors : N == 1 ? 3 : 2;
  int64_t vectors = ceil_div(p.width, N), first = 0;
  // Even shares leave the last panel two vectors or more, so that its overlap stays inside it.
  for (int64_t panels = ceil_div(vectors, kMostVectors); panels > 0; --panels) {
    const int64_t count = ceil_div(vectors, panels);
    const int64_t last = std::min((count - 1) * N, p.width - N - first);
    unroll<kMostVectors>([&](auto index) {
      if (count == index + 1) body(Panel<T, N, index + 1>{first, last, prefetch});
    });
    vectors -= count;
    first += count * N;
  }
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
