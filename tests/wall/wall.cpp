// An example of a method: a spherical wall. It has a keyword (wall_radius), an energy term (WALL), a log
// beside mdout and state in the checkpoint (a running count of the atoms outside).
//
// A real method would do nothing unless its keyword asked for it. This one is always on, with a default
// radius that no atom reaches, so that the tests can resume checkpoints that lack its term and its log.
#include "engine/job/job.h"
#include "tests/wall/kernels.h"

namespace mdgpu::wall {
namespace {

class Wall final : public Method {
 public:
  Wall(Simulation& simulation, double radius, io::Output log)
      : simulation_(simulation), radius_(radius), log_(std::move(log)) {}

  void add_forces(const ForceRequest& request) override {
    simulation_.backend().run(
        WallForces{simulation_.atoms(), radius_, !request.is_trial, request.sums_at(term_)});
  }

  int64_t interval() const override { return 3; }

  void between_steps(int64_t /*step*/) override {
    outside_.clear();
    simulation_.backend().run(CountOutside{simulation_.atoms(), radius_, outside_.data()});
    simulation_.domain().sum(outside_);
    count_ += outside_.download()[0].atoms;
  }

  void report(int64_t step, MethodReport& report) override {
    if (log_.is_due(step)) report.logs[log_.flag] = fmt::format("{} {}\n", step, count_);
  }

  void serialize(io::Archive& archive) override { archive("wall.count", count_); }

 private:
  Simulation& simulation_;
  double radius_;
  io::Output log_;
  Buffer<CountOutside::Sums> outside_{simulation_.backend(), 1};
  int64_t count_ = 0;
  int term_ =
      simulation_.add_energy_terms(TermKind::other, {{.key = "wall", .label = "WALL", .has_own_line = true}});
};

}  // namespace

std::unique_ptr<MethodSetup> set_up(Job& job) {
  const io::Output log =
      job.add_log({"WALL", job.options.files.mdout + ".wall"}, /*interval=*/2, /*lag=*/0, "step count\n");
  job.add_method<Wall>(job.mdin.number("wall_radius"), log);
  return nullptr;
}

}  // namespace mdgpu::wall
