// What a back end offers for work with other processes: memory to exchange, and a clock to balance them by.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace mdgpu {

// An outbox and an inbox in the back end's memory. Nothing here makes the host wait, unless it says so.
class TransferBuffer {
 public:
  struct Boxes {
    std::byte *out, *in;
  };
  // By which a process on the same host can copy straight from the outbox.
  struct Address {
    std::array<char, 64> memory, event;
  };

  virtual ~TransferBuffer() = default;

  // A box that grows moves, and loses its contents. Boxes are aligned to 64 bytes.
  virtual void reserve(size_t out_bytes, size_t in_bytes) = 0;
  virtual Boxes boxes() = 0;

  // The host's copies of the boxes, which on the CPU are the boxes themselves.
  virtual Boxes host_boxes() = 0;
  virtual void stage_out(size_t /*offset*/, size_t /*bytes*/) {}
  virtual void wait_until_staged() {}
  virtual void stage_in(size_t /*offset*/, size_t /*bytes*/) {}

  // Only GPUs have these. A fetch gets the outbox as the work before the latest publish left it.
  virtual Address publish() { return {}; }
  virtual void fetch(const Address& /*from*/, size_t /*from_offset*/, size_t /*to_offset*/,
                     size_t /*bytes*/) {}
  // Waits, and lets go of others' outboxes. All must have done so before any mailbox is destroyed.
  virtual void disconnect() {}
};

// The all-to-all exchange among the ranks that share a PME grid. The two directions must alternate.
class Transposer {
 public:
  struct Boxes {
    TransferBuffer::Boxes to_rows, to_planes;
  };

  virtual ~Transposer() = default;

  // Bytes for each slab, on the way to rows. They lie one after the other, and go back the same way.
  virtual Boxes prepare(std::span<const size_t> sent, std::span<const size_t> received) = 0;
  virtual void to_rows() = 0;
  virtual void to_planes() = 0;
};

class Stopwatch {
 public:
  virtual ~Stopwatch() = default;
  // Books the time since the last lap, as the back end's work sees it. Where work runs side by side, a lap
  // gets only the time by which it ends later than all before it.
  virtual void lap(int activity) = 0;
  // Waits, and returns each account's seconds so far.
  virtual std::vector<double> read() = 0;
};

}  // namespace mdgpu
