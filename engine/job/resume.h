// Finds what a run goes on from, and makes sure that it belongs to the job. Where it does not, --resume
// refuses, while -O and -A start afresh.
#pragma once

#include "engine/job/job.h"

namespace mdgpu {

// Whether the job's restart or checkpoint takes the place of this input.
bool is_replaced(const std::string& input, const Job& job, Communicator& communicator);

// A restart with a checkpoint, unless there is nothing to resume. The job needs only its mdin and topology.
// Under --resume, throws io::Error where starting afresh would destroy a run. All copies call this together.
std::optional<io::Restart> find_checkpoint(Job& job, Communicator& communicator);

// Whether the job goes on from what was found, now that it has its fingerprint. Under --resume, throws
// io::Error, listing all that has changed. All copies call this together.
bool confirm_checkpoint(const std::optional<io::Restart>& found, Job& job, Communicator& communicator);

// Whether the outputs are those of a run that was killed before its first step. For the leader.
bool is_abandoned(const Job& job);

// Makes the checkpoint the job's start.
void resume_from(io::Restart found, Job& job);

// Drops what the outputs gained after the checkpoint. For the leader.
void trim_outputs(const Job& job);

// So that the same command starts afresh, and with ig = -1 takes another path. For the leader.
void mark_blown_up(const Job& job);

// As in `the same command goes on from there`.
std::string_view how_to_go_on(const Job& job);

}  // namespace mdgpu
