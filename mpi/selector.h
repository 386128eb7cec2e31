// Runs a kernel that fills the lists of a Selection, once to count and once to store, and keeps the lists.
#pragma once

#include "kernels/backend.h"
#include "kernels/decomposition/halo.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

class Selector {
 public:
  explicit Selector(Backend& backend) : backend_(backend), cursors_(backend), chosen_(backend, kSpareItems) {}

  // Waits once. Returns the length of each list, and then the kernel's tallies.
  template <class Kernel>
  std::vector<int> choose(Kernel kernel, int lists, int tallies = 0) {
    cursors_.upload(std::vector(lists + tallies, 0));
    kernel.selection = {cursors_.data(), nullptr};
    backend_.run(kernel);
    std::vector<int> lengths = cursors_.download(0, lists + tallies), starts = starts_of(lengths);
    if (starts[lists] == 0) return lengths;
    chosen_.reserve(starts[lists]);
    cursors_.upload(starts);
    kernel.selection = {cursors_.data(), chosen_.data()};
    backend_.run(kernel);
    return lengths;
  }

  const Buffer<int>& chosen() const { return chosen_; }

 private:
  Backend& backend_;
  Buffer<int> cursors_, chosen_;
};

}  // namespace mdgpu::mpi
