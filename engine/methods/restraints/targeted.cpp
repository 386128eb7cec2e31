// Sets up targeted MD, and queues its kernels; target_kernels.h has the equations.
#include "engine/methods/restraints/restraints.h"
#include "engine/methods/restraints/target_kernels.h"

namespace mdgpu::restraints {
namespace {

struct Target {
  std::vector<TargetAtom> fitted, measured;
  double stiffness, rmsd;
  std::vector<Ramp> ramps;
};

class TargetedMd final : public Method {
 public:
  TargetedMd(Simulation& simulation, Target target) : simulation_(simulation), target_(std::move(target)) {}

  void add_forces(const ForceRequest& request) override {
    TargetState* state = state_.data();
    backend_.clear(state, offsetof(TargetState, rotation));
    if (fitted_.size() > 0) {
      backend_.run(SumFit{set_of(fitted_), &state->fit});
      simulation_.domain().sum(&state->fit, &state->fit + 1);
      backend_.run(FitReference{state});
    }
    backend_.run(SumDeviation{set_of(measured_), state, &state->square_deviation});
    simulation_.domain().sum(&state->square_deviation, &state->square_deviation + 1);
    backend_.run(TargetForces{set_of(measured_), state, target_.stiffness, ramps_of(ramps_, target_.rmsd),
                              !request.is_trial, request.sums_at(term_)});
  }

  void observe(io::EnergyTable& table, bool /*other_states*/) const override {
    const TargetState state = state_.download()[0];
    table.terms.insert(table.terms.end(),
                       {{"rmsd", "RMSD", state.rmsd}, {"target_rmsd", "Target RMSD", state.target}});
  }

 private:
  TargetAtoms set_of(const Buffer<TargetAtom>& atoms) const {
    return {simulation_.atoms(), static_cast<int>(atoms.size()), atoms.data()};
  }

  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  Target target_;
  Buffer<TargetAtom> fitted_{backend_, target_.fitted}, measured_{backend_, target_.measured};
  Buffer<Ramp> ramps_{backend_, target_.ramps};
  Buffer<TargetState> state_{backend_,
                             std::vector<TargetState>{{{}, {}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {}, 0, 0}}};
  int term_ = simulation_.add_energy_terms(TermKind::restraint, {{"target_restraint"}});
};

}  // namespace

void add_targeted_md(Job& job, const Starts& starts) {
  const System& system = job.system;
  const std::vector<Vec3d> places = place_reference(job, starts, !starts.selections.fitted.empty());
  const std::vector<int>& measured = starts.selections.targeted[0].atoms;
  const std::vector<int> fitted =
      starts.selections.fitted.empty() ? std::vector<int>{} : starts.selections.fitted[0].atoms;
  const Vec3d centre = fitted.empty() ? Vec3d{} : system.centre_of(fitted, places);
  std::vector<AtomPair> ties;
  const auto lay_out = [&](const std::vector<int>& atoms) {
    for (const int atom : atoms) ties.push_back({measured[0], atom});
    return mapped(atoms, [&, mass = system.mass_of(atoms)](int atom) {
      return TargetAtom{AtomId{atom}, system.masses[atom] / mass, places[atom] - centre};
    });
  };
  job.add_method<TargetedMd>(Target{lay_out(fitted), lay_out(measured),
                                    job.mdin.number("tgtmdfrc") * static_cast<double>(measured.size()),
                                    job.mdin.number("tgtrmsd"), to_ramps(job.mdin.tgtrmsd_ramps)});
  wrap_together(ties, job.system.connectivity);
}

}  // namespace mdgpu::restraints
