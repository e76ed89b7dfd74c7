// Each kernel's arguments, checked against plain loops before anything is timed.
#pragma once

#include <functional>
#include <stdexcept>

#include "cpu/api.h"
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

// A product with every entry at 0.5, the A X that it must find, and the bytes of A and X.
struct BareProduct {
  Product p;
  std::vector<double> ax;
  double bytes;
};

template <class T>
BareProduct bare_product(const Setup& setup) {
  const auto& [backend, edges, reorder, dtype, width, threads] = setup;
  const size_t size = edges.nodes * width, entries = edges.sources.size();
  const std::vector<T> x = random_units<T>(size, 1);
  Product p;
  p.a = upload_pattern(edges, reorder, backend, threads);
  p.a.values = backend.upload(std::vector<Accumulator<T>>(entries, 0.5));
  p.dtype = dtype;
  p.width = width;
  p.x = {backend.upload(x), 0, width};
  p.partials = backend.allocate(p.a.hubs.pieces * width * sizeof(Accumulator<T>));

  std::vector<double> ax(size);
  for (size_t e = 0; e < entries; ++e) {
    for (int64_t f = 0; f < width; ++f) {
      ax[edges.targets[e] * width + f] += 0.5 * to_double(x[edges.sources[e] * width + f]);
    }
  }
  const double matrix = entries * (4 + sizeof(Accumulator<T>)) + 4.0 * edges.nodes;
  return {p, std::move(ax), matrix + size * sizeof(T)};
}

template <class T>
Work product_work(const Setup& setup, bool is_chebyshev) {
  Backend& backend = setup.backend;
  auto [p, expected, bytes] = bare_product<T>(setup);
  const size_t size = expected.size();
  p.y = {backend.allocate(size * sizeof(T)), 0, p.width};
  const std::vector<T> z = random_units<T>(is_chebyshev * size, 2);
  if (is_chebyshev) {
    p.z = {backend.upload(z), 0, p.width};
    p.alpha = 2;
    p.beta = -1;
    for (size_t i = 0; i < size; ++i) expected[i] = 2 * expected[i] - to_double(z[i]);
  }
  backend.product(p);
  check(backend.download<T>(p.y.data, size), expected);
  return {[&backend, p = p] { backend.product(p); }, bytes + (size + z.size()) * sizeof(T)};
}

// The backward pass of a GCN layer on the CPU: (A X) W and H^T (A X), without storing A X.
template <class T>
Work taps_work(const Setup& setup) {
  Backend& backend = setup.backend;
  const auto [p, ax, bytes] = bare_product<T>(setup);
  const int64_t width = p.width, size = ax.size();
  const std::vector<T> weight = random_units<T>(width * width, 2), h = random_units<T>(size, 3);
  cpu::Taps taps;
  taps.out_width = taps.against_width = width;
  taps.out = {backend.allocate(size * sizeof(T)), 0, width};
  taps.weight = {backend.upload(weight), width, 1};
  taps.against = {backend.upload(h), 0, width};
  taps.gram = {backend.allocate(width * width * sizeof(Accumulator<T>)), width, 1};

  std::vector<double> out(size), gram(width * width);
  for (int64_t row = 0; row < size; row += width) {
    for (int64_t k = 0; k < width; ++k) {
      for (int64_t f = 0; f < width; ++f) {
        out[row + f] += ax[row + k] * to_double(weight[k * width + f]);
        gram[k * width + f] += to_double(h[row + k]) * ax[row + f];
      }
    }
  }
  const auto launch = [p = p, taps, threads = setup.threads] { cpu::product(p, taps, threads); };
  launch();
  check(backend.download<T>(taps.out.data, size), out);
  check(backend.download<Accumulator<T>>(taps.gram.data, gram.size()), gram);
  return {launch, bytes + 2 * size * sizeof(T)};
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
