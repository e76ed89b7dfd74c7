// One level of Graclus coarsening: pair the nodes, then merge each pair. Both are linear in the
// entries. Rows may hold duplicates, which act as their sum.
#pragma once

#include <cstdint>

namespace fastgcn::cpu {

struct WeightedRows {
  int32_t* offsets;
  int32_t* columns;
  double* weights;
};

// Visits the nodes in `order` and pairs each free one with the free neighbour of largest
// w_ij (1 / d_i + 1 / d_j), where w is the matrix plus its transpose. A node left over is its own
// partner.
void match_nodes(int32_t nodes, WeightedRows matrix, WeightedRows transpose, const double* degrees,
                 const int32_t* order, int32_t* partners);

// Sums the entries between clusters, which must be numbered in the order of their first nodes.
// `coarse` needs room for as many entries as `fine` has.
void merge_pairs(int32_t nodes, WeightedRows fine, const int32_t* partners, const int32_t* clusters,
                 WeightedRows coarse);

}  // namespace fastgcn::cpu
