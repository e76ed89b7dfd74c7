// Runs one kernel in a loop, without Python or torch, for perf and Nsight.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <map>
#include <stdexcept>

#include "cpu/api.h"
#include "work.h"

extern "C" int omp_get_max_threads();

namespace fastgcn::bench {
namespace {

constexpr char kUsage[] = R"(usage: fastgcn_bench [--OPTION VALUE]...
  --kernel   product (Y = A X), chebyshev (Y = 2 A X - Z), edge-dot,    [product]
             or on the CPU taps ((A X) W and H^T (A X) in one pass)
  --nodes, --degree   of a random graph                                 [200000, 16]
  --edges    instead, a file of int32 (source, target) pairs
  --order    of the rows: given, or chosen for locality                 [given]
  --width    columns of X                                               [64]
  --dtype    float32, float64, float16 or bfloat16                      [float32]
  --device   cpu or cuda                                                [cpu]
  --threads, --isa    on the CPU                                        [all, the best]
  --repeats                                                             [50]
)";

class Options {
 public:
  Options(int count, char** words) {
    for (int i = 1; i < count; i += 2) {
      const std::string name = words[i];
      if (!values_.count(name)) throw std::runtime_error("no option " + name + "; try --help");
      if (i + 1 == count) throw std::runtime_error(name + " needs a value");
      values_[name] = words[i + 1];
    }
  }

  const std::string& text(const std::string& name) const { return values_.at(name); }

  int32_t positive(const std::string& name) const {
    const char *begin = text(name).data(), *end = begin + text(name).size();
    int32_t value = 0;
    if (std::from_chars(begin, end, value).ptr != end || value < 1) refuse(name);
    return value;
  }

  template <class T>
  T choice(const std::string& name, const std::map<std::string, T>& choices) const {
    if (!choices.count(text(name))) refuse(name);
    return choices.at(text(name));
  }

 private:
  [[noreturn]] void refuse(const std::string& name) const {
    throw std::runtime_error(name + " cannot be '" + text(name) + "'; try --help");
  }

  std::map<std::string, std::string> values_{{"--kernel", "product"},
                                             {"--order", "given"},
                                             {"--nodes", "200000"},
                                             {"--degree", "16"},
                                             {"--edges", ""},
                                             {"--width", "64"},
                                             {"--dtype", "float32"},
                                             {"--device", "cpu"},
                                             {"--repeats", "50"},
                                             {"--isa", cpu::instruction_set()},
                                             {"--threads", std::to_string(omp_get_max_threads())}};
};

enum class Kernel { kProduct, kChebyshev, kEdgeDot, kTaps };

double median_seconds(const Work& work, Backend& backend, int repeats) {
  std::vector<double> samples(repeats);
  for (double& seconds : samples) {
    const auto start = std::chrono::steady_clock::now();
    work.launch();
    backend.wait();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(samples.begin(), samples.end());
  return samples[repeats / 2];
}

std::unique_ptr<Backend> open_backend(const Options& options) {
  if (options.choice<bool>("--device", {{"cpu", true}, {"cuda", false}})) {
    cpu::use_instruction_set(options.text("--isa"));
    return cpu_backend(options.positive("--threads"));
  }
#ifdef FASTGCN_BENCH_CUDA
  return cuda_backend();
#else
  throw std::runtime_error("this program was built without CUDA");
#endif
}

void run(const Options& options) {
  const auto kernel = options.choice<Kernel>("--kernel", {{"product", Kernel::kProduct},
                                                          {"chebyshev", Kernel::kChebyshev},
                                                          {"edge-dot", Kernel::kEdgeDot},
                                                          {"taps", Kernel::kTaps}});
  if (kernel == Kernel::kTaps && options.text("--device") == "cuda") {
    throw std::runtime_error("taps run on the CPU only");
  }
  const auto dtype = options.choice<Dtype>("--dtype", {{"float32", Dtype::kFloat32},
                                                       {"float64", Dtype::kFloat64},
                                                       {"float16", Dtype::kFloat16},
                                                       {"bfloat16", Dtype::kBFloat16}});
  const int width = options.positive("--width"), repeats = options.positive("--repeats");
  const std::unique_ptr<Backend> backend = open_backend(options);
  const Edges edges = options.text("--edges").empty()
                          ? random_edges(options.positive("--nodes"), options.positive("--degree"))
                          : read_edges(options.text("--edges"));
  const bool reorder = options.choice<bool>("--order", {{"given", false}, {"chosen", true}});
  const Setup setup{*backend, edges, reorder, dtype, width, options.positive("--threads")};
  Work work;
  with_dtype(dtype, [&](auto element) {
    using T = decltype(element);
    work = kernel == Kernel::kEdgeDot ? edge_dot_work<T>(setup)
           : kernel == Kernel::kTaps  ? taps_work<T>(setup)
                                      : product_work<T>(setup, kernel == Kernel::kChebyshev);
  });
  const double seconds = median_seconds(work, *backend, repeats);
  std::printf("%s, %d nodes, %zu entries, width %d, %s, %s: %.3f ms, %.1fM edges/s, %.1f GB/s\n",
              options.text("--kernel").c_str(), edges.nodes, edges.sources.size(), width,
              options.text("--dtype").c_str(), backend->name().c_str(), seconds * 1e3,
              edges.sources.size() / seconds / 1e6, work.bytes / seconds / 1e9);
}

}  // namespace
}  // namespace fastgcn::bench

int main(int count, char** words) {
  if (std::count(words, words + count, std::string("--help"))) {
    std::fputs(fastgcn::bench::kUsage, stdout);
    return 0;
  }
  try {
    fastgcn::bench::run({count, words});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fastgcn_bench: error: %s\n", error.what());
    return 1;
  }
}
