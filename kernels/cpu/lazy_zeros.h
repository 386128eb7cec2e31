// A zeroed array whose pages, unlike a vector's, take no memory until they are used.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>

namespace mdgpu::cpu {

struct Unmap {
  size_t bytes;
  void operator()(void* memory) const { munmap(memory, bytes); }
};

template <class T>
using LazyZeros = std::unique_ptr<T[], Unmap>;

template <class T>
LazyZeros<T> lazy_zeros(size_t count) {
  const size_t bytes = count * sizeof(T) + 1;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<T*>(memory), Unmap{bytes}};
}

}  // namespace mdgpu::cpu
