// Implicit solvent and vacuum: the reference's energies and forces, overlaps, and the same bits.
#include "tests/reference/solvent.h"

#include "engine/parallel/communicator.h"
#include "engine/system/implicit_solvent.h"
#include "tests/engine/checks.h"
#include "tests/io/support.h"

namespace mdgpu::test {
namespace {

constexpr SolventSettings kWater{.model = 5,
                                 .salt = 0,
                                 .born_cutoff = 25,
                                 .inner_dielectric = 1,
                                 .outer_dielectric = 78.5,
                                 .surface_tension = {}};
constexpr SolventSettings kEverything{.model = 8,
                                      .salt = 0.2,
                                      .born_cutoff = 10,
                                      .inner_dielectric = 2,
                                      .outer_dielectric = 60,
                                      .surface_tension = 0.005};

// Takes the box away, and deals out elements with their radii.
void dissolve(Sample& sample, const SolventSettings& solvent, double cutoff) {
  constexpr std::tuple<int, double, double> kElements[] = {{1, 1.2, 0.85},  {6, 1.7, 0.72}, {1, 1.0, 0.85},
                                                           {7, 1.55, 0.79}, {8, 1.5, 0.85}, {16, 2.0, 0.96},
                                                           {15, 1.4, 0.86}};
  io::Topology& topology = sample.topology;
  topology.atomic_numbers.clear();
  for (int atom = 0; atom < topology.atom_count(); ++atom) {
    const auto [element, radius, screen] = kElements[atom % std::size(kElements)];
    topology.atomic_numbers.push_back(element);
    topology.radii.push_back(radius);
    topology.screen.push_back(screen);
  }
  topology.atoms_per_molecule.clear();
  sample.start.box.reset();
  ForceSettings& forces = sample.settings.forces;
  forces.cutoff = cutoff;
  forces.dispersion_correction = forces.remove_net_force = forces.rebuilds_exclusions = false;
  forces.solvent = solvent;
}

void exclude_pairs_within(Sample& sample, double distance) {
  for (int a = 0; a < sample.topology.atom_count(); ++a)
    for (int b = a + 1; b < sample.topology.atom_count(); ++b)
      if (norm(sample.position(a) - sample.position(b)) < distance)
        sample.topology.exclusions.push_back({a, b});
}

// A rod of loose atoms far from the origin, as dense as a protein and long enough for tiles to be skipped.
// Its second half is a nucleotide. Two pairs are so close that one sphere lies inside the other.
Sample rod(int atoms, const SolventSettings& solvent, double cutoff) {
  Sample sample({{999, 999, 999}, kSquare}, 8, atoms);
  sample.set_lj_types({1.7, 1.0, 0, 1.77}, {0.1, 0.02, 0, 0.15});  // the first is also the padding's
  const Vec3d origin{700, -5000, 300};
  while (sample.topology.atom_count() < atoms) {
    const int atom = sample.topology.atom_count();
    Vec3d x = origin + Vec3d{sample.uniform(0, 7), sample.uniform(0, 7), 0.25 * atom + sample.uniform(0, 3)};
    if (atom == 2 || atom == 65)
      x = sample.position(atom - 1) + sample.direction() * 0.3;
    else if (!sample.is_clear(x, 1.4, atom))
      continue;
    sample.add_lone_atom(x, 12, sample.uniform(-0.6, 0.6), atom % 4);
    if (2 * atom > atoms) sample.topology.residues.back().name = "DA5";
  }
  exclude_pairs_within(sample, 2.3);
  dissolve(sample, solvent, cutoff);
  return sample;
}

// Constraint groups of several sizes, so that slots are not in input order.
Sample droplet(const SolventSettings& solvent) {
  Sample sample({{19, 19, 19}, kSquare}, 8, 3);
  for (int copy = 0; copy < 4; ++copy) {
    sample.add_chain(6);
    sample.add_water(3);
    for (const int hydrogens : {1, 2, 3, 4}) sample.add_hydride(hydrogens);
  }
  exclude_pairs_within(sample, 2.7);
  sample.heat(300);
  sample.first_step = 490;  // shortly before a re-sort
  sample.settings.dynamics = {.time_step = 0.001, .constrain_hydrogens = true};
  dissolve(sample, solvent, 12);
  return sample;
}

// The conformance cases check the parameters.
reference::NonperiodicModel reference_for(const Sample& sample, const ImplicitSolvent& solvent) {
  const SolventSettings& s = sample.settings.forces.solvent.value();
  reference::NonperiodicModel model{sample.topology,    sample.settings.forces.cutoff,
                                    s.born_cutoff,      s.inner_dielectric,
                                    s.outer_dielectric, s.salt};
  const auto field = [&](int which, size_t atom) {
    return solvent.blocks[atom / kBlockAtoms].field[which][atom % kBlockAtoms];
  };
  for (const Rescaling& c : solvent.rescaling) {
    const size_t atom = model.born.size();
    model.born.push_back(
        {field(AtomBlock::kRadius, atom), field(AtomBlock::kScreenedRadius, atom), c.alpha, c.beta, c.gamma});
  }
  for (const SurfaceWeights& w : solvent.surface_weights)
    model.surface.push_back(
        {field(AtomBlock::kSurfaceRadius, model.surface.size()), w.whole, w.pair, w.triple, w.product});
  if (s.model >= 7)
    model.neck = [&](int own, int other) {
      const ImplicitSolvent::Table& table = solvent.tables[AtomBlock::kNeckOnOwn];
      const auto row = [&](int atom) { return lround(20 * (sample.topology.radii[atom] - 1)); };
      const Couple<float> peak = table.entries[row(other) * table.types + row(own)];
      return std::array<double, 2>{peak.first, peak.second};
    };
  return model;
}

// A rank whose partners have run before it, or will after it. Each round of all ranks settles one more sum.
class ReplayedRank final : public Communicator {
 public:
  using Sums = std::vector<std::vector<uint64_t>>;

