// The CUDA back end, as the engine sees it. A build without CUDA has these too, and they say so.
#pragma once

#include <stdexcept>
#include <string>

#include "kernels/backend.h"

namespace mdgpu::cuda {

// The text is a clause, to follow "because" or "but".
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Card {
  std::string name;
  int64_t memory_mib;
  int multiprocessors;
  double clock_ghz;
};

// At least 1. Neither this nor describe creates a context on a card.
int device_count();
Card describe(int device);

// Without graphs, kernels are launched one by one; the bits are the same.
std::unique_ptr<Backend> make_backend(int device, bool graphs);

}  // namespace mdgpu::cuda
