// Measures the candidates, and carries out what the ladder decides.
#include "engine/methods/replica_exchange/exchange.h"

#include "engine/dynamics/schedule.h"
#include "engine/parallel/replica_communicator.h"

namespace mdgpu {
namespace {

std::string pack_configuration(const State& state) {
  return as_text(state.cell.lengths) + as_text(std::span(state.positions)) +
         as_text(std::span(state.velocities));
}

// Into a state whose cell has the right shape.
State unpack_configuration(std::string_view parcel, State state, int atoms) {
  state.cell = state.cell.resized(take_from<Vec3d>(parcel));
  for (std::vector<Vec3d>* vectors : {&state.positions, &state.velocities}) {
    vectors->resize(atoms);
    take_from(parcel, std::span(*vectors));
  }
  return state;
}

// Positional restraints know nothing of images, and two copies may keep a molecule in different ones.
void match_images(State& offered, const State& own, const System& system) {
  if (!system.is_periodic() || system.position_restraints.empty()) return;
  std::vector<bool> is_held(system.atom_count());
  for (const PositionRestraint& restraint : system.position_restraints)
    is_held[index_of(restraint.id)] = true;
  const Lists& molecules = system.connectivity.molecules;
  for (int molecule = 0; molecule < molecules.size(); ++molecule) {
    const auto atoms = molecules[molecule];
    const auto held = std::ranges::find_if(atoms, [&](int atom) { return is_held[atom]; });
    if (held == atoms.end()) continue;
    const Vec3d away =
        own.cell.fractional(own.positions[*held]) - offered.cell.fractional(offered.positions[*held]);
    const Vec3d shift = offered.cell.cartesian(rounded(away));
    for (const int atom : atoms) offered.positions[atom] += shift;
  }
}

// Leaves the simulation in that state, if it can hold it. What it cannot evaluate it must never accept.
double potential_of(const State& state, Simulation& simulation, const Job& job) {
  if (job.system.is_periodic() && !(smallest(state.cell.widths()) > 2 * job.settings.forces.cutoff))
    return kLargestEnergy;
  try {
    simulation.load(state);
    return simulation.start(false).eptot;
  } catch (const Instability&) {
    return kLargestEnergy;
  }
}

}  // namespace

Exchange::Exchange(const Job& job, Communicator& communicator, io::Warnings& warnings)
    : job_(job),
      communicator_(communicator),
      ensemble_(*communicator.ensemble()),
      replica_(job.command_line.replica.value().index),
      interval_(job.settings.exchange_interval),
      ladder_(make_ladder(job, ensemble_, warnings)) {
  struct Start {
    OutputSchedule schedule;
    RandomKey key;
    int64_t step;
  };
  const std::vector<Start> starts = ensemble_.gather(
      Start{schedule_of(job.settings), job.start.key, job.start.step - job.start.steps_into_run});
  for (const Start& start : starts) schedules_.push_back(start.schedule);
  key_ = starts[0].key;
  first_step_ = starts[0].step;
}

void Exchange::take_up(Simulation& simulation) const {
  simulation.set_temperature(ladder_.temperature_of(replica_));
}

int64_t Exchange::next_halt(int64_t step) const {
  int64_t next = next_due(step, {interval_});
  for (const OutputSchedule& schedule : schedules_) next = std::min(next, schedule.next_output(step));
  return next;
}

io::ReplicaStamp Exchange::stamp(int64_t step) const {
  return {replica_ + 1, (step + interval_ - 1) / interval_, step, ladder_.temperature_of(replica_)};
}

// The last step's energy belongs to the positions before it, so the present ones are evaluated.
std::string Exchange::attempt_if_due(int64_t step, Simulation& simulation) {
  if (!is_due(step, interval_)) return {};
  const io::EnergyRecord now = simulation.start(false);
  const Candidate own{.potential = now.eptot,
                      .volume = now.volume,
                      .area = job_.settings.dynamics.freedom.area(simulation.step_state().cell),
                      .kinetic_temperature = now.temperature};
  const io::ExchangeKind kind = job_.command_line.exchange;
  const std::vector<io::ExchangeRow> rows = kind == io::ExchangeKind::temperature
                                                ? swap_temperatures(step, own, simulation)
                                                : swap_configurations(step, own, simulation);
  if (replica_ > 0) return {};
  std::string log = io::format_exchange_title(attempt_at(step));
  for (const io::ExchangeRow& row : rows) log += io::format_exchange_row(kind, row);
  return log;
}

// Of the draws for Monte Carlo moves, the barostat takes number 0.
std::vector<io::ExchangeRow> Exchange::decide(int64_t step, const Candidate& own) {
  std::vector<double> chances(ladder_.size());
  for (int rung = 0; rung < ladder_.size(); ++rung)
    chances[rung] = RandomDraw(key_, first_step_ + step, Purpose::volume_move, AtomId{rung + 1}).uniform(0);
  return ladder_.decide(attempt_at(step), ensemble_.gather(own), chances);
}

std::vector<io::ExchangeRow> Exchange::swap_temperatures(int64_t step, const Candidate& own,
                                                         Simulation& simulation) {
  std::vector<io::ExchangeRow> rows = decide(step, own);
  if (const io::ExchangeRow& row = rows[replica_]; row.accepted) {
    simulation.scale_velocities(sqrt(row.new_temperature / row.temperature));
    simulation.set_temperature(row.new_temperature);
  }
  return rows;
}

std::vector<io::ExchangeRow> Exchange::swap_configurations(int64_t step, Candidate own,
                                                           Simulation& simulation) {
  const int partner = ladder_.partner_of(replica_, attempt_at(step)), atoms = job_.system.atom_count();
  if (partner == replica_) {
    ensemble_.swap(partner, {});
    return decide(step, own);
  }
  // Of a copy's ranks, only the leader gets the atoms from state(), and the partner's from trade().
  const State gathered = simulation.state();
  const std::string sent = communicator_.broadcast([&] { return pack_configuration(gathered); });
  std::string received = ensemble_.swap(partner, sent);
  const State before = unpack_configuration(sent, gathered, atoms);
  State offered =
      unpack_configuration(communicator_.broadcast([&] { return std::move(received); }), before, atoms);
  match_images(offered, before, job_.system);
  const double factor = sqrt(ladder_.temperature_of(replica_) / ladder_.temperature_of(partner));
  for (Vec3d& velocity : offered.velocities) velocity = velocity * factor;
  own.potential_of_partner = potential_of(offered, simulation, job_);
  std::vector<io::ExchangeRow> rows = decide(step, own);
  if (!rows[replica_].accepted) simulation.load(before);
  return rows;
}

}  // namespace mdgpu
