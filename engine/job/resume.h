// Finds the checkpoint that a run resumes from, and makes sure that it belongs to the job. If it does not,
// --resume refuses to run, while -O and -A start afresh.
#pragma once

#include "engine/job/job.h"

namespace mdgpu {

// Whether the job's restart or checkpoint overwrites this input file.
bool is_replaced(const std::string& input, const Job& job, Communicator& communicator);

// Returns a restart that holds a checkpoint, unless there is nothing to resume. The job needs only its mdin
// and topology so far. Under --resume, throws io::Error if starting afresh would destroy a run. All replicas
// must call this together.
std::optional<io::Restart> find_checkpoint(Job& job, Communicator& communicator);

// Whether the job resumes from `found`. The job must have its whole fingerprint by now. Under --resume,
// throws an io::Error that lists everything that has changed. All replicas must call this together.
bool confirm_checkpoint(const std::optional<io::Restart>& found, Job& job, Communicator& communicator);

// Whether the outputs are those of a run that was killed before its first step. Only rank 0 calls this.
bool is_abandoned(const Job& job);

// Makes the checkpoint the job's start.
void resume_from(io::Restart found, Job& job);

// Cuts the outputs back to their sizes at the checkpoint. Only rank 0 calls this.
void trim_outputs(const Job& job);

// Records in the checkpoint that the run blew up. The same command then starts afresh, and with ig = -1 gives
// another trajectory. Only rank 0 calls this.
void mark_blown_up(const Job& job);

// Tells the user how to resume, as in `the same command goes on from there`.
std::string_view how_to_go_on(const Job& job);

}  // namespace mdgpu
