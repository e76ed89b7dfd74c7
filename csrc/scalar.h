// The element types of dense operands, and the wider types in which they are summed.
#pragma once

#include <cstdint>
#include <type_traits>

namespace fastgcn {

enum class Dtype { kFloat32, kFloat64, kFloat16, kBFloat16 };

// Storage only: each back end converts these with its own instructions.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Calls `body` with a value of the type that `dtype` names.
template <class Body>
void with_dtype(Dtype dtype, Body&& body) {
  switch (dtype) {
    case Dtype::kFloat32:
      return body(float{});
    case Dtype::kFloat64:
      return body(double{});
    case Dtype::kFloat16:
      return body(Float16{});
    case Dtype::kBFloat16:
      return body(BFloat16{});
  }
}

}  // namespace fastgcn
