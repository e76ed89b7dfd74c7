// kernels.cpp is compiled once for each instruction set, and each build fills in one table.
#pragma once

#include "cpu/api.h"

namespace fastgcn::cpu {

struct Kernels {
  const char* name;
  void (*product)(const Product&, const Taps&, int threads);
  void (*edge_dot)(const EdgeDot&, int threads);
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace fastgcn::cpu
