// Sends arrays of fixed-size records from the back-end memory of one rank to that of others. Data goes
// straight from GPU to GPU where the two are peers, and otherwise by MPI.
#pragma once

#include "mpi/links.h"

namespace mdgpu::mpi {

// A rank, and the number of records that are sent to it or received from it.
struct Route {
  int rank, count;
};

// Makes the routes from a count for each rank, leaving out ranks whose count is 0.
std::vector<Route> routes_of(const std::vector<int>& counts);
int total_of(const std::vector<Route>& routes);

// Each channel has an MPI tag of its own. A relay takes two consecutive tags.
enum ChannelTag { kRebuildTag = 1, kHaloTag = 2, kPmeTag = 4, kTransposeTag = 6 };

// Exchanges records in one direction, from each rank's outbox to the inboxes of others.
//
// A peer GPU copies from the outbox asynchronously. So the outbox may be refilled only after each receiver
// has sent something back that follows its copy: either the reply of a relay, or a message that its host sent
// after waiting for its back end.
class Channel {
 public:
  Channel(const RankContext& context, int tag)
      : context_(context), tag_(tag), transfer_buffer_(context.backend.make_transfer_buffer()) {}

  // The records lie in the outbox and the inbox in the order of their routes. This call may move both boxes.
  void plan(const std::vector<Route>& sends, const std::vector<Route>& receives, size_t record_bytes);
  TransferBuffer::Boxes boxes() const { return transfer_buffer_->boxes(); }
  template <class T>
  T* outbox() const {
    return reinterpret_cast<T*>(boxes().out);
  }
  template <class T>
  T* inbox() const {
    return reinterpret_cast<T*>(boxes().in);
  }

  // An exchange has three stages. Call start() after queuing the work that fills the outbox; it never waits.
  // post() waits for that work if any of the data has to go through the host. Work that is queued after
  // finish() may read the inbox.
  void start();
  void post();
  void finish();
  void exchange() {
    start();
    finish();
  }
  // Lets transfers progress, since MPI moves long messages only while it is being called.
  void nudge() { MpiCommunicator::test(requests_); }

  void disconnect() { transfer_buffer_->disconnect(); }

 private:
  // A peer is sent this in place of the data. It says where to copy the data from.
  struct Notice {
    TransferBuffer::Address address;
    size_t offset;
  };

  enum class Way { self, peer, mpi };

  struct Part {
    int rank;
    Way way;
    size_t offset, bytes;
    Notice notice;
  };

  size_t lay_out(const std::vector<Route>& routes, size_t record_bytes, std::vector<Part>& parts) const;
  void stage(const std::vector<Part>& parts, void (TransferBuffer::*copy)(size_t, size_t));

  const RankContext& context_;
  int tag_;
  std::unique_ptr<TransferBuffer> transfer_buffer_;
  std::vector<Part> sends_, receives_;
  Requests requests_;
  bool posted_ = false;
};

// A pair of channels for a round trip: records go out, and one reply comes back for each record.
struct Relay {
  Channel there, back;

  Relay(const RankContext& context, ChannelTag tag) : there(context, tag), back(context, tag + 1) {}

  void plan(const std::vector<Route>& outward, const std::vector<Route>& inward, size_t there_bytes,
            size_t back_bytes) {
    there.plan(outward, inward, there_bytes);
    back.plan(inward, outward, back_bytes);
  }

  void disconnect() {
    there.disconnect();
    back.disconnect();
  }
};

}  // namespace mdgpu::mpi
