#include "cpu/dispatch.h"

#include <atomic>
#include <stdexcept>

#include "cpu/tuning.h"

namespace fastgcn::cpu {
namespace {

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> tables{&baseline::kKernels};
#ifdef __x86_64__
  // Every processor with AVX2 and FMA also has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return tables;
  tables.push_back(&avx2::kKernels);
#endif
#ifdef FASTGCN_AVX512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    tables.push_back(&avx512::kKernels);
  }
#endif
  return tables;
}

std::atomic<const Kernels*>& active() {
  static std::atomic<const Kernels*> table{supported().back()};
  return table;
}

}  // namespace

void product(const Product& product, const Taps& taps, int threads) {
  const Kernels* table = active().load();
#ifdef FASTGCN_AVX512
  const int64_t narrowest = taps.out ? std::min(product.width, taps.out_width) : product.width;
  if (table == &avx512::kKernels && tuning::prefers_avx2(narrowest)) table = &avx2::kKernels;
#endif
  table->product(product, taps, threads);
}

void edge_dot(const EdgeDot& dot, int threads) { active().load()->edge_dot(dot, threads); }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels* table : supported()) names.emplace_back(table->name);
  return names;
}

std::string instruction_set() { return active().load()->name; }

void use_instruction_set(const std::string& name) {
  for (const Kernels* table : supported()) {
    if (name == table->name) return active().store(table);
  }
  throw std::invalid_argument("this processor has no instruction set named '" + name + "'");
}

}  // namespace fastgcn::cpu
