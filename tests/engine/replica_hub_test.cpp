// The messages between replicas.
#include "engine/parallel/replica_hub.h"

#include "tests/catch.h"

namespace mdgpu {

TEST_CASE("A replica that has stopped on request tells the other processes before it waits for them") {
  struct Processes final : Communicator {
    bool poll_any(bool own) override { return told |= own; }
    bool told = false;
  } processes;
  std::atomic<bool> stop = true;
  ReplicaHub(processes, 1, stop, {}).all_gather(0, {ReplicaStatus::stopped});
  CHECK(processes.told);
}

}  // namespace mdgpu
