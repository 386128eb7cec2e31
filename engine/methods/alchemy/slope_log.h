// logdvdl: the list of every step's DV/DL at the end of mdout.
//
// A checkpoint would grow without limit if it held that list. It holds only the steps since the last whole
// block, and the blocks go to a file beside the restart, from which a resumed run takes them.
#pragma once

#include "engine/methods/alchemy/alchemy.h"

namespace mdgpu::alchemy {

class SlopeLog final : public Method {
 public:
  struct Blocks {
    std::string path;   // empty if the run has no checkpoint
    int64_t start = 0;  // the bytes that earlier jobs left in the file
  };

  // Lists the file among the job's outputs.
  static io::Output plan_file(Job& job);

  SlopeLog(Simulation& simulation, Blocks blocks, bool is_root)
      : simulation_(simulation), blocks_(std::move(blocks)), is_root_(is_root) {}

  bool pushes() const override { return false; }
  void end_step(const StepEnd& end) override;
  int64_t interval() const override { return LogSlope::kSteps; }
  void between_steps(int64_t step) override { collect(step); }
  void report(int64_t step, MethodReport& report) override;
  void serialize(io::Archive& archive) override;

 private:
  void collect(int64_t step);

  Simulation& simulation_;
  const Alchemy& alchemy_ = *simulation_.find_method<Alchemy>();
  Blocks blocks_;
  bool is_root_;
  Buffer<LogSlope::Entry> recent_{simulation_.backend(), size_t{LogSlope::kSteps}};
  int64_t in_file_only_ = 0;    // the steps of the whole blocks before this run resumed
  std::vector<double> slopes_;  // of the steps after those
};

}  // namespace mdgpu::alchemy
