// Test values in each element type, and their way back to double.
#pragma once

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "scalar.h"

namespace fastgcn::bench {

// 1 or -1. Sums of these are exact in an accumulator, in any order.
template <class T>
T unit(bool negative) {
  if constexpr (std::is_same_v<T, Float16>) {
    return {uint16_t(negative ? 0xbc00 : 0x3c00)};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {uint16_t(negative ? 0xbf80 : 0x3f80)};
  } else {
    return negative ? -1 : 1;
  }
}

template <class T>
std::vector<T> random_units(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = unit<T>(random() & 1);
  return values;
}

inline double to_double(double value) { return value; }

inline double to_double(BFloat16 value) {
  const uint32_t bits = uint32_t{value.bits} << 16;
  float wide;
  std::memcpy(&wide, &bits, sizeof wide);
  return wide;
}

inline double to_double(Float16 value) {
  const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  const double size =
      exponent ? std::ldexp(1024 + fraction, exponent - 25) : std::ldexp(fraction, -24);
  return value.bits >> 15 ? -size : size;
}

// The relative error of storing an exact sum as a T.
template <class T>
constexpr double kStorageError = sizeof(T) == 2 ? 1.0 / 256 : 0;

}  // namespace fastgcn::bench
