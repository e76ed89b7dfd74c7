// Single passes over a caller's edges: copying, permuting and comparing them.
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

template <class Index>
CopyOutcome copy_range(const EdgeCopy& copy, int64_t begin, int64_t end) {
  const auto* sources = static_cast<const Index*>(copy.sources.data);
  const auto* targets = static_cast<const Index*>(copy.targets.data);
  const int64_t stride = copy.sources.stride;
  const uint64_t rows = copy.rows, cols = copy.cols;  // unsigned, so that negatives count as large
  int32_t *to_sources = copy.edges, *to_targets = copy.edges + copy.count;
  bool in_range = true, has_loops = false;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t source = sources[i * stride], target = targets[i * stride];
    in_range &= (uint64_t(source) < cols) & (uint64_t(target) < rows);
    has_loops |= source == target;
    to_sources[i] = int32_t(source);
    to_targets[i] = int32_t(target);
  }
  return {in_range, has_loops};
}

template <class Bits>
void permute_range(Integers values, const int32_t* permutation, void* out, int64_t begin,
                   int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    static_cast<Bits*>(out)[i] =
        static_cast<const Bits*>(values.data)[permutation[i] * values.stride];
  }
}

}  // namespace

void permute(Integers values, const int32_t* permutation, int64_t count, void* out, int threads) {
  const auto permute_some = values.bytes == 8 ? permute_range<int64_t> : permute_range<int32_t>;
  parallel_ranges(count, kGrain, threads, [&](int64_t begin, int64_t end) {
    permute_some(values, permutation, out, begin, end);
  });
}

CopyOutcome copy_edges(const EdgeCopy& copy, int threads) {
  const auto copy_some = copy.sources.bytes == 8 ? copy_range<int64_t> : copy_range<int32_t>;
  std::atomic<bool> in_range{true}, has_loops{false};
  parallel_ranges(copy.count, kGrain, threads, [&](int64_t begin, int64_t end) {
    const CopyOutcome outcome = copy_some(copy, begin, end);
    if (!outcome.in_range) in_range = false;
    if (outcome.has_loops) has_loops = true;
  });
  return {in_range, has_loops};
}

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
