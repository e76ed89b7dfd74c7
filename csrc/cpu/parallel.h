// The one parallel loop, and scratch memory for it.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace fastgcn::cpu {

constexpr int kCacheLine = 64;

// Calls body(task, thread) for every task. Each thread works through a range of its own before it
// helps the others: threads that write side by side would each fault in the same huge page.
// `body` must not throw, so allocate before the loop.
template <class Body>
void parallel_for(int64_t tasks, int threads, Body&& body) {
  if (tasks <= 1 || threads <= 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  struct alignas(kCacheLine) Range {
    std::atomic<int64_t> next;
    int64_t end;
  };
  const int count = std::min<int64_t>(threads, tasks);
  const std::unique_ptr<Range[]> ranges(new Range[count]);
  for (int index = 0; index < count; ++index) {
    ranges[index].next = tasks * index / count;
    ranges[index].end = tasks * (index + 1) / count;
  }
  // Always the whole team: libgomp ends and respawns threads when the team's size changes.
#pragma omp parallel num_threads(threads)
  if (const int thread = omp_get_thread_num(); thread < count) {
    for (int turn = 0; turn < count; ++turn) {
      Range& range = ranges[(thread + turn) % count];
      for (int64_t task; range.next < range.end && (task = range.next++) < range.end;) {
        body(task, thread);
      }
    }
  }
}

// Calls body(begin, end) on consecutive ranges of `grain` items.
template <class Body>
void parallel_ranges(int64_t count, int64_t grain, int threads, Body&& body) {
  parallel_for((count + grain - 1) / grain, threads,
               [&](int64_t task, int) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

// Uninitialised slots of equal size that share no cache line.
template <class T>
class Slots {
 public:
  Slots(int64_t count, int64_t size)
      : stride_((size + kPerLine - 1) / kPerLine * kPerLine),
        storage_(count * size > 0 ? new T[count * stride_ + kPerLine] : nullptr) {}

  T* operator[](int64_t slot) const {
    const auto address = reinterpret_cast<uintptr_t>(storage_.get());
    return storage_.get() + (-address % kCacheLine) / sizeof(T) + slot * stride_;
  }

 private:
  static constexpr int64_t kPerLine = kCacheLine / sizeof(T);
  int64_t stride_;
  std::unique_ptr<T[]> storage_;
};

}  // namespace fastgcn::cpu
