// Alchemical free energies: the potential is a mixture of two end states, U = w0 U0 + w1 U1, whose weights
// follow from λ. The force field evaluates the environment alone, and PME with mixed charges. This method
// adds every term with an atom of a region, and reports dU/dλ and the energy at other values of λ.
#pragma once

#include "engine/methods/alchemy/site_kernels.h"
#include "engine/methods/alchemy/transformation.h"

namespace mdgpu::alchemy {

class Alchemy final : public Method {
 public:
  Alchemy(Simulation& simulation, std::shared_ptr<const Transformation> transformation);

  void begin_forces(Detail detail, bool is_trial) override;
  void finish_forces(Detail detail) override;
  void set_grid(const Vec3i& grid) override;
  void add_forces(const ForceRequest& request) override;
  bool pushes() const override { return false; }
  void end_step(const StepEnd& end) override;
  void observe(io::EnergyTable& table, bool other_states) const override;

  // Of state 1.
  Sloped<double> weight() const { return weight_; }
  // Of the last evaluation that had them; with logdvdl, every step has. They are only this rank's share,
  // unless that step had energies.
  const AlchemySums* sums() const { return sums_.data(); }

  // Returns how much higher the present energy would be at another λ. It evaluates only PME's potential, the
  // restraints and the regions' terms.
  double energy_change_at(double lambda);

  // For a restraint on these atoms, with two points for a distance, three for an angle and four for a
  // torsion, or one for a position.
  RestraintShare share_of_restraint(std::span<const int> atoms, int points) const;

 private:
  template <class... Terms>
  using TermBuffers = std::tuple<Buffer<Terms>...>;

  Sites sites() const;
  AlchemySums* further_for(Detail detail) const;
  bool transforms_difference(Detail detail) const;
  void locate(AlchemySums* further, PmeSums* of_difference);
  void evaluate(Detail detail);
  void add_terms(double lambda, bool pushes, BondedSums* totals, AlchemySums* further);
  void sum_other_states(std::span<const double> lambdas);
  std::vector<double> energy_changes(std::span<const double> lambdas, const AlchemySums& sums) const;

  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  Domain& domain_ = simulation_.domain();
  std::shared_ptr<const Transformation> shared_;
  const Transformation& fixed_ = *shared_;
  Sloped<double> weight_ = fixed_.weight_at(fixed_.lambda);

  Buffer<Site> sites_{backend_, fixed_.sites};
  Buffer<int> site_of_atom_{backend_, fixed_.site_of_atom};
  SiteSpans::As<TermBuffers> terms_;
  Buffer<Role> roles_{backend_, fixed_.roles};
  Buffer<double> table_{backend_, simulation_.system().bonded.table};
  Buffer<EnvironmentPairs::TypePair> types_{backend_, fixed_.types};

  Buffer<PmePoint> located_{backend_, 3 * sites_.size()};  // Sites::point and position, for one all-reduce
  Buffer<Vec3<Force>> forces_{backend_, sites_.size()};
  Buffer<Vec3d> velocities_{backend_, sites_.size()};
  std::unique_ptr<PmeForces> pme_;  // for the difference of the charges, if there is one
  Buffer<PmeSums> pme_sums_{backend_, 1};
  Buffer<AlchemySums> sums_{backend_, 1}, trial_sums_{backend_, 1};
  bool is_trial_ = false;  // whether the last evaluation that was queued is a volume move's
  // The terms that are not linear in the weights: at the run's own λ, and then at each other.
  Buffer<BondedSums> other_states_{backend_, fixed_.other_lambdas.size() + 2};
  int kept_term_ = simulation_.add_energy_terms(TermKind::other, {{"kept_in_trial"}});
};

}  // namespace mdgpu::alchemy
