// Queues the kernels of a free-energy calculation.
#include "engine/methods/alchemy/alchemy.h"

namespace mdgpu::alchemy {
namespace {

template <class Real>
Potential<Real> potential_at(double lambda, const Transformation& fixed, const ForceSettings& forces) {
  return {{fixed.schedule.at<Real>(lambda, 0), fixed.schedule.at<Real>(lambda, 1)},
          fixed.vdw_power,
          fixed.fade,
          static_cast<Real>(forces.ewald_coefficient),
          static_cast<Real>(square(forces.cutoff))};
}

}  // namespace

Alchemy::Alchemy(Simulation& simulation, std::shared_ptr<const Transformation> transformation)
    : simulation_(simulation),
      shared_(std::move(transformation)),
      terms_(std::apply([&](const auto&... lists) { return std::tuple{Buffer(backend_, lists)...}; },
                        fixed_.terms)) {
  set_grid(simulation.grid());
}

void Alchemy::set_grid(const Vec3i& grid) {
  pme_.reset();
  if (fixed_.changes_charges)
    pme_ = backend_.make_pme_forces(pme_model(backend_.is_gpu(), simulation_.settings().forces, grid), {});
}

Sites Alchemy::sites() const {
  return {simulation_.atoms(),
          fixed_.sites_in_regions,
          static_cast<int>(sites_.size()),
          sites_.data(),
          site_of_atom_.data(),
          located_.data(),
          reinterpret_cast<Vec3d*>(located_.data() + sites_.size()),
          forces_.data()};
}

AlchemySums* Alchemy::further_for(Detail detail) const {
  if (detail < Detail::energy && !fixed_.logs_slopes) return nullptr;
  return (is_trial_ ? trial_sums_ : sums_).data();
}

// At either end, the difference of the charges exerts no force.
bool Alchemy::transforms_difference(Detail detail) const {
  return pme_ && (further_for(detail) || (weight_.value > 0 && weight_.value < 1));
}

// Ranks take their turn after the force field, whose all-reduce must not overlap another.
void Alchemy::begin_forces(Detail detail, bool is_trial) {
  is_trial_ = is_trial;
  if (!domain_.has_partial_sums()) backend_.fork([&] { evaluate(detail); });
}

void Alchemy::finish_forces(Detail detail) {
  if (domain_.has_partial_sums()) evaluate(detail);
  backend_.join();
  domain_.sum(forces_);
  backend_.run(FinishSites{sites(), domain_.potential(),
                           transforms_difference(detail) ? pme_->potential() : PmePotential{},
                           pme_sums_.data(), weight_.value, fixed_.volume_difference, further_for(detail)});
}

void Alchemy::locate(AlchemySums* further, PmeSums* of_difference) {
  backend_.run(LocateSites{sites(), further, of_difference});
  domain_.sum(located_);
}

void Alchemy::evaluate(Detail detail) {
  StepState* const step_state = simulation_.atoms().step_state;
  AlchemySums* const further = further_for(detail);
  locate(further, pme_sums_.data());
  if (transforms_difference(detail))
    backend_.fork([&] {
      pme_->find_potential({Count(fixed_.sites_in_regions), located_.data()}, &step_state->cell,
                           further || detail >= Detail::virial ? pme_sums_.data() : nullptr);
    });
  add_terms(fixed_.lambda, true, detail >= Detail::virial ? &step_state->totals.bonded : nullptr, further);
}

void Alchemy::add_terms(double lambda, bool pushes, BondedSums* totals, AlchemySums* further) {
  const ForceSettings& forces = simulation_.settings().forces;
  const SiteSpans terms = std::apply(
      [](const auto&... lists) {
        return SiteSpans{{lists.data(), Count(static_cast<int>(lists.size())), nullptr}...};
      },
      terms_);
  Energy* const all_kept =
      further ? &simulation_.atoms().step_state->totals.in_trial.term[kept_term_] : nullptr;
  backend_.run(SiteTerms{sites(), potential_at<double>(lambda, fixed_, forces), terms, roles_.data(),
                         table_.data(), pushes, totals, further, all_kept});
  backend_.run(EnvironmentPairs{sites(), potential_at<float>(lambda, fixed_, forces),
                                simulation_.system().pair_model, types_.data(), pushes, totals, further});
}

void Alchemy::add_forces(const ForceRequest& request) {
  if (request.is_trial) return;
  if (is_trial_) backend_.run(AcceptSums{simulation_.atoms().step_state, trial_sums_.data(), sums_.data()});
  if (request.sums) backend_.run(CoreKinetic{sites(), velocities_.data(), nullptr, false, 0});
  if (request.other_states) sum_other_states(fixed_.other_lambdas);
}

// The sites are located again, since a volume move may have been rejected.
void Alchemy::sum_other_states(std::span<const double> lambdas) {
  locate(nullptr, nullptr);
  other_states_.clear();
  for (size_t k = 0; k <= lambdas.size(); ++k)
    add_terms(k == 0 ? fixed_.lambda : lambdas[k - 1], false, other_states_.data() + k, nullptr);
  domain_.sum(other_states_.data(), other_states_.data() + lambdas.size() + 1);
}

void Alchemy::end_step(const StepEnd& end) {
  if (!end.has_energies) return;
  const double factor = end.is_step ? simulation_.settings().dynamics.kinetic_factor() : 1;
  backend_.run(CoreKinetic{sites(), velocities_.data(), sums_.data(), end.averages_velocities, factor});
  domain_.sum(sums_);
}

std::vector<double> Alchemy::energy_changes(std::span<const double> lambdas, const AlchemySums& sums) const {
  const std::vector<BondedSums> terms = other_states_.download(0, lambdas.size() + 1);
  std::vector<double> changes;
  for (size_t k = 0; k < lambdas.size(); ++k)
    changes.push_back((total_of(terms[k + 1]) + -total_of(terms[0])).value() +
                      (fixed_.weight_at(lambdas[k]).value - weight_.value) * sums.differences.all().value());
  return changes;
}

double Alchemy::energy_change_at(double lambda) {
  simulation_.probe(Detail::energy, kLongRange | kMethodForces);
  sum_other_states({&lambda, 1});
  return energy_changes({&lambda, 1}, sums_.download()[0])[0];
}

// A restraint on a soft core holds the ghost in place, and one on twins belongs to their end state.
RestraintShare Alchemy::share_of_restraint(std::span<const int> atoms, int points) const {
  const Regions::Touched touched = fixed_.regions.touched_by(atoms);
  const int state = touched.state[0] ? 0 : 1;
  const bool grows = fixed_.restraints_grow && points > 1 && !touched.both_regions();
  if (touched.any_soft && !grows) {
    const int core = fixed_.regions.cores[state].empty() ? 1 - state : state;
    return {1, true, &sums_.data()->kept_restraints[core][std::max(points - 2, 0)]};
  }
  if (!touched.any_region() || touched.both_regions()) return {};
  const bool rises = (state == 1) != grows;
  return {rises ? weight_.value : 1 - weight_.value, false, &sums_.data()->differences.restraints,
          rises ? 1.0 : -1.0};
}

}  // namespace mdgpu::alchemy
