// How the ranks of one domain decomposition communicate. GPUs of one host push their messages from kernels,
// which can be recorded in a CUDA graph. All other messages go by MPI, and make the host wait.
#pragma once

#include "mpi/links.h"

namespace mdgpu::mpi {

// Thrown on all ranks when pushed messages fail during their trial.
struct TrialFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A rank, and the number of records that are sent to it or received from it.
struct Route {
  int rank, count;
};

// Makes the routes from a count for each rank, leaving out ranks whose count is 0.
std::vector<Route> routes_of(const std::vector<int>& counts);
int total_of(const std::vector<Route>& routes);

// Each channel has an MPI tag of its own. A relay takes two consecutive tags.
enum ChannelTag {
  kSumTag = 1,
  kMigrationTag,
  kArrivalTag,
  kHaloTag,
  kGridTag = kHaloTag + 2,
  kTransposeTag = kGridTag + 2
};

inline constexpr int kNoLap = Stopwatch::kNoLap;

// What all the channels of a domain share.
class Transport {
 public:
  explicit Transport(RankContext context, const PairTimes* pair_times = nullptr);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport() { backend().allow_copy_batches(false); }

  const RankContext& context() const { return context_; }
  MpiCommunicator& world() const { return context_.world; }
  Backend& backend() const { return context_.backend; }
  // Whether every message of every rank is pushed, so that a step never waits for a host.
  bool is_queued() const { return is_queued_; }
  // Whether, in addition, each GPU stores straight into the memory of every other.
  bool joins_peers() const { return joins_peers_; }

  // In s. A GPU gives up a little before its host would, since only the GPU knows which message is missing.
  double patience() const { return context_.trial_patience.value_or(0.9 * world().timeout); }
  std::unique_ptr<TransferBuffer> make_buffer(double patience) const;
  void lap(int activity) { stopwatch_->lap(activity); }
  // Waits for the back end, and returns the seconds of each Activity so far. If a pushed message has not come
  // in time, it ends the job, or in a trial throws TrialFailure.
  std::vector<double> wait();
  // The sends and all-reduces that have been started, and that nothing waits for until finish_pending().
  Requests& pending() { return pending_; }
  void finish_pending();
  // Lets transfers progress, since MPI moves long messages only while it is being called.
  void make_progress() { MpiCommunicator::test(pending_); }
  // In a trial, a failure of CUDA here is kept, and the wait after the next steps throws it on all ranks.
  // From then on this skips its work. Returns whether the work was done.
  bool attempt(const Work& work);
  // In a trial, throws TrialFailure unless all ranks have the same word. Ranks that acted on different
  // results of an all-reduce would wait for each other in different places.
  void check_agreement(uint64_t word) const;
  // Takes the steps, or only queues them if all messages are pushed.
  void take_steps(int key, int64_t times, const Work& step);

 private:
  RankContext context_;
  bool is_queued_, joins_peers_, has_stepped_ = false;
  std::unique_ptr<Stopwatch> stopwatch_;
  Buffer<uint64_t> silent_{backend(), 1};
  std::string failure_;
  Requests pending_;
};

// Exchanges arrays of fixed-size records in one direction, from each rank's outbox to the inboxes of others.
//
// A pushed message overwrites the one before it. So the sender must first hear from the receiver, after that
// has read the inbox: through a message, an all-reduce or a new plan.
class Channel {
 public:
  // A kernel must never read indices that have not arrived. So a trial sends those by MPI, and otherwise a
  // GPU waits for them longer than its host does, which then ends the job.
  enum Contents { kValues, kIndices };

  Channel(Transport& transport, int tag, Contents contents = kValues);

