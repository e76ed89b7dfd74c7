// The order in which a product visits rows. Rows of one community read the same rows of X, which
// then stay in cache.
#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/api.h"
#include "cpu/parallel.h"
#include "cpu/tuning.h"

namespace fastgcn::cpu {
namespace {

using Indices = std::vector<int32_t>;

int32_t length(const Csr& a, int32_t row) { return a.offsets[row + 1] - a.offsets[row]; }

uint32_t scramble(uint32_t value) {
  value *= 0x9e3779b1u;
  return (value ^ value >> 15) * 0x85ebca6bu;
}

// The share of entries that miss a direct-mapped cache of X's rows, on a few stretches of `order`.
double miss_rate(const Csr& a, const int32_t* order, int threads) {
  constexpr int kStretches = 8;
  const Slots<int32_t> caches(kStretches, tuning::kCachedRows);
  std::array<double, kStretches> rates;
  parallel_for(kStretches, threads, [&](int64_t stretch, int) {
    int32_t* cache = caches[stretch];
    std::fill_n(cache, tuning::kCachedRows, -1);
    int64_t seen = 0, misses = 0;
    const int64_t end = a.rows * (stretch + 1) / kStretches;
    for (int64_t at = a.rows * stretch / kStretches; at < end; ++at) {
      const int32_t* columns = a.columns + a.offsets[order[at]];
      for (int32_t index = 0; index < length(a, order[at]); ++index, ++seen) {
        int32_t& slot = cache[columns[index] % tuning::kCachedRows];
        misses += slot != columns[index];
        slot = columns[index];
      }
      if (seen > 8 * tuning::kCachedRows) break;
    }
    rates[stretch] = double(misses) / std::max<int64_t>(seen, 1);
  });
  return std::accumulate(rates.begin(), rates.end(), 0.0) / kStretches;
}

// The commonest label among a sample of the row's neighbours. A hash settles ties.
int32_t vote(const Csr& a, const Indices& labels, int32_t row) {
  constexpr int kVoters = 24, kSlots = 256;
  const int64_t count = length(a, row), step = ceil_div(count, kVoters);
  // Labels that collide share a count, which only blurs the vote a little.
  uint8_t votes[kSlots] = {};
  uint64_t best = 0;
  for (int64_t index = 0; index < count; index += step) {
    const uint32_t label = labels[a.columns[a.offsets[row] + index]], hash = scramble(label);
    const uint64_t tally = ++votes[hash % kSlots];
    best = std::max(best, tally << 56 | uint64_t{hash >> 8} << 32 | label);
  }
  return count ? int32_t(best) : labels[row];
}

// Label propagation. Rows vote in blocks, each on the labels as they stood before it, so that the
// outcome does not depend on the threads.
void group_by_community(const Csr& a, int32_t* order, int threads) {
  Indices labels(a.rows), next(a.rows);
  std::iota(labels.begin(), labels.end(), 0);
  const int64_t block = ceil_div(a.rows, 8);
  for (int round = 0; round < tuning::kVotingRounds; ++round) {
    for (int64_t first = 0; first < a.rows; first += block) {
      const int64_t size = std::min(block, a.rows - first);
      parallel_ranges(size, 512, threads, [&](int64_t begin, int64_t end) {
        for (int64_t row = first + begin; row < first + end; ++row)
          next[row] = vote(a, labels, row);
      });
      std::copy_n(next.begin() + first, size, labels.begin() + first);
    }
  }
  // The sort writes no permutation if the labels already rise, and `order` then stays as it is.
  Indices starts(a.rows + 1);
  sort_entries({a.rows, a.rows, labels.data(), labels.data(), starts.data(), next.data(), order},
               threads);
}

}  // namespace

bool choose_row_order(const Csr& a, int32_t* order, int threads) {
  std::iota(order, order + a.rows, 0);
  // Out of order, a row's own operands miss the cache too.
  const double penalty = 0.5 * a.rows / a.entries;
  const double to_beat = tuning::kOrderMustSave * miss_rate(a, order, threads) - penalty;
  if (to_beat < double(a.cols) / a.entries) return false;  // every row of X misses once
  group_by_community(a, order, threads);
  return miss_rate(a, order, threads) <= to_beat;
}

void reorder_rows(const Csr& a, const RowReordering& to, int threads) {
  to.offsets[0] = 0;
  std::transform_inclusive_scan(to.order, to.order + a.rows, to.offsets + 1, std::plus<>{},
                                [&](int32_t row) { return length(a, row); });
  parallel_ranges(a.rows, 1024, threads, [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) {
      int32_t entry = a.offsets[to.order[position]];
      for (int32_t slot = to.offsets[position]; slot < to.offsets[position + 1]; ++slot, ++entry) {
        to.columns[slot] = a.columns[entry];
        to.permutation[slot] = to.old_permutation ? to.old_permutation[entry] : entry;
      }
    }
  });
}

}  // namespace fastgcn::cpu
