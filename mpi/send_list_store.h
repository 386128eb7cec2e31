// Runs a kernel that lists what is to be sent to each rank, and keeps the lists.
#pragma once

#include "kernels/backend.h"
#include "kernels/decomposition/halo.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

class SendListStore {
 public:
  SendListStore(Backend& backend, int lists) : backend_(backend), lists_(lists), lengths_(lists + 1) {}

  // The back end must be waited for between these two calls. `finish` returns the length of each list. If the
  // lists did not fit, it enlarges them and runs the kernel again.
  template <class Kernel>
  void start(Kernel kernel) {
    run_ = [this, kernel]() mutable {
      counters_.clear();
      kernel.send_lists = {counters_.data(), lists_, entries_.data(), static_cast<int>(entries_.size())};
      backend_.run(kernel);
      backend_.queue_download(lengths_.data(), counters_.data(), std::span(lengths_).size_bytes());
    };
    on_host_.resize(std::min(entries_.size(), 2 * last_read_));  // A guess saves a wait in read().
    run_();
    backend_.queue_download(on_host_.data(), entries_.data(), std::span(on_host_).size_bytes());
  }

  std::vector<int> finish() {
    if (count() > std::ssize(entries_)) {
      entries_.make_room(count());
      run_();
      backend_.wait();
    }
    std::vector<int> lengths(lengths_.begin(), lengths_.end() - 1);
    starts_.upload(starts_of(lengths));
    return lengths;
  }

  // The finished lists, for a kernel and for the host.
  SendLists lists() const { return {count(), entries_.data(), starts_.data()}; }

  std::vector<std::vector<int>> read() {
    if (count() > std::ssize(on_host_)) on_host_ = entries_.download(0, count());
    last_read_ = std::max<size_t>(count(), kSpareItems);
    std::vector<std::vector<int>> lists(lists_);
    for (const SendListWriter::Entry& entry : std::span(on_host_).first(count()))
      lists[entry.list].push_back(entry.value);
    return lists;
  }

 private:
  int count() const { return lengths_.back(); }

  Backend& backend_;
  int lists_;
  Work run_;
  Buffer<int> counters_{backend_, static_cast<size_t>(lists_) + 1}, starts_{backend_, counters_.size()};
  Buffer<SendListWriter::Entry> entries_{backend_, kSpareItems};
  std::vector<int> lengths_;
  std::vector<SendListWriter::Entry> on_host_;
  size_t last_read_ = 0;
};

}  // namespace mdgpu::mpi
