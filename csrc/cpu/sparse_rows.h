// The sparse kernel: a panel of one output row stays in registers while its entries stream by.
#pragma once

#include <algorithm>

#include "arguments.h"
#include "cpu/rows.h"
#include "cpu/single_column.h"
#include "cpu/tuning.h"

namespace fastgcn::cpu::FASTGCN_ISA {

// `Count` vectors of `N` lanes, from column `first`. The last vector starts `last` columns in and
// overlaps its neighbour when the width is ragged, so that no width needs a mask or a scalar tail.
template <class T, int N, int Count>
struct Panel {
  using Acc = Accumulator<T>;
  using Sums = Vector<Acc, N>[Count];

  int64_t first, last;
  int ahead;  // entries, or 0 for no prefetching

  // Computes the rows of `span`, into Y and `tile` where they exist.
  void rows(const Product& p, Span span, Tile<Acc> tile) const {
    if constexpr (kIsNarrow) {
      const bool is_bare = p.alpha == 1 && !p.z && !p.w && !p.bias && !tile.data;
      if (!ahead && is_bare) return rows<false, true>(*this, p, span, tile);
      if (!ahead) return rows<false, false>(*this, p, span, tile);
    }
    rows<true, false>(*this, p, span, tile);
  }

  // Sums one piece of a hub row into the workspace.
  void piece(const Product& p, int64_t sample, int32_t index) const {
    const int32_t* bounds = p.a.hubs.piece_bounds + 2 * int64_t{index};
    Sums sums = {};
    add_long_row<!kIsNarrow>(sums, entries(p, sample, bounds[1]), bounds[0], bounds[1]);
    write(partial(p, sample, index), sums);
  }

 private:
  static constexpr int kBytes = Count * N * sizeof(T);
  // Instructions, not memory, limit a narrow panel, so it has loops without the rarer work.
  static constexpr bool kIsNarrow = Count <= 2 || N == 1;
  // Few vectors leave the FMA units waiting on one chain of sums, so long rows keep several.
  static constexpr int kChains = Count <= 2 ? 4 : Count <= 4 ? 2 : 1;
  static constexpr int kLongRow = 16;
  static constexpr bool kIsScalar = N * Count == 1;

  struct Entries {
    const int32_t* columns;
    const int32_t* columns_ahead;
    const Acc* values;
    Rows<const T> x;
    bool straddles;  // whether a row of the panel can touch one more cache line than it fills
  };

  Entries entries(const Product& p, int64_t sample, int64_t end) const {
    const Rows<const T> x(p.x, sample, first);
    const int reach = end + ahead <= p.a.entries ? ahead : 0;
    const auto starts = reinterpret_cast<uintptr_t>(x.data) | x.stride * sizeof(T);
    const bool straddles = starts % std::min(kBytes, kCacheLine) != 0;
    return {p.a.columns, p.a.columns + reach, static_cast<const Acc*>(p.a.values), x, straddles};
  }

  // Takes the panel by value and copies the arguments, since the stores could alias them.
  template <bool Prefetch, bool Bare>
  __attribute__((noinline)) static void rows(Panel panel, const Product& p, Span span,
                                             Tile<Acc> tile) {
    const Csr a = p.a;
    const Entries entries = panel.entries(p, span.sample, a.offsets[span.end]);
    const Rows<T> y(p.y, span.sample, panel.first);
    const Rows<const T> z(p.z, span.sample, panel.first), w(p.w, span.sample, panel.first);
    const T* bias = p.bias ? static_cast<const T*>(p.bias) + panel.first : nullptr;
    const auto* diagonal = static_cast<const Acc*>(a.diagonal);
    const Acc alpha = p.alpha, beta = p.beta;
    const Acc gamma = p.gamma ? *static_cast<const Acc*>(p.gamma) : 1;
    // The processor prefetches a row's own operands only if they follow each other in memory.
    const bool has_gaps = a.order || std::max(p.width, y.stride) > Count * N;
    const bool along_rows = kIsScalar && tuning::has_rows_to_vectorise(a);

    int64_t begin = a.offsets[span.begin];
    for (int64_t position = span.begin; position < span.end; ++position) {
      const int64_t row = a.row_at(position), end = a.offsets[position + 1];
      if (Prefetch && has_gaps && position + tuning::kRowsAhead < a.rows) {
        const int64_t later = a.row_at(position + tuning::kRowsAhead);
        if (diagonal) panel.fetch(entries.x[later], entries.straddles);
        if (y) panel.fetch(y[later], entries.straddles);
        if (z && z.data != y.data) panel.fetch(z[later], entries.straddles);
        if (w && w.data != y.data) panel.fetch(w[later], entries.straddles);
      }
      Sums sums = {};
      if (diagonal) panel.add(sums, diagonal[row], entries.x[row]);
      if (along_rows && end - begin <= a.hubs.cut) {
        if constexpr (kIsScalar) sums[0] += dot_row(a, entries.x, begin, end);
      } else if (__builtin_expect(end - begin < kLongRow, 1)) {
        for (; begin < end; ++begin) panel.add_entry<Prefetch>(sums, entries, begin);
      } else if (end - begin <= a.hubs.cut) {
        panel.add_long_row<Prefetch>(sums, entries, begin, end);
      } else {
        panel.add_pieces(sums, p, span.sample, position);
      }
      begin = end;
      if constexpr (!Bare) {
        unroll<Count>([&](auto v) FASTGCN_INLINE { sums[v] *= alpha; });
        if (z) panel.add(sums, beta, z[row]);
        if (w) panel.add(sums, gamma, w[row]);
        if (bias) panel.add(sums, 1, bias);
        if (tile.data) panel.write(tile.row(position - span.begin) + panel.first, sums);
      }
      if (Bare || y) panel.write(y[row], sums);
    }
  }

