// Memory and kernels on one device.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "arguments.h"

namespace fastgcn::bench {

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // Rows longer than this are cut into pieces, as the library cuts them.
  virtual int32_t hub_cut(int64_t entries) const = 0;

  // The memory lives as long as the backend.
  virtual void* allocate(size_t bytes) = 0;
  // Either side may be host memory. Waits for earlier kernels.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;

  virtual void product(const Product& product) = 0;
  virtual void edge_dot(const EdgeDot& dot) = 0;
  virtual void wait() = 0;

  template <class T>
  T* upload(const std::vector<T>& values) {
    void* memory = allocate(values.size() * sizeof(T));
    copy(memory, values.data(), values.size() * sizeof(T));
    return static_cast<T*>(memory);
  }

  template <class T>
  std::vector<T> download(const void* memory, size_t count) {
    std::vector<T> values(count);
    copy(values.data(), memory, count * sizeof(T));
    return values;
  }
};

std::unique_ptr<Backend> cpu_backend(int threads);
std::unique_ptr<Backend> cuda_backend();

}  // namespace fastgcn::bench
