// Reads a job's restraints: on positions under ntr = 1 or itgtmd = 1, from DISANG under nmropt = 1, and the
// umbrellas of &pmd under infe = 1.
#include "engine/methods/restraints/restraints.h"
#include "io/common/text.h"
#include "io/coordinates/fingerprint.h"
#include "io/files/input_files.h"
#include "io/mdin/colvars.h"

namespace mdgpu::restraints {
namespace {

class RestraintSetup final : public MethodSetup {
 public:
  RestraintSetup(io::Output dump, std::string cv_file, io::Output umbrella_log)
      : dump_(std::move(dump)), cv_file_(std::move(cv_file)), umbrella_log_(std::move(umbrella_log)) {}

  void read_inputs(Job& job, Communicator& communicator) override {
    const io::Mdin& mdin = job.mdin;
    if (!mdin.disang.empty())
      records_ = io::parse_disang(
          mdin.disang == mdin.path ? mdin.text : read_shared(mdin.disang, io::largest_disang, communicator),
          mdin.disang, mdin, job.topology, job.warnings);
    job.checkpoint.fingerprint["DISANG"] = io::fingerprint_of(records_);
    for (io::Output& output : job.files.outputs)
      if (output.flag == dump_.flag) output.record_bytes = 10.0 * static_cast<double>(records_.size() + 1);
    if (!cv_file_.empty()) read_umbrellas(job, communicator);
  }

  void prepare(Job& job, const Starts& starts, Communicator& /*communicator*/) override {
    if (!starts.selections.restrained.empty())
      job.summary.push_back(fmt::format("Restraints hold {} to the reference.",
                                        io::counted(add_position_restraints(job, starts), "atom")));
    if (!starts.selections.targeted.empty()) add_targeted_md(job, starts);
    if (job.mdin.nmropt == 0 && umbrellas_.empty()) return;
    std::vector<io::NmrRestraint> all = records_;
    all.insert(all.end(), umbrellas_.begin(), umbrellas_.end());
    // Most restraints ignore periodic images, so all atoms of a restraint must be wrapped by the same
    // translation.
    std::vector<AtomPair> ties;
    for (const io::NmrRestraint& record : all)
      for (const std::vector<int>& site : record.sites)
        for (const int atom : site) ties.push_back({record.sites[0][0], atom});
    wrap_together(ties, job.system.connectivity);
    if (!job.mdin.disang.empty())
      job.system.notes.push_back(
          fmt::format("Restraints read from {}: {}", job.mdin.disang, records_.size()));
    if (!umbrellas_.empty())
      job.system.notes.push_back(fmt::format("Umbrellas read from {}: {}", cv_file_, umbrellas_.size()));
    job.add_method<GeometricRestraints>(
        all, to_ramps(job.mdin.weight_ramps), dump_,
        UmbrellaReport{umbrella_log_, job.start_time, job.settings.dynamics.time_step, job.mdin.nmropt == 0});
  }

 private:
  void read_umbrellas(Job& job, Communicator& communicator) {
    umbrellas_ = io::parse_colvars(read_shared(cv_file_, io::largest_cv_file, communicator), cv_file_,
                                   job.mdin, job.topology, job.warnings);
    job.checkpoint.fingerprint["cv_file"] =
        fmt::format("{} {}", io::fingerprint_of(umbrellas_), umbrella_log_.interval);
    io::Output& log = *std::ranges::find(job.files.outputs, umbrella_log_.flag, &io::Output::flag);
    log.heading = io::format_pmd_heading(umbrellas_);
    log.record_bytes = 13 + 17.0 * static_cast<double>(umbrellas_.size());
  }

  io::Output dump_;
  std::string cv_file_;  // empty if there are no umbrellas
  io::Output umbrella_log_;
  std::vector<io::NmrRestraint> records_, umbrellas_;
};

}  // namespace

std::string UmbrellaReport::line(int64_t step, std::span<const io::NmrRestraint> records,
                                 std::span<const RestraintValue> values) const {
  std::vector<double> shown;
  for (size_t k = 0; k < records.size(); ++k)
    if (records[k].is_umbrella)
      shown.push_back(records[k].sites.size() == 4 ? std::remainder(values[k].value, 2 * kPi)
                                                   : values[k].value);
  return io::format_pmd_line(start_time + static_cast<double>(step - 1) * time_step, shown);
}

std::unique_ptr<MethodSetup> set_up(Job& job) {
  const io::Mdin& mdin = job.mdin;
  if (mdin.ntr == 1 && job.options.check_mdin_only)
    job.summary.emplace_back("Some atoms are restrained to their reference positions.");
  if (mdin.itgtmd == 1) {
    job.summary.push_back(fmt::format("Targeted MD holds the RMSD from the reference {}.",
                                      mdin.tgtrmsd_ramps.empty()
                                          ? fmt::format("at {:g} Å", mdin.number("tgtrmsd"))
                                          : "to the TGTRMSD cards"));
    job.settings.output.methods_observe = true;
  }
  if (!mdin.disang.empty()) job.files.inputs.push_back({"DISANG", mdin.disang});
  const io::Pmd pmd = io::parse_pmd(mdin, job.warnings).value_or(io::Pmd{"", "", 0});
  if (!pmd.cv_file.empty()) job.files.inputs.push_back({"cv_file", pmd.cv_file});
  // Amber writes both logs by its own step counter, which is one behind NSTEP; hence the lag of 1.
  const io::Output dump = job.add_log({"DUMPAVE", mdin.dumpave}, mdin.dumpfreq, 1);
  return std::make_unique<RestraintSetup>(dump, pmd.cv_file,
                                          job.add_log({"output_file", pmd.output_file}, pmd.output_freq, 1));
}

}  // namespace mdgpu::restraints
