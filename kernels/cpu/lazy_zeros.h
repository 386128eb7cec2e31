// A zeroed array whose pages, unlike a vector's, take no memory until they are used.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace mdgpu::cpu {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

template <class T>
using LazyZeros = std::unique_ptr<T[], Free>;

template <class T>
LazyZeros<T> lazy_zeros(size_t count) {
  LazyZeros<T> array(static_cast<T*>(std::calloc(count, sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

}  // namespace mdgpu::cpu
