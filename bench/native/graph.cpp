#include "graph.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>

#include "cpu/api.h"

namespace fastgcn::bench {
namespace {

void check_entry_count(uint64_t entries) {
  if (entries == 0 || entries >= INT32_MAX) {
    throw std::runtime_error("a graph needs from 1 to 2^31 - 2 entries");
  }
}

Hubs upload_hubs(const std::vector<int32_t>& offsets, Backend& backend) {
  Hubs hubs;
  hubs.cut = backend.hub_cut(offsets.back());
  std::vector<int32_t> positions, first_piece{0}, bounds;
  for (size_t position = 0; position + 1 < offsets.size(); ++position) {
    const int64_t begin = offsets[position], end = offsets[position + 1];
    if (end - begin <= hubs.cut) continue;
    for (int64_t start = begin; start < end; start += hubs.cut) {
      bounds.push_back(start);
      bounds.push_back(std::min(start + hubs.cut, end));
    }
    positions.push_back(position);
    first_piece.push_back(bounds.size() / 2);
  }
  if (positions.empty()) return {};
  hubs.count = positions.size();
  hubs.pieces = first_piece.back();
  hubs.positions = backend.upload(positions);
  hubs.first_piece = backend.upload(first_piece);
  hubs.piece_bounds = backend.upload(bounds);
  return hubs;
}

}  // namespace

Edges random_edges(int32_t nodes, int32_t degree) {
  check_entry_count(int64_t{nodes} * degree);
  Edges edges;
  edges.nodes = nodes;
  std::mt19937 random;
  for (int32_t entry = 0; entry < nodes * degree; ++entry) {
    edges.sources.push_back(random() % nodes);
    edges.targets.push_back(entry / degree);
  }
  return edges;
}

Edges read_edges(const std::string& path) {
  std::array<int32_t, 2> pair;
  const uint64_t bytes = std::filesystem::file_size(path);
  if (bytes % sizeof pair) throw std::runtime_error(path + " is not whole pairs of int32");
  check_entry_count(bytes / sizeof pair);
  Edges edges;
  std::ifstream file(path, std::ios::binary);
  while (file.read(reinterpret_cast<char*>(pair.data()), sizeof pair)) {
    for (const int32_t node : pair) {
      // Text, read as integers, gives ids in the hundreds of millions.
      if (node < 0 || node >= 1 << 27) {
        throw std::runtime_error(path + " names node " + std::to_string(node) +
                                 ": it must be binary pairs of int32, from 0 to 2^27 - 1");
      }
      edges.nodes = std::max(edges.nodes, node + 1);
    }
    edges.sources.push_back(pair[0]);
    edges.targets.push_back(pair[1]);
  }
  if (edges.sources.size() * sizeof pair != bytes) throw std::runtime_error("cannot read " + path);
  return edges;
}

Csr upload_pattern(const Edges& edges, bool reorder, Backend& backend, int threads) {
  const int32_t entries = edges.sources.size();
  std::vector<int32_t> offsets(edges.nodes + 1), columns(entries), permutation(entries);
  const cpu::EntrySort sort{edges.nodes,          entries,        edges.targets.data(),
                            edges.sources.data(), offsets.data(), columns.data(),
                            permutation.data()};
  if (cpu::sort_entries(sort, threads).was_sorted) columns = edges.sources;

  Csr csr;
  csr.rows = csr.cols = edges.nodes;
  csr.entries = entries;
  csr.offsets = offsets.data();
  csr.columns = columns.data();
  std::vector<int32_t> order(edges.nodes);
  if (reorder && cpu::choose_row_order(csr, order.data(), threads)) {
    std::vector<int32_t> new_offsets(offsets.size()), new_columns(entries);
    cpu::reorder_rows(
        csr, {order.data(), nullptr, new_offsets.data(), new_columns.data(), permutation.data()},
        threads);
    offsets.swap(new_offsets);
    columns.swap(new_columns);
    csr.order = backend.upload(order);
  }
  csr.offsets = backend.upload(offsets);
  csr.columns = backend.upload(columns);
  csr.hubs = upload_hubs(offsets, backend);
  return csr;
}

}  // namespace fastgcn::bench
