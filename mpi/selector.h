// Runs a kernel that fills the lists of a Selection, once to count and once to store, and keeps the lists.
#pragma once

#include "kernels/backend.h"
#include "kernels/decomposition/halo.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

class Selector {
 public:
  explicit Selector(Backend& backend) : backend_(backend), cursors_(backend), chosen_(backend) {}

  // Returns the length of each list. Each list starts with `gap` unused entries, which its length includes.
  template <class Kernel>
  std::vector<int> choose(Kernel kernel, int lists, int gap = 0) {
    cursors_.upload(std::vector(lists, gap));
    kernel.selection = {cursors_.data(), nullptr};
    backend_.run(kernel);
    std::vector<int> lengths = cursors_.download(0, lists), starts = starts_of(lengths);
    if (starts.back() == 0) return lengths;
    chosen_.reserve(starts.back());
    for (int& start : starts) start += gap;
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
