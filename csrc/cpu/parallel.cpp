#include "cpu/parallel.h"

#include <atomic>

// What GCC makes of `#pragma omp parallel`. Calling it directly puts every compiler's build on
// libgomp, whose threads torch already keeps; Clang's pragma would start a second pool in libomp.
extern "C" {
void GOMP_parallel(void (*work)(void*), void* argument, unsigned threads, unsigned flags);
int omp_get_thread_num();
}

namespace fastgcn::cpu {
namespace {

struct alignas(kCacheLine) Range {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Team {
  TaskBody body;
  Range* ranges;
  int count;
};

// Each thread works through a range of its own before it helps the others: threads that write side
// by side would each fault in the same huge page.
void work(void* team) noexcept {
  const auto [body, ranges, count] = *static_cast<const Team*>(team);
  const int thread = omp_get_thread_num();
  if (thread >= count) return;
  for (int turn = 0; turn < count; ++turn) {
    Range& range = ranges[(thread + turn) % count];
    for (int64_t task; range.next < range.end && (task = range.next++) < range.end;) {
      body.call(body.closure, task, thread);
    }
  }
}

}  // namespace

void run_tasks(int64_t tasks, int threads, TaskBody body) {
  if (tasks <= 1 || threads <= 1) {
    for (int64_t task = 0; task < tasks; ++task) body.call(body.closure, task, 0);
    return;
  }
  const int count = std::min<int64_t>(threads, tasks);
  const std::unique_ptr<Range[]> ranges(new Range[count]);
  for (int index = 0; index < count; ++index) {
    ranges[index].next = tasks * index / count;
    ranges[index].end = tasks * (index + 1) / count;
  }
  Team team{body, ranges.get(), count};
  // Always the whole team: libgomp ends and respawns threads when the team's size changes.
  GOMP_parallel(work, &team, threads, 0);
}

}  // namespace fastgcn::cpu
