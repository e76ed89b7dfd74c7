#include <algorithm>
#include <cstdlib>
#include <new>

#include "backend.h"
#include "cpu/api.h"

namespace fastgcn::bench {
namespace {

constexpr size_t kAlignment = 64;

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  std::string name() const override {
    return cpu::instruction_set() + " on " + std::to_string(threads_) + " threads";
  }
  int32_t hub_cut(int64_t) const override { return 4096; }

  void* allocate(size_t bytes) override {
    void* memory = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
    if (!memory) throw std::bad_alloc();
    owned_.emplace_back(memory, std::free);
    cpu::advise_huge_pages(memory, bytes);
    return memory;
  }
  void copy(void* to, const void* from, size_t bytes) override {
    std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
  }

  void product(const Product& product) override { cpu::product(product, {}, threads_); }
  void edge_dot(const EdgeDot& dot) override { cpu::edge_dot(dot, threads_); }
  void wait() override {}

 private:
  int threads_;
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace

std::unique_ptr<Backend> cpu_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace fastgcn::bench
