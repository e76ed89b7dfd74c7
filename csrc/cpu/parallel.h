// The one parallel loop, and scratch memory for it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

namespace fastgcn::cpu {

constexpr int kCacheLine = 64;

struct TaskBody {
  const void* closure;
  void (*call)(const void* closure, int64_t task, int thread);
};
void run_tasks(int64_t tasks, int threads, TaskBody body);

// Calls body(task, thread) for every task. `body` must not throw, so allocate before the loop.
template <class Body>
void parallel_for(int64_t tasks, int threads, const Body& body) {
  run_tasks(tasks, threads, {&body, [](const void* closure, int64_t task, int thread) {
                               (*static_cast<const Body*>(closure))(task, thread);
                             }});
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
