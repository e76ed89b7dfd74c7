// The benchmark's graph: where it comes from, and its CSR form on a device.
#pragma once

#include <string>
#include <vector>

#include "backend.h"

namespace fastgcn::bench {

struct Edges {
  int32_t nodes = 0;
  std::vector<int32_t> sources, targets;
};

// Each node has `degree` sources, drawn evenly from all nodes.
Edges random_edges(int32_t nodes, int32_t degree);

// A file of (source, target) pairs of 32-bit integers in the machine's byte order.
Edges read_edges(const std::string& path);

// The pattern with its hub rows cut into pieces. Values are for the caller to add.
// With `reorder`, its rows are stored in the order that the library would choose.
Csr upload_pattern(const Edges& edges, bool reorder, Backend& backend, int threads);

}  // namespace fastgcn::bench