  ReplayedRank(int rank, int size, const Sums& last_round, Sums& this_round)
      : last_round_(last_round), this_round_(this_round) {
    rank_ = rank;
    size_ = size;
  }

  void all_reduce_sum(std::span<uint64_t> words) override { reduce(words, std::plus{}); }
  void all_reduce_max(std::span<uint64_t> words) override { reduce(words, std::ranges::max); }

 private:
  void reduce(std::span<uint64_t> words, const auto& combine) {
    if (calls_ == this_round_.size()) this_round_.emplace_back(words.size());
    for (size_t k = 0; k < words.size(); ++k)
      this_round_[calls_][k] = combine(this_round_[calls_][k], words[k]);
    if (calls_ < last_round_.size()) std::ranges::copy(last_round_[calls_], words.begin());
    ++calls_;
  }

  const Sums& last_round_;
  Sums& this_round_;
  size_t calls_ = 0;
};

struct Outcome {
  StepState step_state;
  std::vector<Vec3d> forces;
};

Outcome evaluate_once(const Sample& sample, Communicator& communicator, bool minimising = false) {
  const System system = system_of(sample);
  const auto backend = make_test_backend({});
  const auto domain = std::make_unique<Domain>(*backend, system, state_of(sample, system),
                                               sample.settings.forces, communicator);
  const Atoms atoms = domain->store().atoms();
  const int flag = minimising;
  backend->upload(&atoms.step_state->minimising, &flag, sizeof flag);
  domain->add_forces(Detail::energy, kAllForces);
  std::vector<Force> forces(3 * atoms.capacity);
  std::vector<int> slots(atoms.count);
  backend->download(forces.data(), atoms.force, forces.size() * sizeof(Force));
  backend->download(slots.data(), atoms.slot_by_id, slots.size() * sizeof(int));
  Outcome outcome{domain->wait(), {}};
  for (const int slot : slots)
    outcome.forces.push_back(value_of(
        Vec3<Force>{forces[slot], forces[atoms.capacity + slot], forces[2 * atoms.capacity + slot]}));
  return outcome;
}

// Two oxygens this far apart, and likewise two sulfurs, whose screened radii are negative.
Sample clashing_rod(double distance) {
  Sample sample = rod(70, kEverything, 99);
  for (const auto& [a, b] : {AtomPair{3, 67}, {5, 33}})
    sample.start.positions[b] = to_array(sample.position(a) + Vec3d{0, distance, 0});
  sample.topology.lj_types[5] = sample.topology.lj_types[33] = kOxygen;
  return sample;
}

}  // namespace

void check_solvent_against_reference(int model, bool everything, int atoms) {
  CAPTURE(model, everything, atoms);
  SolventSettings solvent = everything ? kEverything : kWater;
  solvent.model = model;
  Sample sample = rod(atoms, solvent, everything ? 11 : 9999);
  Run run(sample);
  const Evaluation found = run->evaluate(Detail::energy);
  const reference::NonperiodicModel exact = reference_for(sample, *run.system.solvent);
  const reference::Points x = to_points(sample.start.positions);
  const reference::NonperiodicEnergies expected = exact.energies(x);
  const auto is_near = [](double value) { return Approx(value).epsilon(3e-6).margin(1e-3); };
  CHECK(found.energies["vdw"] == is_near(expected.vdw));
  CHECK(found.energies["elec"] == is_near(expected.coulomb));
  CHECK(run->step_state().totals.solvent.born.value() == is_near(expected.born));
  CHECK_NEAR(run->step_state().totals.solvent.surface.value(), expected.surface, 1e-4);

  for (int atom = 2 % atoms; atom < atoms; atom += 9) {
    CAPTURE(atom);
    constexpr double kStep = 1e-5;
    const Vec3d along = sample.direction();
    const auto energy_at = [&](double move) {
      reference::Points moved = x;
      moved[atom] += to_point(along * move);
      return exact.energies(moved).total();
    };
    CHECK_NEAR(dot(found.forces[atom], along), (energy_at(-kStep) - energy_at(kStep)) / (2 * kStep),
               2e-4 + 1e-5 * norm(found.forces[atom]));
  }
}

TEST_CASE("Every model of solvent matches the reference", "[solvent]") {
  const int model = GENERATE(0, 1, 2, 5, 7, 8);
  check_solvent_against_reference(model, false, 96);
  check_solvent_against_reference(model, true, 120);
}

TEST_CASE("A solute of one block or a little more matches the reference", "[solvent][quick]") {
  check_solvent_against_reference(8, true, GENERATE(1, 2, 33));
}

// The reference's forces are differences of its energy, which the test above holds the unfrozen solute to.
TEST_CASE("In solvent, freezing atoms changes neither the Born energy nor the forces on the rest",
          "[solvent]") {
  Sample sample = rod(70, kEverything, 11);
  const Evaluation expected = Run(sample)->evaluate(Detail::energy);
  const std::vector<int> moving{0, 7, 8, 33, 69};
  sample.selections.moving = {{.summary = "", .atoms = moving}};
  const Evaluation found = Run(sample)->evaluate(Detail::energy);
  CHECK(found.energies["egb"] == expected.energies["egb"]);
  for (int atom = 0; atom < 70; ++atom)
    CHECK(found.forces[atom] == (std::ranges::binary_search(moving, atom) ? expected.forces[atom] : Vec3d{}));
}

TEST_CASE("In solvent, threads, graphs, output and restarts change no bit", "[solvent]") {
  Sample sample = droplet(kEverything);
  Run whole(sample), other(sample, {.threads = 3, .tuning = {.graph_steps = 0}}), first(sample);
  whole->step(24, {.energies = true});
  for (int step = 0; step < 24; step += 2) other->step(2, {.energies = true, .forces = true});
  check_same_bits(other->state(), whole->state());
  CHECK(other->energies()["etot"] == whole->energies()["etot"]);
  first->step(7);
  Run second(sample, first->state());
  second->step(17);
  check_same_bits(second->state(), whole->state());
}

TEST_CASE("In solvent, the number of ranks changes no bit, and all learn of a fault", "[solvent]") {
  const bool clash = GENERATE(false, true);
  const int ranks = GENERATE(2, 7);
  const Sample sample = clash ? clashing_rod(0.05) : rod(70, kEverything, 11);
  Communicator alone;
  const Outcome expected = evaluate_once(sample, alone);
  CHECK(expected.step_state.fault.kind() == (clash ? FaultKind::overlap : FaultKind::none));
  std::vector<Outcome> outcomes;
  for (ReplayedRank::Sums last, next; outcomes.empty() || last != next;) {
    last = std::exchange(next, {});
    outcomes.clear();
    for (int rank = 0; rank < ranks; ++rank) {
      ReplayedRank communicator(rank, ranks, last, next);
      outcomes.push_back(evaluate_once(sample, communicator));
    }
  }
  for (const Outcome& found : outcomes) {
    CHECK((found.forces == expected.forces));
    CHECK(std::ranges::equal(SumWords(found.step_state.totals).word,
                             SumWords(expected.step_state.totals).word));
    CHECK(found.step_state.fault.word == expected.step_state.fault.word);
  }
}

TEST_CASE("In solvent, a minimiser gets clashes pushed apart, and dynamics a fault", "[solvent][quick]") {
  const double distance = GENERATE(0.0, 0.05);
  const Sample sample = clashing_rod(distance);
  Communicator alone;
  CHECK(evaluate_once(sample, alone).step_state.fault.kind() == FaultKind::overlap);
  const Outcome found = evaluate_once(sample, alone, true);
  const Totals& totals = found.step_state.totals;
  CHECK(found.step_state.fault.kind() == FaultKind::none);
  CHECK(totals.pairs.clashes == 4);
  CHECK(totals.pairs.twice_vdw.value() == Approx(4 * kLargestEnergy).epsilon(0.01));
  CHECK(fabs(totals.solvent.born.value()) < 1000);
  CHECK(fabs(totals.solvent.surface.value()) < 1000);
  const Vec3d push = (distance > 0 ? Vec3d{0, -1, 0} : Vec3d{1, 0, 0}) * kLargestForce;
  for (const int atom : {3, 5}) CHECK(norm(found.forces[atom] - push) < 0.01 * kLargestForce);
}

TEST_CASE("A topology that does not suit the solvent is refused", "[solvent]") {
  Sample sample = rod(9, kEverything, 99);
  const auto [flaw, words] = GENERATE(table<void (*)(Sample&), const char*>({
      {[](Sample& s) { s.topology.radii.clear(); }, "needs the section RADII"},
      {[](Sample& s) { s.topology.radii[4] = 0.8; }, "covers only 1 to 2 Å"},
      {[](Sample& s) { s.topology.radii[4] = 0; }, "needs more than 0.195141 Å"},
      {[](Sample& s) { s.settings.forces.solvent.value().born_cutoff = 6; },
       "rgbmax = 6 is under five times"},
  }));
  flaw(sample);
  io::check_holds(io::error_of([&] { system_of(sample); }), words);
}

}  // namespace mdgpu::test