  // The records lie in the outbox and the inbox in the order of their routes. This call may move both boxes.
  // The host must have waited for the back end since the last exchange.
  // Other channels may be planned in `meanwhile`, so that their hosts wait for each other only once.
  void plan(const std::vector<Route>& sends, const std::vector<Route>& receives, size_t record_bytes,
            const Work& meanwhile = {});
  // Instead, for peers: the senders' kernels place their words anywhere in an inbox of this many bytes.
  void plan_in_place(const std::vector<int>& receivers, const std::vector<int>& senders, size_t inbox_bytes);
  template <class T>
  T* outbox() const {
    return reinterpret_cast<T*>(buffer_->boxes().out);
  }
  template <class T>
  T* inbox() const {
    return reinterpret_cast<T*>(buffer_->boxes().in);
  }

  // Queues the kernel that fills the outbox. Without one, the outbox must be full already.
  using Fill = std::function<void(const Outbox&)>;
  // start() never waits. Work that is queued after finish() may read the inbox. The laps name the activities
  // to charge with the time until then. On a CPU, finish() does not wait for this rank's messages to be
  // taken, so an all-reduce must follow before the next start(). exchange() does all of it, and saves a GPU a
  // kernel.
  void start(int before, const Fill& fill = {}) { send({before, kNoLap}, false, fill); }
  // `has_awaited` says that a kernel has already waited for the pushed messages.
  void finish(Laps laps, bool has_awaited = false);
  void exchange(Laps laps, const Fill& fill = {}) {
    send(laps, !needs_host_, fill);
    finish(laps, !needs_host_);
    if (!transport_.backend().is_gpu()) transport_.finish_pending();
  }
  // As Transport::make_progress, for the messages that this rank awaits.
  void make_progress() { MpiCommunicator::test(requests_); }

  TransferBuffer& buffer() { return *buffer_; }

 private:
  struct Part {
    int rank;
    size_t offset, bytes;
  };

  size_t lay_out(const std::vector<Route>& routes, size_t record_bytes, std::vector<Part>& by_mpi,
                 std::vector<TransferBuffer::Push>& pushes) const;
  void connect(std::span<TransferBuffer::Push> sends, std::span<TransferBuffer::Push> receives,
               const Work& meanwhile);
  void stage(const std::vector<Part>& parts, void (TransferBuffer::*copy)(size_t, size_t));
  void send(Laps laps, bool awaits, const Fill& fill);
  void post();

  Transport& transport_;
  MpiCommunicator& world_ = transport_.world();
  int tag_;
  bool pushes_, copies_, needs_host_;
  std::unique_ptr<TransferBuffer> buffer_;
  std::vector<Part> sends_, receives_;  // those that go by MPI
  Requests requests_;
};

// A pair of channels for a round trip: records go out, and one reply comes back for each record.
struct Relay {
  Channel there, back;

  Relay(Transport& transport, ChannelTag tag) : there(transport, tag), back(transport, tag + 1) {}

  void plan(const std::vector<Route>& outward, const std::vector<Route>& inward, size_t there_bytes,
            size_t back_bytes) {
    there.plan(outward, inward, there_bytes, [&] { back.plan(inward, outward, back_bytes); });
  }

  void disconnect() {
    there.buffer().disconnect();
    back.buffer().disconnect();
  }
};

// Replaces words in the back end's memory with their sums or maxima over all ranks.
class AllReduce {
 public:
  explicit AllReduce(Transport& transport);
  // A CPU computes pairs between these two calls, which must leave the words alone. `before` is the activity
  // to charge with the time until each. If given, `beside` has started an exchange, which `finish` ends too,
  // so that one wait serves both.
  void start(std::span<uint64_t> sums, std::span<uint64_t> maxima, int before, Channel* beside = nullptr);
  void finish(int before);
  void operator()(std::span<uint64_t> sums, std::span<uint64_t> maxima = {}) {
    start(sums, maxima, kUpdate);
    finish(kNoLap);
  }
  void disconnect() { channel_.buffer().disconnect(); }

 private:
  Transport& transport_;
  Channel channel_{transport_, kSumTag};
  Channel* beside_ = nullptr;
  std::span<uint64_t> sums_, maxima_;
  std::vector<uint64_t> added_, largest_;  // their copies on the host
};

}  // namespace mdgpu::mpi
