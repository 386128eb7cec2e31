// Checks that a job can use PLUMED.
#include "engine/job/job.h"
#include "engine/methods/plumed/bias.h"
#include "io/common/digest.h"
#include "io/common/text.h"

namespace mdgpu::plumed {
namespace {

// The words of PLUMED's input, without its comments. They tell what PLUMED itself cannot be asked.
class Words {
 public:
  Words() = default;
  explicit Words(std::string_view input) {
    while (!input.empty()) {
      const std::string_view line = io::take_line(input);
      for (const std::string_view word : io::split_words(line.substr(0, line.find('#'))))
        words_.emplace_back(word);
    }
  }

  // Returns the first word that is one of these, which are in lower case, or "".
  std::string find(std::string_view names) const {
    const auto found = std::ranges::find_if(
        words_, [&](const std::string& word) { return io::is_one_of(io::lower_case(word), names); });
    return found == words_.end() ? "" : *found;
  }

  // The values of the keywords that end in this way, as in `_wfile=`.
  std::vector<std::string> values(std::string_view ending) const {
    std::vector<std::string> found;
    for (const std::string& word : words_)
      if (const size_t at = io::lower_case(word).find(ending); at != std::string::npos)
        found.push_back(word.substr(at + ending.size()));
    return found;
  }

  // Whether PLUMED replaces this file as it goes, as it does a grid or a state.
  bool replaces(const std::string& path) const {
    return std::ranges::any_of(values("_wfile="),
                               [&](const std::string& name) { return io::same_file(name, path); });
  }

  // Returns why a run with this input cannot be resumed, or "".
  std::string obstacle() const {
    for (const std::string& path : values("_rfile="))
      if (!replaces(path))
        return fmt::format("PLUMED would read {} again, and lose the bias that this run has built",
                           io::printable(path));
    for (const std::string& path : values("file="))
      if (path.ends_with(".gz"))
        return fmt::format("{} is compressed, and cannot be cut back to a checkpoint", io::printable(path));
    return "";
  }

 private:
  std::vector<std::string> words_;
};

class PlumedSetup final : public MethodSetup {
  void read_inputs(Job& job, Communicator& communicator) override {
    const std::string& path = job.mdin.plumedfile;
    const std::string input =
        read_shared(path, {256 << 20, "an input of PLUMED; check plumedfile"}, communicator);
    words_ = Words(input);
    job.checkpoint.fingerprint["plumedfile contents"] = io::Digest().add(input).text();
    if (!communicator.is_root()) return;
    const Library loads(path);
    if (const std::string obstacle = words_.obstacle(); !obstacle.empty())
      job.warnings.push_back(fmt::format("{}: if this run stops, it cannot be resumed: {}", path, obstacle));
  }

  // Only these actions can bring in a variable of the box alone.
  void prepare(Job& job, const Starts& /*starts*/, Communicator& communicator) override {
    job.add_method<Bias>(&communicator, job.mdin.plumedfile,
                         !words_.find("volume cell include load").empty());
  }

  void check_resuming(Job& job) override {
    const std::string& input = job.mdin.plumedfile;
    const int64_t step = job.checkpoint.step;
    if (const std::string obstacle = words_.obstacle(); step > 0 && !obstacle.empty())
      throw io::Error(input,
                      "the run cannot go on from step {}: {}; continue from {} in a new run with irest = 1, "
                      "or give --fresh",
                      step, obstacle, job.options.files.restart);
    for (const auto& [path, offset] : files_in(job.checkpoint))
      if (!io::reaches(path, offset) && !words_.replaces(path))
        throw io::Error(
            path, "no longer holds what PLUMED had written by step {}; put it back, or give --fresh", step);
    if (const std::string action = words_.find("histogram average accumulate movingrestraint");
        step > 0 && !action.empty())
      job.warnings.push_back(
          fmt::format("{}: PLUMED starts the sums of {} again from 0 after step {}", input, action, step));
  }

  Words words_;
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
