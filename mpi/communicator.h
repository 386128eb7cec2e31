// The ranks of a job, and the ways in which they talk. No wait is endless, and any rank can end them all.
#pragma once

#include <mpi.h>

#include <numeric>
#include <optional>

#include "engine/parallel/communicator.h"
#include "kernels/core/step_state.h"

namespace mdgpu::mpi {

using Requests = std::vector<MPI_Request>;

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator();
  // Those of `whole` that name the same part; all must call this. A failure ends only that part: each of its
  // ranks then calls `leave`, which must not return, and one of them with the message.
  using Leave = std::function<void(const std::string&)>;
  MpiCommunicator(const MpiCommunicator& whole, int part, Leave leave);
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override;

  // The leader of a whole job throws std::runtime_error if another rank has failed or stays silent.
  void wait(std::span<MPI_Request> requests);
  // For Backend::keep_watch. It never throws, since to unwind would be to wait for the GPU again.
  void watch_gpu(double waited);
  // Lets MPI move messages on, and tells whether they have all arrived.
  static bool test(std::span<MPI_Request> requests);
  [[noreturn]] void fail(const std::string& message);

  bool spread(bool own) override;
  void send_and_receive(std::span<const Parcel> out, std::span<const Parcel> in) override;

  // These add to the requests. Both ends must give the same size.
  void send(const void* data, size_t bytes, int to, int tag, Requests& requests) const;
  void receive(void* data, size_t bytes, int from, int tag, Requests& requests) const;

  // Every rank must call each of the rest.
  void all_reduce_sum(std::span<uint64_t> words) override { reduce(words, MPI_SUM); }
  void all_reduce_max(std::span<uint64_t> words) override { reduce(words, MPI_MAX); }
  std::string broadcast(const std::function<std::string()>& make) override;
  // Takes a number for each rank, and returns the number that each had for this one.
  std::vector<int> all_to_all(const std::vector<int>& counts);

  template <class T>
  std::vector<T> all_gather(const T& own) {
    std::vector<T> all(size_);
    await(MPI_Iallgather, &own, int{sizeof(T)}, MPI_BYTE, all.data(), int{sizeof(T)}, MPI_BYTE, ranks_);
    return all;
  }

  // All ranks' values, one rank after the other.
  enum class To { leader, all };
  template <class T>
  std::vector<T> gather(const std::vector<T>& own, To to) {
    static_assert(sizeof(T) * kMostAtoms <= INT32_MAX, "MPI counts the bytes with an int");
    const std::vector<int> bytes = all_gather(static_cast<int>(own.size() * sizeof(T)));
    std::vector<T> all(to == To::all || leads() ? std::reduce(bytes.begin(), bytes.end()) / sizeof(T) : 0);
    gather(own.data(), bytes, all.data(), to);
    return all;
  }

  std::vector<std::string> all_gather_texts(const std::string& own) override { return texts(own, ranks_); }
  std::vector<std::string> all_gather_on_host(const std::string& own) override { return texts(own, host_); }

 private:
  template <class Function, class... Arguments>
  void await(Function start, Arguments... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    start(arguments..., &request);
    wait({&request, 1});
  }

  void find_places();
  void reduce(std::span<uint64_t> words, MPI_Op operation);
  void gather(const void* own, const std::vector<int>& bytes, void* all, To to);
  std::vector<std::string> texts(const std::string& own, MPI_Comm among);

  // Returns what has gone wrong, if anything.
  std::optional<std::string> keep_watch(double waited, bool for_gpu) const;
  void answer_calls(bool for_gpu) const;
  void give_way_to_reports() const;
  std::string call_the_roll(bool for_gpu) const;

  MPI_Comm ranks_ = MPI_COMM_WORLD, host_ = MPI_COMM_NULL, alarms_ = MPI_COMM_NULL;
  Leave leave_;
  int has_spread_ = 0, heard_ = 0;
  bool has_unwound_ = false;  // from a wait, whose requests are still active
};

// Of pieces that are laid end to end, with their whole length last.
std::vector<int> starts_of(const std::vector<int>& sizes);

// As in `rank 3` or `ranks 0-2, 5`.
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace mdgpu::mpi
