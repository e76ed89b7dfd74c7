// Wide loads and stores, and conversions between stored elements and accumulators.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <stdexcept>

#include "cuda/grid.h"

namespace fastgcn::cuda {

constexpr int kWidestLoad = 16;

// What one instruction moves.
template <size_t Bytes>
using Word = std::conditional_t<
    Bytes == 2, uint16_t,
    std::conditional_t<Bytes == 4, uint32_t, std::conditional_t<Bytes == 8, uint2, uint4>>>;

enum class Access {
  kPlain,
  kReadOnly,   // nothing in this launch writes there
  kStreaming,  // nothing reads this soon, so it should not displace X from the cache
};

// A GPU faults on a misaligned word. So must the host, or its tests would miss that.
template <class W>
W* aligned(W* address) {
  if (reinterpret_cast<uintptr_t>(address) % sizeof(W)) throw std::logic_error("misaligned word");
  return address;
}

template <Access How, class W>
FASTGCN_THREAD W load(const W* from) {
#ifdef __CUDA_ARCH__
  return How == Access::kReadOnly ? __ldg(from) : *from;
#else
  W word;
  memcpy(&word, aligned(from), sizeof(W));
  return word;
#endif
}

template <Access How, class W>
FASTGCN_THREAD void store(W* to, W word) {
#ifdef __CUDA_ARCH__
  if constexpr (How == Access::kStreaming) {
    __stcs(to, word);
  } else {
    __stwb(to, word);  // an assignment would be split into narrow stores
  }
#else
  memcpy(aligned(to), &word, sizeof(W));
#endif
}

template <class T>
FASTGCN_THREAD Accumulator<T> widen(T value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return __half2float(__half_raw{value.bits});
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return __bfloat162float(__nv_bfloat16_raw{value.bits});
  } else {
    return value;
  }
}

template <class T>
FASTGCN_THREAD T narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return {__half_raw(__float2half_rn(value)).x};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {__nv_bfloat16_raw(__float2bfloat16_rn(value)).x};
  } else {
    return value;
  }
}

// N adjacent elements. They stay packed until they are used, so that loading never waits.
template <class T, int N>
class Vector {
 public:
  template <Access How>
  FASTGCN_THREAD void read(const T* from) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) words_[i] = load<How>(reinterpret_cast<const W*>(from) + i);
  }

  template <Access How>
  FASTGCN_THREAD static void write(T* to, const Accumulator<T>* values) {
    T elements[N];
#pragma unroll
    for (int i = 0; i < N; ++i) elements[i] = narrow<T>(values[i]);
    W words[kWords];
    memcpy(words, elements, sizeof(words));
#pragma unroll
    for (int i = 0; i < kWords; ++i) store<How>(reinterpret_cast<W*>(to) + i, words[i]);
  }

  FASTGCN_THREAD Accumulator<T> operator[](int index) const {
    T elements[N];
    memcpy(elements, words_, sizeof(elements));
    return widen(elements[index]);
  }

 private:
  using W = Word<N * sizeof(T)>;
  static constexpr int kWords = N * sizeof(T) / sizeof(W);

  W words_[kWords] = {};
};

}  // namespace fastgcn::cuda
