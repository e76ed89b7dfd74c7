// Runs the GPU's kernels on host memory, so that they can be tested without one.
#include "cuda/api.h"
#include "cuda/edge_dot.h"
#include "cuda/product.h"

namespace fastgcn::cuda::host {
namespace {

void check_limits(const Launch& launch) {
  const auto within = [](unsigned count, unsigned most) { return 1 <= count && count <= most; };
  const dim3 blocks = launch.blocks, threads = launch.threads;
  if (!within(blocks.x, INT32_MAX) || !within(blocks.y, 65535) || !within(blocks.z, 65535) ||
      threads.x * threads.y * threads.z != tuning::kBlockThreads || 32 % threads.x) {
    throw std::logic_error("a GPU would not run this launch");
  }
}

// Calls `body` for every group, with a function from lane to thread. A GPU promises no order; this
// one is backwards, so that a thread which relies on an earlier one fails.
template <class Body>
void for_groups(const Grid& grid, Body&& body) {
  for_launches(grid, [&](const Launch& launch) {
    check_limits(launch);
    for (unsigned z = launch.blocks.z; z--;) {
      for (unsigned y = launch.blocks.y; y--;) {
        for (unsigned x = launch.blocks.x; x--;) {
          for (unsigned group = launch.threads.y; group--;) {
            body([&](unsigned lane) { return launch.locate({x, y, z}, {lane, group, 0}); });
          }
        }
      }
    }
  });
}

struct Host {
  int64_t cache = 0;

  int64_t cache_bytes() const { return cache; }

  template <class Kernel>
  void run(const Grid& grid, const Kernel& kernel) const {
    for_groups(grid, [&](auto thread) {
      for (int lane = grid.lanes; lane--;) kernel(thread(lane));
    });
  }

  template <class Kernel>
  void reduce(const Grid& grid, const Kernel& kernel) const {
    for_groups(grid, [&](auto thread) {
      typename Kernel::Acc sums[32][Kernel::kSums] = {};
      for (int lane = grid.lanes; lane--;) kernel.accumulate(thread(lane), sums[lane]);
      for (int distance = grid.lanes / 2; distance > 0; distance /= 2) {
        for (int lane = 0; lane < grid.lanes; ++lane) {
          if (lane & distance) continue;
          auto &mine = sums[lane], &other = sums[lane ^ distance];
          for (int i = 0; i < Kernel::kSums; ++i) mine[i] = other[i] = mine[i] + other[i];
        }
      }
      for (int lane = grid.lanes; lane--;) kernel.finish(thread(lane), sums[lane]);
    });
  }
};

}  // namespace

void product(const Product& p, int64_t cache_bytes) { run_product(p, Host{cache_bytes}); }

void edge_dot(const EdgeDot& d) { run_edge_dot(d, Host{}); }

}  // namespace fastgcn::cuda::host
