// The frames of a trajectory (-y), as the states that a job scores in turn.
#pragma once

#include "engine/job/job.h"
#include "io/coordinates/frame_reader.h"

namespace mdgpu {

// Reads and checks the whole trajectory, and makes its number of frames the job's number of steps. A box
// without angles gets those of `start`. Throws io::Error.
void count_frames(Job& job, const io::Restart& start, Communicator& communicator);

// Rank 0 reads the frames, and every rank gets them.
class FrameStates {
 public:
  FrameStates(const Job& job, Communicator& communicator, int64_t skipped);

  State next();

 private:
  const Job& job_;
  Communicator& communicator_;
  std::optional<io::FrameReader> reader_;
};

}  // namespace mdgpu
