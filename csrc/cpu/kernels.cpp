// Compiled once for each instruction set, which FASTGCN_ISA and FASTGCN_ISA_NAME name.
#include "cpu/dispatch.h"
#include "cpu/edge_dot.h"
#include "cpu/product.h"

namespace fastgcn::cpu::FASTGCN_ISA {

const Kernels kKernels = {
    FASTGCN_ISA_NAME,
    [](const Product& product, const Taps& taps, int threads) {
      with_dtype(product.dtype,
                 [&](auto zero) { run_product<decltype(zero)>(product, taps, threads); });
    },
    [](const EdgeDot& dot, int threads) {
      with_dtype(dot.dtype, [&](auto zero) { run_edge_dot<decltype(zero)>(dot, threads); });
    },
};

}  // namespace fastgcn::cpu::FASTGCN_ISA
