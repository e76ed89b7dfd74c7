// Each kernel's arguments, checked against plain loops before anything is timed.
#pragma once

#include <functional>
#include <stdexcept>

#include "graph.h"
#include "values.h"

namespace fastgcn::bench {

struct Setup {
  Backend& backend;
  const Edges& edges;
  bool reorder;
  Dtype dtype;
  int64_t width;
  int threads;
};

// A kernel that has been run once and found right, with the bytes that it must move.
struct Work {
  std::function<void()> launch;
  double bytes;
};

template <class T>
void check(const std::vector<T>& found, const std::vector<double>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(to_double(found[i]) - expected[i]) <=
          kStorageError<T> * std::abs(expected[i]))) {
      throw std::runtime_error("element " + std::to_string(i) + " of the result is wrong");
    }
  }
}

template <class T>
Work product_work(const Setup& setup, bool is_chebyshev) {
  const auto& [backend, edges, reorder, dtype, width, threads] = setup;
  const size_t size = edges.nodes * width, entries = edges.sources.size();
  const std::vector<T> x = random_units<T>(size, 1), z = random_units<T>(is_chebyshev * size, 2);
  Product p;
  p.a = upload_pattern(edges, reorder, backend, threads);
  p.a.values = backend.upload(std::vector<Accumulator<T>>(entries, 0.5));
  p.dtype = dtype;
  p.width = width;
  p.x = {backend.upload(x), 0, width};
  p.y = {backend.allocate(size * sizeof(T)), 0, width};
  p.partials = backend.allocate(p.a.hubs.pieces * width * sizeof(Accumulator<T>));
  if (is_chebyshev) {
    p.z = {backend.upload(z), 0, width};
    p.alpha = 2;
    p.beta = -1;
  }

  std::vector<double> expected(size);
  for (size_t i = 0; i < z.size(); ++i) expected[i] = -to_double(z[i]);
  for (size_t e = 0; e < entries; ++e) {
    for (int64_t f = 0; f < width; ++f) {
      expected[edges.targets[e] * width + f] +=
          p.alpha / 2 * to_double(x[edges.sources[e] * width + f]);
    }
  }
  backend.product(p);
  check(backend.template download<T>(p.y.data, size), expected);
  const double matrix = entries * (4 + sizeof(Accumulator<T>)) + 4.0 * edges.nodes;
  return {[&setup, p] { setup.backend.product(p); }, matrix + (2 * size + z.size()) * sizeof(T)};
}

template <class T>
Work edge_dot_work(const Setup& setup) {
  const auto& [backend, edges, reorder, dtype, width, threads] = setup;
  const size_t size = edges.nodes * width, entries = edges.sources.size();
  const std::vector<T> x = random_units<T>(size, 1), g = random_units<T>(size, 2);
  EdgeDot dot;
  dot.entries = entries;
  dot.rows = backend.upload(edges.targets);
  dot.columns = backend.upload(edges.sources);
  dot.dtype = dtype;
  dot.width = width;
  dot.g = {backend.upload(g), 0, width};
  dot.x = {backend.upload(x), 0, width};
  dot.out = backend.allocate(entries * sizeof(Accumulator<T>));

  std::vector<double> expected(entries);
  for (size_t e = 0; e < entries; ++e) {
    const T *left = &g[edges.targets[e] * width], *right = &x[edges.sources[e] * width];
    for (int64_t f = 0; f < width; ++f) expected[e] += to_double(left[f]) * to_double(right[f]);
  }
  backend.edge_dot(dot);
  check(backend.template download<Accumulator<T>>(dot.out, entries), expected);
  const double bytes = entries * (8.0 + sizeof(Accumulator<T>)) + 2 * size * sizeof(T);
  return {[&setup, dot] { setup.backend.edge_dot(dot); }, bytes};
}

}  // namespace fastgcn::bench