  FASTGCN_INLINE int64_t offset(int v) const { return v == Count - 1 && v > 0 ? last : v * N; }

  template <class From>
  FASTGCN_INLINE void add(Sums& sums, Acc scale, const From* from) const {
    unroll<Count>([&](auto v) FASTGCN_INLINE { sums[v] += scale * load<N>(from + offset(v)); });
  }

  template <class To>
  FASTGCN_INLINE void write(To* to, const Sums& sums) const {
    unroll<Count>([&](auto v) FASTGCN_INLINE { store<N>(to + offset(v), sums[v]); });
  }

  FASTGCN_INLINE void fetch(const T* from, bool straddles) const {
    unroll<ceil_div(kBytes, kCacheLine)>([&](auto line) FASTGCN_INLINE {
      __builtin_prefetch(from + line * (kCacheLine / sizeof(T)));
    });
    if (straddles) __builtin_prefetch(from + last + N - 1);
  }

  template <bool Prefetch>
  FASTGCN_INLINE void add_entry(Sums& sums, const Entries& entries, int64_t index) const {
    if constexpr (Prefetch) fetch(entries.x[entries.columns_ahead[index]], entries.straddles);
    add(sums, entries.values[index], entries.x[entries.columns[index]]);
  }

  template <bool Prefetch>
  FASTGCN_INLINE void add_long_row(Sums& sums, const Entries& entries, int64_t index,
                                   int64_t end) const {
    if constexpr (kChains > 1) {
      Sums chains[kChains] = {};
      for (; index + kChains <= end; index += kChains) {
        unroll<kChains>([&](auto c)
                            FASTGCN_INLINE { add_entry<Prefetch>(chains[c], entries, index + c); });
      }
      unroll<kChains * Count>(
          [&](auto i) FASTGCN_INLINE { sums[i % Count] += chains[i / Count][i % Count]; });
    }
    for (; index < end; ++index) add_entry<Prefetch>(sums, entries, index);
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
void for_panels(const Product& p, int ahead, Body&& body) {
  constexpr int kNarrower = N * sizeof(Accumulator<T>) > 16 ? N / 2 : 1;
  if constexpr (N > 1) {
    if (p.width < N) return for_panels<T, kNarrower>(p, ahead, body);
  }
  constexpr int kMostVectors = N == kLanes<T> ? tuning::kPanelVectors : N == 1 ? 3 : 2;
  int64_t vectors = ceil_div(p.width, N), first = 0;
  // Even shares leave the last panel two vectors or more, so that its overlap stays inside it.
  for (int64_t panels = ceil_div(vectors, kMostVectors); panels > 0; --panels) {
    const int64_t count = ceil_div(vectors, panels);
    const int64_t last = std::min((count - 1) * N, p.width - N - first);
    unroll<kMostVectors>([&](auto index) {
      if (count == index + 1) body(Panel<T, N, index + 1>{first, last, ahead});
    });
    vectors -= count;
    first += count * N;
  }
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
