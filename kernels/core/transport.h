// What a back end offers for work with other ranks: buffers for messages, and a stopwatch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mdgpu {

class Stopwatch {
 public:
  static constexpr int kNoLap = -1;  // an activity for which no lap is taken

  virtual ~Stopwatch() = default;
  // Charges the activity with the time since the last lap, measured in the back end's queue of work. Where
  // work overlaps, a lap is charged only the time by which it ends later than all earlier laps.
  virtual void lap(int activity) = 0;
  // Waits, and returns each activity's seconds so far.
  virtual std::vector<double> read() = 0;
};

// The activities to charge with the time before a wait, and with the wait itself.
struct Laps {
  int before, waiting;
};

// On a GPU, messages pass beside the kernel for the pairs of owned atoms, and a wait that ends before that
// kernel costs nothing. That kernel records when its first and last blocks start, in ns. The stopwatch takes
// no lap until the last has started.
struct PairTimes {
  uint64_t first, last;  // `last` is reset to 0 when the halo arrives
};

struct PairLaps {
  const PairTimes* times;  // in the back end's memory, or null
  int before, during;      // the activities to charge
};

namespace cuda {
struct Links;
}

// Where a kernel stores its messages. On a GPU the kernel writes pushed messages (see Way) straight to their
// receivers, and takes the laps. With `awaits`, it also waits for the messages that are pushed to this rank.
struct Outbox {
  std::byte* start;
  const cuda::Links* links;  // in the GPU's memory
  Laps laps;
  bool awaits;
};

// How a message travels. A GPU can push it: straight into another GPU's memory, or into host memory that
// both GPUs have mapped. Otherwise the host sends it by MPI.
enum class Way : char { peer, shared_memory, mpi };

// What the GPUs of one host need in order to push messages to each other. They are numbered as their ranks
// are among the ranks of that host.
struct HostGpus {
  int own, count;
  Stopwatch* stopwatch;
  double patience;  // s; the longest wait for a message
  // In the back end's memory. A wait that gives up sets this to 1 + the number of the silent GPU, and all
  // later waits then return at once.
  uint64_t* silent;
};

// An outbox and an inbox in the back end's memory. A call makes the host wait only if it says so.
class TransferBuffer {
 public:
  struct Boxes {
    std::byte *out, *in;
  };
  // The handle by which another process of the same host maps the inbox.
  using Address = std::array<char, 64>;
  // A message that is pushed. For one that is sent, `to` and `to_offset` say where it goes.
  struct Push {
    int neighbour;
    Way way;
    size_t offset, bytes;
    Address to;
    size_t to_offset;
  };
  static constexpr size_t kReductionBytes = 64 << 10;

  virtual ~TransferBuffer() = default;

  // A box that grows gets a new address and loses its contents. Boxes are aligned to 64 bytes.
  virtual void reserve(size_t out_bytes, size_t in_bytes) = 0;
  virtual Boxes boxes() = 0;

  // The host's copies of the boxes, which on the CPU are the boxes themselves. To stage out is to copy from
  // the outbox to the host, and to stage in is to copy from the host to the inbox.
  virtual Boxes host_boxes() = 0;
  virtual void stage_out(size_t /*offset*/, size_t /*bytes*/) {}
  virtual void wait_until_staged() {}
  virtual void stage_in(size_t /*offset*/, size_t /*bytes*/) {}

  // Only GPUs have the remaining functions. The first two throw cuda::Failure if that way is not available.
  virtual Address publish(Way /*way*/) { return {}; }
  virtual void map(Way /*way*/, const Address& /*inbox*/) {}
  // Sets the messages of later calls, recorded ones too. Sizes and offsets are multiples of 4 bytes,
  // or of 8 if a kernel stores words of that size.
  virtual void connect(std::span<const Push> /*sends*/, std::span<const Push> /*receives*/) {}
  virtual const cuda::Links* links() const { return nullptr; }
  // The next four queue kernels. `push` is for an outbox that is already full. `await` waits for the pushed
  // messages, and `copy_in` then fetches those that have come through shared memory.
  virtual void push(const Outbox& /*outbox*/) {}
  virtual void await(Laps /*laps*/) {}
  virtual void copy_in() {}
  // Replaces words in the back end's memory with their sums or maxima over all the neighbours. The buffer
  // must serve nothing else, and have a message of kReductionBytes to and from each neighbour. The kernel
  // also awaits the messages of `beside`, unless that is null.
  virtual void all_reduce(std::span<uint64_t> /*sums*/, std::span<uint64_t> /*maxima*/,
                          const TransferBuffer* /*beside*/, Laps /*laps*/) {}
  // Waits, and unmaps the others' inboxes. Every rank must do so before any TransferBuffer is destroyed.
  virtual void disconnect() {}
};

}  // namespace mdgpu
