// Every choice that is made for speed alone. None changes a bit of a product's result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "arguments.h"

namespace fastgcn::cuda::tuning {

constexpr int kBlockThreads = 256;

// A lane holds this much of a row, in several loads if the row's alignment rules out a single one.
constexpr int kLaneBytes = 16;
constexpr int kMostLoads = 4;

// Rows that a lane requests before it uses the first.
constexpr int kEntriesInFlight = 8;
constexpr int kFewEntriesInFlight = 4;
constexpr int kPiecesInFlight = 4;
constexpr int kDotsInFlight = 4;

// Blocks that should fit on a multiprocessor, which sets a thread's register budget. Without one,
// the assembler saves registers by waiting for each load before it issues the next.
constexpr int resident_blocks(int rows_in_flight, [[maybe_unused]] int loads_per_row) {
  const int blocks = rows_in_flight > 4 ? 3 : 4;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
  if (loads_per_row > 1) return blocks - 1;  // Blackwell's code for these would spill
#endif
  return blocks;
}

// Short rows would leave a deep queue of loads empty, and its registers are better spent on warps.
inline bool has_short_rows(const Csr& a) { return a.entries < int64_t{kEntriesInFlight} * a.rows; }

// The smallest power of two that covers a row, up to a warp.
inline int covering_lanes(int64_t width, int lane_columns) {
  int lanes = 1;
  while (lanes < 32 && lanes * lane_columns < width) lanes *= 2;
  return lanes;
}

// Narrower slabs read the matrix more often, which pays only if a slab of X then stays in L2.
inline int product_lanes(const Product& p, int lane_columns, int element_bytes,
                         int64_t cache_bytes) {
  constexpr int kNarrowestSlabBytes = 128;
  const int lane_bytes = lane_columns * element_bytes;
  const int widest = covering_lanes(p.width, lane_columns);
  for (int lanes = widest; lanes * lane_bytes >= kNarrowestSlabBytes; lanes /= 2) {
    const int64_t slab_bytes = std::min<int64_t>(lanes * lane_columns, p.width) * element_bytes;
    if (p.a.cols * slab_bytes <= cache_bytes * 2 / 3) return lanes;
  }
  return widest;
}

}  // namespace fastgcn::cuda::tuning
