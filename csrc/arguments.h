// What the kernels of both back ends take. Nothing here owns memory, and no kernel checks an index.
#pragma once

#include <cstdint>

#include "scalar.h"

#ifdef __CUDACC__
#define FASTGCN_HOST_DEVICE __host__ __device__
#else
#define FASTGCN_HOST_DEVICE
#endif

namespace fastgcn {

FASTGCN_HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// A [batch, rows, width] operand whose columns are adjacent. Null means that the term is absent.
struct Dense {
  void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;

  FASTGCN_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  template <class T>
  FASTGCN_HOST_DEVICE T* row(int64_t sample, int64_t index) const {
    return static_cast<T*>(data) + sample * batch_stride + index * row_stride;
  }
};

// Rows longer than `cut` are summed in pieces, in parallel; the pieces are then added in order.
struct Hubs {
  int32_t cut = INT32_MAX;
  int32_t count = 0;
  int32_t pieces = 0;
  const int32_t* positions = nullptr;     // [count], rising
  const int32_t* first_piece = nullptr;   // [count + 1]
  const int32_t* piece_bounds = nullptr;  // [pieces, 2]: first entry, one past the last
};

// A sparse matrix plus an optional diagonal. Both hold the accumulator type.
struct Csr {
  int32_t rows = 0;
  int32_t cols = 0;
  int32_t entries = 0;
  const int32_t* offsets = nullptr;  // [rows + 1], by position
  const int32_t* columns = nullptr;  // [entries]
  const int32_t* order = nullptr;    // [rows]: the row stored at each position; null if in order
  const void* values = nullptr;      // [entries]
  const void* diagonal = nullptr;    // [rows], by row
  Hubs hubs;

  FASTGCN_HOST_DEVICE int32_t row_at(int32_t position) const {
    return order ? order[position] : position;
  }
};

// Y = alpha * A @ X + beta * Z + gamma * W + bias. Y may be Z or W, but never X.
struct Product {
  Csr a;
  Dtype dtype = Dtype::kFloat32;
  int64_t batch = 1;
  int64_t width = 0;
  Dense x, y, z, w;
  const void* bias = nullptr;  // [width]
  double alpha = 1;
  double beta = 0;
  const void* gamma = nullptr;  // one accumulator in device memory, so no host reads it; null is 1
  void* partials = nullptr;     // workspace: [batch, a.hubs.pieces, width] accumulators
};

// out[e] = sum over the batch of <G[rows[e]], X[columns[e]]>, in the accumulator type.
struct EdgeDot {
  int64_t entries = 0;
  const int32_t* rows = nullptr;
  const int32_t* columns = nullptr;
  Dtype dtype = Dtype::kFloat32;
  int64_t batch = 1;
  int64_t width = 0;
  Dense g, x;
  void* out = nullptr;
};

}  // namespace fastgcn
