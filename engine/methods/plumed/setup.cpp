// Checks that a job can use PLUMED.
#include "engine/job/job.h"
#include "engine/methods/plumed/bias.h"
#include "io/common/digest.h"
#include "io/common/text.h"

namespace mdgpu::plumed {
namespace {

// PLUMED does not say when it needs the box. Only these words can bring in a variable of the box alone.
bool may_watch_box(std::string_view input) {
  const std::string text = io::lower_case(input);
  return std::ranges::any_of(io::split_words("volume cell include load"),
                             [&](std::string_view word) { return text.find(word) != std::string::npos; });
}

class PlumedSetup final : public MethodSetup {
  void read_inputs(Job& job, Communicator& communicator) override {
    const std::string& path = job.mdin.plumedfile;
    const std::string input =
        read_shared(path, {256 << 20, "an input of PLUMED; check plumedfile"}, communicator);
    may_watch_box_ = may_watch_box(input);
    job.checkpoint.fingerprint["plumedfile contents"] =
        fmt::format("{:08x}", io::Digest().add(input).value());
    if (communicator.is_root()) const Library loads(path);
  }

  void prepare(Job& job, const Starts& /*starts*/, Communicator& communicator) override {
    job.add_method<Bias>(&communicator, job.mdin.plumedfile, may_watch_box_);
  }

  bool may_watch_box_ = true;
};

}  // namespace

std::unique_ptr<MethodSetup> set_up(Job& job) {
  const io::Mdin& mdin = job.mdin;
  if (mdin.number("plumed") == 0) return nullptr;
  if (job.options.replica)
    throw io::Error(mdin.where("plumed"),
                    "PLUMED is not built for replicas; run each as a job of its own, in its own folder");
  job.files.inputs.push_back({"plumedfile", mdin.plumedfile});
  job.summary.push_back(fmt::format("PLUMED would read {}, which only a run checks.", mdin.plumedfile));
  return std::make_unique<PlumedSetup>();
}

}  // namespace mdgpu::plumed
