// Every measured choice of the CPU kernels. Those that shape a sum depend on sizes alone, never on
// the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "arguments.h"

namespace fastgcn::cpu::tuning {

// Vectors of one output row held in registers.
constexpr int kPanelVectors = 8;

// Rows of a dense register block; with two vectors each, twelve sums hide the FMA latency.
constexpr int kBlockRows = 6;

// What visiting a row costs, counted in entries.
constexpr int64_t kRowCost = 4;

// Multiply-adds that pay for handing a task to another thread.
constexpr int64_t kTaskWork = 1 << 17;
constexpr int64_t kMostTasks = 1024;

// A task with taps needs whole tiles, and its partial gram must stay small beside its rows. A few
// grams are affordable at any size, and keep a wide layer on a small graph off a single thread.
constexpr int64_t most_tapped_tasks(int64_t rows, int64_t gram_side) {
  return std::max(rows / (96 + 12 * gram_side), std::min<int64_t>(rows / 256, 16));
}

// Narrow rows cost as much as a cache line does.
constexpr int64_t charged_width(int64_t width) { return std::max<int64_t>(width, 16); }

// Entries ahead at which to prefetch a row of X, or 0 when X stays in the inner caches.
constexpr int prefetch_distance(const Csr& a, int64_t row_bytes) {
  if (a.cols * row_bytes < (row_bytes <= 64 ? 2 << 20 : 1 << 18) || row_bytes < 16) return 0;
  // Along a long row of narrow operands, the processor looks far enough ahead by itself.
  if (row_bytes <= 64 && a.entries > 48 * int64_t{a.rows}) return 0;
  return row_bytes <= 256 ? 24 : 16;
}

// Copying out slabs of a wide X pays if X outgrows the inner caches, a slab fits the last one, and
// each row is read often.
constexpr int64_t kSlabBytes = 256;
constexpr bool prefers_slabs(const Csr& a, int64_t row_bytes) {
  const int64_t fewest_reads = row_bytes >= 4 * kSlabBytes ? 8 : 64;
  return row_bytes >= 2 * kSlabBytes && a.cols * row_bytes >= 1 << 20 &&
         a.cols * kSlabBytes <= 16 << 20 && a.entries >= fewest_reads * a.cols;
}

// Rows that fill half an AVX-512 vector or less are about a tenth faster without its padding.
constexpr bool prefers_avx2(int64_t width) { return width <= 8; }

// Whether a product with one column should vectorise along the rows.
constexpr bool has_rows_to_vectorise(const Csr& a) { return a.entries >= 6 * int64_t{a.rows}; }

// Rows in a tile, so that a tile of the widest operand stays near the first-level cache.
constexpr int64_t tile_rows(int64_t row_bytes) {
  return kBlockRows * std::clamp<int64_t>(16384 / (kBlockRows * row_bytes), 8, 16);
}

// Rows ahead at which to prefetch a row's own operands when they do not follow each other.
constexpr int kRowsAhead = 8;

// Rows projected on one strip of the weight before the next. A weight that stays in the first-level
// cache allows a single block, which writes each row of the result in one go.
constexpr int32_t projection_rows(int64_t weight_bytes) {
  return weight_bytes <= 64 << 10 ? kBlockRows : INT32_MAX;
}

// Rows of X that a core can count on finding in cache, at common widths.
constexpr int32_t kCachedRows = 1 << 14;

// Rounds of label propagation.
constexpr int kVotingRounds = 5;

// A new order is kept if its cache misses are at most this share of the old one's.
constexpr double kOrderMustSave = 0.75;

}  // namespace fastgcn::cpu::tuning
