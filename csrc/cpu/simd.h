// The compiler's vector types, with loads that widen to the accumulator and stores that round.
#pragma once

#include <cstring>
#include <utility>

#include "scalar.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

// Copying a sanitizer's checks into every unrolled loop takes minutes to compile.
#ifdef __SANITIZE_ADDRESS__
#define FASTGCN_INLINE
#else
#define FASTGCN_INLINE __attribute__((always_inline))
#endif

namespace fastgcn::cpu::FASTGCN_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(Accumulator<T>);

template <class T, int N>
struct VectorOf {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};
template <class T, int N>
using Vector = typename VectorOf<T, N>::Type;

template <class Body, int... Index>
FASTGCN_INLINE inline void unroll(Body&& body, std::integer_sequence<int, Index...>) {
  (body(std::integral_constant<int, Index>{}), ...);
}

// A loop with a constant index, so that arrays of vectors stay in registers.
template <int Count, class Body>
FASTGCN_INLINE inline void unroll(Body&& body) {
  unroll(body, std::make_integer_sequence<int, Count>{});
}

template <class V>
FASTGCN_INLINE inline V read(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class To, class From>
FASTGCN_INLINE inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  return read<To>(&from);
}

template <class To, int N, class From>
FASTGCN_INLINE inline Vector<To, N> convert(From from) {
  if constexpr (N == 1) {
    return static_cast<To>(from);
  } else {
    return __builtin_convertvector(from, Vector<To, N>);
  }
}

// GCC splits a generic widening into halves; the intrinsics are one instruction.
template <int N>
FASTGCN_INLINE inline Vector<uint32_t, N> zero_extend(Vector<uint16_t, N> bits) {
#ifdef __AVX512F__
  if constexpr (N == 16) return (Vector<uint32_t, N>)_mm512_cvtepu16_epi32((__m256i)bits);
#endif
#ifdef __AVX2__
  if constexpr (N == 8) return (Vector<uint32_t, N>)_mm256_cvtepu16_epi32((__m128i)bits);
#endif
  return convert<uint32_t, N>(bits);
}

template <int N>
FASTGCN_INLINE inline Vector<float, N> widen(Vector<uint16_t, N> bits, BFloat16) {
  return bit_cast<Vector<float, N>>(zero_extend<N>(bits) << 16);
}

template <int N>
FASTGCN_INLINE inline Vector<uint16_t, N> narrow(Vector<float, N> value, BFloat16) {
  const auto bits = bit_cast<Vector<uint32_t, N>>(value);
  const auto nearest_even = bits + 0x7fffu + ((bits >> 16) & 1u);
  const auto quiet_nan = bits | 0x400000u;
  return convert<uint16_t, N>((value == value ? nearest_even : quiet_nan) >> 16);
}

template <int N>
FASTGCN_INLINE inline Vector<float, N> widen(Vector<uint16_t, N> bits, Float16) {
#ifdef __AVX512F__
  if constexpr (N == 16) return _mm512_cvtph_ps((__m256i)bits);
#endif
#ifdef __F16C__
  if constexpr (N == 8) return _mm256_cvtph_ps((__m128i)bits);
  if constexpr (N == 4) return _mm_cvtph_ps(_mm_cvtsi64_si128(bit_cast<int64_t>(bits)));
  if constexpr (N == 1) return _cvtsh_ss(bits);
#endif
  using Floats = Vector<float, N>;
  using Words = Vector<uint32_t, N>;
  const Words half = zero_extend<N>(bits);
  const Words magnitude = (half & 0x7fffu) << 13;
  // The multiplication moves the exponent's bias from 15 to 127, for subnormals too.
  const Words finite = bit_cast<Words>(bit_cast<Floats>(magnitude) * 0x1p112f);
  const Words result = magnitude >= (0x7c00u << 13) ? (magnitude | 0x7f800000u) : finite;
  return bit_cast<Floats>(result | ((half & 0x8000u) << 16));
}

template <int N>
FASTGCN_INLINE inline Vector<uint16_t, N> narrow(Vector<float, N> value, Float16) {
#ifdef __AVX512F__
  if constexpr (N == 16)
    return (Vector<uint16_t, N>)_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
#endif
#ifdef __F16C__
  if constexpr (N == 8)
    return (Vector<uint16_t, N>)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
#endif
  using Floats = Vector<float, N>;
  using Words = Vector<uint32_t, N>;
  const Words bits = bit_cast<Words>(value);
  const Words magnitude = bits & 0x7fffffffu;
  // Adding 0.5 leaves a subnormal half, rounded by the hardware, in the lowest bits.
  const Words subnormal = bit_cast<Words>(bit_cast<Floats>(magnitude) + 0.5f) - (126u << 23);
  const Words normal = (magnitude - (112u << 23) + 0xfffu + ((magnitude >> 13) & 1u)) >> 13;
  Words result = magnitude < (113u << 23) ? subnormal : normal;
  result = magnitude >= (143u << 23) ? Words{} + 0x7c00u : result;
  result = magnitude > 0x7f800000u ? Words{} + 0x7e00u : result;
  return convert<uint16_t, N>(result | ((bits >> 16) & 0x8000u));
}

template <int N, class T>
FASTGCN_INLINE inline Vector<Accumulator<T>, N> load(const T* from) {
  if constexpr (std::is_floating_point_v<T>) {
    return read<Vector<T, N>>(from);
  } else {
    return widen<N>(read<Vector<uint16_t, N>>(from), T{});
  }
}

template <int N, class T>
FASTGCN_INLINE inline void store(T* to, Vector<Accumulator<T>, N> value) {
  if constexpr (std::is_floating_point_v<T>) {
    std::memcpy(to, &value, sizeof value);
  } else {
    const auto bits = narrow<N>(value, T{});
    std::memcpy(to, &bits, sizeof bits);
  }
}

template <int N, class Acc>
FASTGCN_INLINE inline Acc sum_lanes(Vector<Acc, N> vector) {
  if constexpr (N == 1) {
    return vector;
  } else {
    const auto* lanes = reinterpret_cast<const char*>(&vector);
    using Half = Vector<Acc, N / 2>;
    return sum_lanes<N / 2, Acc>(read<Half>(lanes) + read<Half>(lanes + sizeof(Half)));
  }
}

// Covers [0, width) with calls of body(lanes, column), in the widest vectors that fit.
template <int N, class Body>
FASTGCN_INLINE inline void for_vectors(int64_t width, Body&& body, int64_t column = 0) {
  for (; column + N <= width; column += N) body(std::integral_constant<int, N>{}, column);
  if constexpr (N > 1) {
    if (column < width) for_vectors<(N > 4 ? N / 2 : 1)>(width, body, column);
  }
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
