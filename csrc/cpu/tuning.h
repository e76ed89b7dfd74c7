// Every measured choice of the CPU kernels. Those that shape a sum depend on sizes alone, never on
// the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace fastgcn::cpu::tuning {

inline int64_t knob(const char* name, int64_t fallback) {
  const char* v = std::getenv(name);
  return v ? std::atoll(v) : fallback;
}

// Vectors of one output row held in registers.
constexpr int kPanelVectors = 8;

// Rows of a dense register block; with two vectors each, twelve sums hide the FMA latency.
constexpr int kBlockRows = 6;

// What visiting a row costs, counted in entries.
constexpr int64_t kRowCost = 4;

// Multiply-adds that pay for handing a task to another thread.
constexpr int64_t kTaskWork = 1 << 17;
constexpr int64_t kMostTasks = 1024;

// Narrow rows cost as much as a cache line does.
constexpr int64_t charged_width(int64_t width) { return std::max<int64_t>(width, 16); }

// Entries ahead at which to prefetch a row of X, or 0 when X stays in the inner caches.
inline int prefetch_distance(int64_t x_rows, int64_t row_bytes) {
  if (x_rows * row_bytes < knob("PF_MIN", 1 << 20) || row_bytes < 16) return 0;
  return knob("PF", 12);
}

// Rows in a tile, so that a tile of the widest operand stays near the first-level cache.
inline int64_t tile_rows(int64_t row_bytes) {
  return kBlockRows * std::clamp<int64_t>(knob("TILE", 16384) / (kBlockRows * row_bytes), 4, 32);
}

}  // namespace fastgcn::cpu::tuning
