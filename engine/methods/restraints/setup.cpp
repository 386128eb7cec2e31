// Reads a job's restraints: on positions under ntr = 1, and from DISANG under nmropt = 1.
#include "engine/methods/restraints/restraints.h"
#include "io/common/text.h"
#include "io/coordinates/fingerprint.h"
#include "io/files/input_files.h"

namespace mdgpu::restraints {
namespace {

class RestraintSetup final : public MethodSetup {
 public:
  explicit RestraintSetup(io::Output dump) : dump_(std::move(dump)) {}

  void read_inputs(Job& job, Communicator& communicator) override {
    const io::Mdin& mdin = job.mdin;
    if (!mdin.disang.empty())
      records_ = io::parse_disang(
          mdin.disang == mdin.path ? mdin.text : read_shared(mdin.disang, io::largest_disang, communicator),
          mdin.disang, mdin, job.topology, job.warnings);
    job.checkpoint.fingerprint["DISANG"] = io::fingerprint_of(records_);
    for (io::Output& output : job.files.outputs)
      if (output.flag == dump_.flag) output.record_bytes = 10.0 * static_cast<double>(records_.size() + 1);
  }

  void prepare(Job& job, const Starts& starts, Communicator& /*communicator*/) override {
    if (!starts.selections.restrained.empty())
      job.summary.push_back(fmt::format("Restraints hold {} to the reference.",
                                        io::counted(add_position_restraints(job, starts), "atom")));
    if (job.mdin.nmropt == 0) return;
    // DISANG restraints ignore periodic images, so all atoms of a restraint must be wrapped by the same
    // translation.
    std::vector<AtomPair> ties;
    for (const io::NmrRestraint& record : records_)
      for (const std::vector<int>& site : record.sites)
        for (const int atom : site) ties.push_back({record.sites[0][0], atom});
    wrap_together(ties, job.system.connectivity);
    if (!job.mdin.disang.empty())
      job.system.notes.push_back(
          fmt::format("Restraints read from {}: {}", job.mdin.disang, records_.size()));
    job.add_method<GeometricRestraints>(records_, to_ramps(job.mdin.weight_ramps), dump_);
  }

 private:
  io::Output dump_;
  std::vector<io::NmrRestraint> records_;
};

}  // namespace

std::unique_ptr<MethodSetup> set_up(Job& job) {
  const io::Mdin& mdin = job.mdin;
  if (mdin.ntr == 1 && job.options.check_mdin_only)
    job.summary.emplace_back("Some atoms are restrained to their reference positions.");
  if (!mdin.disang.empty()) job.files.inputs.push_back({"DISANG", mdin.disang});
  // Amber writes DUMPAVE by its own step counter, which is one behind NSTEP; hence the lag of 1.
  return std::make_unique<RestraintSetup>(job.add_log({"DUMPAVE", mdin.dumpave}, mdin.dumpfreq, 1));
}

}  // namespace mdgpu::restraints
