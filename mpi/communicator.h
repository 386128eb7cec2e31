// The Communicator of an MPI job: messages between two ranks, and collective operations. Every wait has a
// timeout, and a failure on any rank ends all of them.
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
  // Splits `whole` into groups of the ranks that give the same `part`; all its ranks must call this. A
  // failure ends only the ranks of that part. Each of them then calls `leave`, which must not return, and one
  // of them passes the error message.
  using Leave = std::function<void(const std::string&)>;
  MpiCommunicator(const MpiCommunicator& whole, int part, Leave leave);
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override;

  // If another rank has failed or stays silent, rank 0 of a whole job throws std::runtime_error. Any other
  // rank, and every rank of a part, calls fail() instead.
  void wait(std::span<MPI_Request> requests);
  // Backend::set_wait_callback calls this while the host waits for its GPU. It never throws, since unwinding
  // the stack would wait for the GPU again.
  void watch_gpu(double waited);
  // Lets MPI make progress, and returns whether all the requests are complete.
  static bool test(std::span<MPI_Request> requests);
  [[noreturn]] void fail(const std::string& message);
  // Ends the job because this rank's GPU has waited in vain for a message from the suspect's.
  [[noreturn]] void give_up_on(int suspect) { fail(call_the_roll(true, suspect)); }

  bool poll_any(bool own) override;
  void send_and_receive(std::span<const Transfer> out, std::span<const Transfer> in) override;

  // These start a transfer and append it to `requests`. Sender and receiver must give the same size.
  void send(const void* data, size_t bytes, int to, int tag, Requests& requests) const;
  void receive(void* data, size_t bytes, int from, int tag, Requests& requests) const;

  // The remaining calls are collective: every rank must make them.
  void all_reduce_sum(std::span<uint64_t> words) override { reduce(words, MPI_SUM); }
  void all_reduce_max(std::span<uint64_t> words) override { reduce(words, MPI_MAX); }
  void start_all_reduce(std::span<uint64_t> words, MPI_Op operation, Requests& requests) const;
  std::string broadcast(const std::function<std::string()>& make) override;

  // Sends values[r] to rank r, and returns what each rank sent to this rank.
  template <class T>
  std::vector<T> all_to_all(const std::vector<T>& values) {
    std::vector<T> theirs(size_);
    await(MPI_Ialltoall, values.data(), int{sizeof(T)}, MPI_BYTE, theirs.data(), int{sizeof(T)}, MPI_BYTE,
          ranks_);
    return theirs;
  }

  template <class T>
  std::vector<T> all_gather(const T& own) {
    std::vector<T> all(size_);
    await(MPI_Iallgather, &own, int{sizeof(T)}, MPI_BYTE, all.data(), int{sizeof(T)}, MPI_BYTE, ranks_);
    return all;
  }

  // gather() concatenates the values of all ranks in order of rank, either on rank 0 alone or on every rank.
  enum class To { root, all };
  template <class T>
  std::vector<T> gather(const std::vector<T>& own, To to) {
    return gather(own, all_gather(static_cast<int>(own.size())), to);
  }
  // The same, where every rank knows how many values each has.
  template <class T>
  std::vector<T> gather(const std::vector<T>& own, std::vector<int> counts, To to) {
    static_assert(sizeof(T) * kMostAtoms <= INT32_MAX, "MPI counts the bytes with an int");
    std::vector<int> bytes = std::move(counts);
    for (int& count : bytes) count *= sizeof(T);
    std::vector<T> all(to == To::all || is_root() ? std::reduce(bytes.begin(), bytes.end()) / sizeof(T) : 0);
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

  void find_ranks();
  void reduce(std::span<uint64_t> words, MPI_Op operation);
  void gather(const void* own, const std::vector<int>& bytes, void* all, To to);
  std::vector<std::string> texts(const std::string& own, MPI_Comm among);

  // Checks for alarms and the timeout after a wait of `waited` seconds. Returns the error message, if any.
  std::optional<std::string> check_for_trouble(double waited, bool for_gpu) const;
  // `for_gpu` says that this rank is waiting for its GPU, rather than for MPI.
  void answer_calls(bool for_gpu) const;
  void give_way_to_reports() const;
  // Asks all ranks to answer, and returns an error message that names the likely cause of a timeout.
  std::string call_the_roll(bool for_gpu, std::optional<int> suspect = {}) const;

  // `host_` has the ranks of this host. `alarms_` duplicates `ranks_`, and carries the messages of failures,
  // roll calls and poll_any().
  MPI_Comm ranks_ = MPI_COMM_WORLD, host_ = MPI_COMM_NULL, alarms_ = MPI_COMM_NULL;
  Leave leave_;
  // Whether poll_any() has told the other ranks, and how many have told this rank.
  int has_told_ = 0, heard_ = 0;
  bool has_unwound_ = false;  // An exception has left wait(), so its requests are still active.
};

// Returns the offset of each piece when the pieces are laid end to end, followed by their total length.
std::vector<int> starts_of(const std::vector<int>& sizes);

// Formats a sorted list, as in `rank 3` or `ranks 0-2, 5`.
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace mdgpu::mpi
