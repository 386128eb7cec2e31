// Checks the frames against the job, and turns each into a State.
#include "engine/job/frames.h"

#include "engine/parallel/replica_communicator.h"
#include "io/common/digest.h"

namespace mdgpu {

void count_frames(Job& job, const io::Restart& start, Communicator& communicator) {
  const std::string found = communicator.broadcast([&] {
    io::FileNames files = job.options.files;
    io::FrameReader reader(files.frames, job.topology.atom_count(),
                           start.box ? start.box->angles : io::right_angles);
    io::Digest digest;
    int64_t count = 0;
    while (const std::optional<io::Restart> frame = reader.next()) {
      files.coordinates = fmt::format("{}, frame {}", job.options.files.frames, ++count);
      check_start(job.mdin, files, *frame, job.topology);
      digest.add(frame->positions);
      if (frame->box) digest.add(frame->box->lengths);
    }
    if (count == 0) throw io::Error(job.options.files.frames, "holds no frames; check -y");
    return fmt::format("{} {}", count, digest.text());
  });
  job.checkpoint.fingerprint["-y"] = found;
  job.files.steps = job.settings.steps = std::stoll(found);
}

FrameStates::FrameStates(const Job& job, Communicator& communicator, int64_t skipped)
    : job_(job), communicator_(communicator) {
  if (!communicator.is_root()) return;
  reader_.emplace(job.options.files.frames, job.system.atom_count(), to_array(job.start.angles));
  for (int64_t k = 0; k < skipped; ++k) reader_->next();
}

State FrameStates::next() {
  const std::string& path = job_.options.files.frames;
  const std::string bytes = communicator_.broadcast([&] {
    const std::optional<io::Restart> frame = reader_.value().next();
    if (!frame)
      throw io::Error(path, "has lost frames since the run began; leave it alone until the run ends");
    const State state = make_state(*frame, path, job_.topology, job_.system, job_.settings);
    if (norm(state.angles - job_.start.angles) > 1e-3)
      throw io::Error(path, "has a box with other angles than that of {}; give -c one of its frames",
                      job_.options.files.coordinates);
    return as_text(job_.start.cell.resized(state.cell.lengths)) + as_text(std::span(state.positions));
  });
  std::string_view rest = bytes;
  State state{};
  state.cell = take_from<Cell>(rest);
  state.positions = state.velocities = std::vector<Vec3d>(job_.system.atom_count());
  take_from(rest, std::span(state.positions));
  return state;
}

}  // namespace mdgpu
