// The collective operations among the replicas of an ensemble, as seen by one member (thread) of a
// ReplicaHub.
#pragma once

#include "engine/devices/device.h"
#include "engine/parallel/replica_hub.h"

namespace mdgpu {

// Every member must make the same calls until it leaves the ensemble. Once a replica has failed, replicas
// that run in lockstep throw std::runtime_error, while independent replicas go on without it.
class ReplicaCommunicator {
 public:
  ReplicaCommunicator(ReplicaHub& hub, int member, bool in_lockstep)
      : hub_(hub), member_(member), in_lockstep_(in_lockstep) {}

  // The all-gathers return one value for each replica, which is that of the replica's rank 0.
  std::vector<std::string> all_gather_texts(std::string own);
  template <class T>
  std::vector<T> all_gather(const T& own) {
    return mapped(all_gather_texts(as_text(own)), [](std::string_view text) { return take_from<T>(text); });
  }
  void all_reduce_sum(std::span<uint64_t> words);
  void barrier() { exchange({}); }
  // Swaps payloads between rank 0 of this replica and rank 0 of the partner. Other ranks send and receive
  // nothing, as does a replica that is its own partner.
  std::string swap_with(int partner, std::string payload);

  // Passes a request to stop among independent replicas. This never waits, so members may call it at any
  // time.
  void share_stop() { hub_.share_stop(member_); }

  // Calls `open` with the members on this host, which choose their devices together.
  Device open_device(const std::function<Device(const HostRanks&)>& open);

 protected:
  ReplicaHub& hub_;
  int member_;
  bool abandoned_ = false;

 private:
  Messages exchange(Message message);
  void give_up_if_failed(const Message& message, int member);

  bool in_lockstep_;
};

}  // namespace mdgpu
