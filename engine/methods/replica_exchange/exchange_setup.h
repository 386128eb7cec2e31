// Whether the copies of an ensemble can exchange, and on which rungs they start.
#pragma once

#include "engine/job/job.h"
#include "engine/methods/replica_exchange/ladder.h"

namespace mdgpu {

// All copies call this together. It throws io::Error on those that do not fit the earlier ones; the others
// learn of that at their next meeting.
Ladder make_ladder(const Job& job, ReplicaCommunicator& ensemble, io::Warnings& warnings);

}  // namespace mdgpu
