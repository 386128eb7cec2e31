// Sends arrays of records from one back end's memory to another's, by whichever link two ranks have.
#pragma once

#include "mpi/links.h"

namespace mdgpu::mpi {

struct Route {
  int rank, count;
};

// From counts by rank. Ranks with none are left out.
std::vector<Route> routes_of(const std::vector<int>& counts);
int total_of(const std::vector<Route>& routes);

// Each channel has a tag of its own. A relay takes two.
enum ChannelTag { kErrandTag = 1, kHaloTag = 2, kPmeTag = 4, kTransposeTag = 6 };

// A peer copies from the outbox in its own time. So before the outbox is filled again, something must have
// come back from each receiver that it sent after that copy: the reply of a relay, or a word from a host that
// has waited for its back end.
class Channel {
 public:
  Channel(const RankContext& context, int tag)
      : context_(context), tag_(tag), transfer_buffer_(context.backend.make_transfer_buffer()) {}

  // The routes' records lie one after the other in the boxes, which may move.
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

  // The three stages of an exchange. The first follows the work that fills the outbox, and never waits. The
  // second waits for that work, if any of it has to go through the host. After the third, work may read the
  // inbox.
  void start();
  void post();
  void finish();
  void exchange();
  // MPI moves long messages only while it is being called.
  void nudge() { MpiCommunicator::test(requests_); }

  void disconnect() { transfer_buffer_->disconnect(); }

 private:
  // What a peer is told in place of the data.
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

// Records go there, and one for each comes back.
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
