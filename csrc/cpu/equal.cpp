// The content check of the preparation cache: one pass, which stops at the first difference.
#include <atomic>

#include "cpu/api.h"
#include "cpu/parallel.h"

namespace fastgcn::cpu {
namespace {

constexpr int64_t kGrain = 1 << 15;
constexpr int64_t kGlance = 64;

template <class A, class B>
bool equal_range(Integers first, Integers second, int64_t begin, int64_t end) {
  const auto* a = static_cast<const A*>(first.data);
  const auto* b = static_cast<const B*>(second.data);
  decltype(A{} ^ B{}) difference = 0;
  if (first.stride == 1 && second.stride == 1) {  // this loop vectorises
    for (int64_t i = begin; i < end; ++i) difference |= a[i] ^ b[i];
  } else {
    for (int64_t i = begin; i < end; ++i) difference |= a[i * first.stride] ^ b[i * second.stride];
  }
  return difference == 0;
}

}  // namespace

bool equal(Integers a, Integers b, int64_t count, int threads) {
  if (a.bytes < b.bytes) std::swap(a, b);
  const auto compare = b.bytes == 8   ? equal_range<int64_t, int64_t>
                       : a.bytes == 8 ? equal_range<int64_t, int32_t>
                                      : equal_range<int32_t, int32_t>;
  if (!compare(a, b, 0, std::min(count, kGlance))) return false;
  std::atomic<bool> same{true};
  parallel_ranges(count, kGrain, threads, [&](int64_t begin, int64_t end) {
    if (same && !compare(a, b, begin, end)) same = false;
  });
  return same;
}

}  // namespace fastgcn::cpu
