// What a back end offers for work with other ranks: buffers for messages, and a stopwatch for load balancing.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace mdgpu {

// An outbox and an inbox in the back end's memory. A call makes the host wait only if it says so.
class TransferBuffer {
 public:
  struct Boxes {
    std::byte *out, *in;
  };
  // The handles by which another process on the same host can copy straight from the outbox.
  struct Address {
    std::array<char, 64> memory, event;
  };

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

  // Only GPUs have these. A fetch reads a peer's outbox as it was after the work that the peer had queued
  // before its latest publish.
  virtual Address publish() { return {}; }
  virtual void fetch(const Address& /*from*/, size_t /*from_offset*/, size_t /*to_offset*/,
                     size_t /*bytes*/) {}
  // Waits, and unmaps the peers' outboxes. Every rank must do so before any TransferBuffer is destroyed.
  virtual void disconnect() {}
};

// The all-to-all exchange among the ranks that share a PME grid, between slabs of planes (one x) and slabs of
// rows (one y). The two directions must alternate.
class Transposer {
 public:
  struct Boxes {
    TransferBuffer::Boxes to_rows, to_planes;
  };

  virtual ~Transposer() = default;

  // Takes the bytes sent to and received from each slab on the way to rows. The messages lie one after
  // another in the boxes, and the return to planes uses the same layout.
  virtual Boxes prepare(std::span<const size_t> sent, std::span<const size_t> received) = 0;
  virtual void to_rows() = 0;
  virtual void to_planes() = 0;
};

class Stopwatch {
 public:
  virtual ~Stopwatch() = default;
  // Charges the activity with the time since the last lap, measured in the back end's queue of work. Where
  // work overlaps, a lap is charged only the time by which it ends later than all earlier laps.
  virtual void lap(int activity) = 0;
  // Waits, and returns each activity's seconds so far.
  virtual std::vector<double> read() = 0;
};

}  // namespace mdgpu
