// COO to CSR. Entries are first dealt into buckets of neighbouring rows, so that each bucket's
// counting sort runs in cache and on its own thread.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "cpu/api.h"
#include "cpu/parallel.h"

namespace fastgcn::cpu {
namespace {

constexpr int64_t kGrain = 1 << 15;
constexpr int64_t kMostBuckets = 256;
constexpr int64_t kMostParts = 256;

struct Entry {
  int32_t row, column, origin;
};

bool is_sorted(const EntrySort& s, int threads) {
  std::atomic<bool> sorted{true};
  parallel_ranges(s.entries - 1, kGrain, threads, [&](int64_t begin, int64_t end) {
    if (sorted && !std::is_sorted(s.rows + begin, s.rows + end + 1)) sorted = false;
  });
  return sorted;
}

void find_offsets(const EntrySort& s, int threads) {
  parallel_ranges(s.row_count, kGrain / 8, threads, [&](int64_t first_row, int64_t end_row) {
    int32_t entry = std::lower_bound(s.rows, s.rows + s.entries, first_row) - s.rows;
    for (int64_t row = first_row; row < end_row; ++row) {
      while (entry < s.entries && s.rows[entry] == row) ++entry;
      s.offsets[row + 1] = entry;
    }
  });
}

// Sorts entry_at(begin) ... entry_at(end - 1), which are all the entries of their rows.
template <class EntryAt>
void counting_sort(const EntrySort& s, int64_t first_row, int64_t end_row, int32_t begin,
                   int32_t end, EntryAt entry_at) {
  int32_t* next = s.offsets + 1;  // each row's cursor comes to rest on its end
  std::fill(next + first_row, next + end_row, 0);
  for (int32_t index = begin; index < end; ++index) ++next[entry_at(index).row];
  std::exclusive_scan(next + first_row, next + end_row, next + first_row, begin);
  for (int32_t index = begin; index < end; ++index) {
    const Entry entry = entry_at(index);
    const int32_t slot = next[entry.row]++;
    s.sorted_columns[slot] = entry.column;
    s.permutation[slot] = entry.origin;
  }
}

void bucket_sort(const EntrySort& s, int threads) {
  const auto given = [&](int32_t index) { return Entry{s.rows[index], s.columns[index], index}; };
  if (s.entries <= 2 * kGrain) return counting_sort(s, 0, s.row_count, 0, s.entries, given);

  int shift = 0;
  while ((s.row_count - 1) >> shift >= std::min(kMostBuckets, s.entries / (kGrain / 4))) ++shift;
  const int64_t buckets = ((s.row_count - 1) >> shift) + 1;
  const int64_t grain = std::max(kGrain, ceil_div(s.entries, kMostParts));
  const int64_t parts = ceil_div(s.entries, grain);

  const Slots<int32_t> next(parts, buckets);
  parallel_ranges(s.entries, grain, threads, [&](int64_t begin, int64_t end) {
    int32_t* counts = next[begin / grain];
    std::fill_n(counts, buckets, 0);
    for (int64_t index = begin; index < end; ++index) ++counts[s.rows[index] >> shift];
  });
  std::vector<int32_t> bounds(buckets + 1);
  for (int32_t bucket = 0, total = 0; bucket < buckets; ++bucket) {
    for (int64_t part = 0; part < parts; ++part) total += std::exchange(next[part][bucket], total);
    bounds[bucket + 1] = total;
  }

  const std::unique_ptr<Entry[]> dealt(new Entry[s.entries]);
  advise_huge_pages(dealt.get(), s.entries * sizeof(Entry));
  parallel_ranges(s.entries, grain, threads, [&](int64_t begin, int64_t end) {
    int32_t* cursors = next[begin / grain];
    for (int64_t index = begin; index < end; ++index) {
      dealt[cursors[s.rows[index] >> shift]++] = given(index);
    }
  });
  parallel_for(buckets, threads, [&](int64_t bucket, int) {
    const int64_t end_row = std::min<int64_t>((bucket + 1) << shift, s.row_count);
    counting_sort(s, bucket << shift, end_row, bounds[bucket], bounds[bucket + 1],
                  [&](int32_t index) { return dealt[index]; });
  });
}

int32_t longest_row(const EntrySort& s, int threads) {
  std::vector<int32_t> longest(ceil_div(s.row_count, kGrain) + 1);
  parallel_ranges(s.row_count, kGrain, threads, [&](int64_t begin, int64_t end) {
    int32_t most = 0;
    for (int64_t row = begin; row < end; ++row) {
      most = std::max(most, s.offsets[row + 1] - s.offsets[row]);
    }
    longest[begin / kGrain] = most;
  });
  return *std::max_element(longest.begin(), longest.end());
}

}  // namespace

SortOutcome sort_entries(const EntrySort& sort, int threads) {
  sort.offsets[0] = 0;
  const bool was_sorted = is_sorted(sort, threads);
  if (was_sorted) {
    find_offsets(sort, threads);
  } else {
    bucket_sort(sort, threads);
  }
  return {was_sorted, longest_row(sort, threads)};
}

}  // namespace fastgcn::cpu
