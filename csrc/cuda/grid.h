// How work is laid over launches, blocks and threads.
//
// A kernel is a struct that a runner (gpu.cuh or host.cpp) calls once for each thread of a grid.
#pragma once

#include <vector_types.h>

#include <algorithm>

#include "arguments.h"
#include "cuda/tuning.h"

#ifdef __CUDACC__
#define FASTGCN_THREAD __host__ __device__ __forceinline__
#else
#define FASTGCN_THREAD inline
#endif

namespace fastgcn::cuda {

// A group of lanes takes one item, in one slab of columns, of one sample. Items vary fastest, so
// that a slab is finished before the next one displaces it from the cache.
struct Grid {
  int lanes;  // a power of two, at most a warp
  int64_t items;
  int64_t slabs = 1;
  int64_t samples = 1;
};

// The last block may hold items beyond the grid's.
struct Thread {
  int lane, lanes;
  int64_t item, slab, sample;
};

struct Launch {
  dim3 blocks, threads;
  int64_t first_slab, first_sample;

  FASTGCN_THREAD Thread locate(uint3 block, uint3 thread) const {
    return {int(thread.x), int(threads.x), int64_t{block.x} * threads.y + thread.y,
            first_slab + block.y, first_sample + block.z};
  }
};

// Calls `body` with the launches that cover the grid: none if it is empty, and usually one.
template <class Body>
void for_launches(const Grid& grid, Body&& body) {
  constexpr int64_t kMostBlocks = 65535;  // along y and z
  if (grid.items == 0) return;
  const dim3 threads(grid.lanes, tuning::kBlockThreads / grid.lanes);
  for (int64_t sample = 0; sample < grid.samples; sample += kMostBlocks) {
    for (int64_t slab = 0; slab < grid.slabs; slab += kMostBlocks) {
      const dim3 blocks(ceil_div(grid.items, threads.y), std::min(grid.slabs - slab, kMostBlocks),
                        std::min(grid.samples - sample, kMostBlocks));
      body(Launch{blocks, threads, slab, sample});
    }
  }
}

}  // namespace fastgcn::cuda
