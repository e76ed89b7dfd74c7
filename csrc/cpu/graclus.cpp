#include "cpu/graclus.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace fastgcn::cpu {
namespace {

constexpr int32_t kFree = -1;
constexpr int64_t kAhead = 8;

template <class Body>
void for_entries(WeightedRows rows, int32_t row, Body&& body) {
  for (int32_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; ++entry) {
    body(rows.columns[entry], rows.weights[entry]);
  }
}

// Rows are read in no order that the processor could foresee, so `upcoming` names them early.
[[gnu::always_inline]] inline void prefetch_rows(WeightedRows rows, const int32_t* upcoming,
                                                 int64_t left) {
  if (left <= 2 * kAhead) return;
  __builtin_prefetch(rows.offsets + upcoming[2 * kAhead]);
  const int32_t first = rows.offsets[upcoming[kAhead]];
  __builtin_prefetch(rows.columns + first);
  __builtin_prefetch(rows.weights + first);
}

}  // namespace

void match_nodes(int32_t nodes, WeightedRows matrix, WeightedRows transpose, const double* degrees,
                 const int32_t* order, int32_t* partners) {
  std::fill_n(partners, nodes, kFree);
  std::vector<double> totals(nodes);  // zero between visits
  std::vector<int32_t> candidates;
  for (int32_t visit = 0; visit < nodes; ++visit) {
    prefetch_rows(matrix, order + visit, nodes - visit);
    prefetch_rows(transpose, order + visit, nodes - visit);
    const int32_t node = order[visit];
    if (partners[node] != kFree) continue;
    partners[node] = node;

    candidates.clear();
    for (const WeightedRows& rows : {matrix, transpose}) {
      for_entries(rows, node, [&](int32_t other, double weight) {
        if (partners[other] != kFree) return;
        if (totals[other] == 0) candidates.push_back(other);
        totals[other] += weight;
      });
    }
    double best = 0;
    for (const int32_t other : candidates) {
      const double weight = std::exchange(totals[other], 0);
      const double gain = weight / degrees[node] + weight / degrees[other];
      if (gain > best) {
        best = gain;
        partners[node] = other;
      }
    }
    partners[partners[node]] = node;
  }
}

void merge_pairs(int32_t nodes, WeightedRows fine, const int32_t* partners, const int32_t* clusters,
                 WeightedRows coarse) {
  std::vector<int32_t> latest_entry(nodes, -1);  // of each coarse column
  int32_t end = coarse.offsets[0] = 0;
  for (int32_t node = 0; node < nodes; ++node) {
    prefetch_rows(fine, partners + node, nodes - node);
    if (partners[node] < node) continue;
    const int32_t begin = end;
    const auto add = [&](int32_t other, double weight) {
      int32_t& entry = latest_entry[clusters[other]];
      if (entry < begin) {
        entry = end++;
        coarse.columns[entry] = clusters[other];
        coarse.weights[entry] = 0;
      }
      coarse.weights[entry] += weight;
    };
    for_entries(fine, node, add);
    if (partners[node] != node) for_entries(fine, partners[node], add);
    coarse.offsets[clusters[node] + 1] = end;
  }
}

}  // namespace fastgcn::cpu
