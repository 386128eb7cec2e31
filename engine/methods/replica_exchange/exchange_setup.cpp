// Compares each copy with the first, and sorts the temperatures.
#include "engine/methods/replica_exchange/exchange_setup.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/parallel/replica_communicator.h"
#include "engine/system/settings_checks.h"
#include "io/common/digest.h"
#include "io/common/text.h"
#include "io/coordinates/fingerprint.h"

namespace mdgpu {
namespace {

bool same_temperature(double a, double b) { return fabs(a - b) < 0.0099; }  // rem.log has two decimals

// Something in which the copies must agree.
struct Requirement {
  std::string where, what, value;
  bool is_digest = false;
};

// What makes one copy's positions and velocities a valid state of another.
uint32_t digest_of_moving_atoms(const System& system) {
  io::Digest digest;
  digest.add(system.masses, system.layout.atom_in_slot);
  for (const ConstraintGroup& group : system.layout.groups) digest.add(group.first, group.shape);
  for (const GroupShape& shape : system.layout.shapes) digest.add(shape.inverse_mass, shape.length2);
  return digest.value();
}

std::vector<Requirement> requirements_of(const Job& job) {
  const io::FileNames& files = job.command_line.files;
  std::vector<Requirement> all = {
      {files.topology, "the number of atoms", std::to_string(job.system.atom_count())}};
  const auto add_keyword = [&](std::string_view name) {
    all.push_back(
        {job.mdin.where(name), std::string(name), io::printable(io::text_of(job.mdin, name), 1000)});
  };
  std::ranges::for_each(common_keywords(job.command_line.exchange), add_keyword);
  if (job.command_line.exchange == io::ExchangeKind::temperature) {
    all.push_back({job.mdin.path, "the &wt or GROUP cards", job.checkpoint.fingerprint.at("-i"), true});
    all.push_back({files.topology, "the topologies", job.checkpoint.fingerprint.at("-p"), true});
    all.push_back({job.mdin.path, "the DISANG restraints", job.checkpoint.fingerprint.at("DISANG"), true});
  } else {
    const Vec3d& angles = job.start.angles;
    all.push_back({files.coordinates, "the shape of the box",
                   fmt::format("{:.4f}, {:.4f} and {:.4f} degrees", angles.x, angles.y, angles.z)});
    all.push_back({files.topology, "the masses, constraints or frozen atoms",
                   std::to_string(digest_of_moving_atoms(job.system)), true});
  }
  add_keyword(kCheckpointKeyword);  // last, since its default follows from others
  return all;
}

void check_alike(const Job& job, ReplicaCommunicator& ensemble) {
  const std::vector<Requirement> own = requirements_of(job);
  std::string values;
  for (const Requirement& each : own) values += each.value + '\n';
  const std::string first = ensemble.all_gather_texts(values)[0];
  std::string_view rest = first;
  const std::string_view remedy = job.command_line.exchange == io::ExchangeKind::temperature
                                      ? "under -rem 1 the copies must agree in this"
                                      : "copies that swap coordinates must agree in this";
  for (const auto& [where, what, value, is_digest] : own) {
    const std::string_view wanted = io::take_line(rest);
    if (value == wanted) continue;
    if (is_digest) throw io::Error(where, "{} of this copy and copy 000 differ; {}", what, remedy);
    throw io::Error(where, "{} is {}, but in copy 000 it is {}; {}", what, value, wanted, remedy);
  }
}

struct Entrant {
  Bath bath;
  double earlier_temperature;  // at which its start was left, or 0
};

void check_temperature_is_new(const Job& job, const std::vector<Entrant>& entrants) {
  const double own = job.settings.dynamics.temperature;
  for (int replica = 0; replica < job.command_line.replica.value().index; ++replica)
    if (same_temperature(entrants[replica].bath.temperature, own))
      throw io::Error(job.mdin.where("temp0"),
                      "temp0 = {} is also that of {}; under -rem 1, give each copy a temperature of its own",
                      own, io::Replica{replica}.name());
}

void compare_references(const Job& job, ReplicaCommunicator& ensemble, io::Warnings& warnings) {
  const std::vector<std::string> references = ensemble.all_gather_texts(
      job.settings.start.reads_reference ? job.checkpoint.fingerprint.at("-ref") : "");
  if (references[job.command_line.replica.value().index] != references[0])
    warnings.push_back(job.command_line.files.reference +
                       ": is not the reference of copy 000, but -rem 1 takes the restraints to be the same; "
                       "give all one -ref");
}

// The copies in the order of the key; those with equal keys keep theirs.
template <class Key>
std::vector<int> order_by(const std::vector<Entrant>& entrants, Key key) {
  std::vector<int> order(entrants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int replica) { return key(entrants[replica]); });
  return order;
}

// A run that continues another goes on from the temperatures that the restarts were left at.
std::vector<int> order_to_start_in(const Job& job, const std::vector<Entrant>& entrants,
                                   const std::vector<int>& as_given, io::Warnings& warnings) {
  std::vector<int> as_left = order_by(entrants, [](const Entrant& each) { return each.earlier_temperature; });
  if (std::ranges::equal(as_left, as_given, [&](int left, int given) {
        return same_temperature(entrants[left].earlier_temperature, entrants[given].bath.temperature);
      }))
    return as_left;
  if (job.settings.start.continues && job.start_temperature)
    warnings.push_back(fmt::format(
        "{}: was left at {} K, but the restarts' temperatures are not those of the mdin files, so this copy "
        "starts at its temp0",
        job.command_line.files.coordinates, *job.start_temperature));
  return as_given;
}

}  // namespace

Ladder make_ladder(const Job& job, ReplicaCommunicator& ensemble, io::Warnings& warnings) {
  const DynamicsSettings& d = job.settings.dynamics;
  const bool pressed = d.barostat != Barostat::none;
  const Bath own{d.temperature, pressed ? d.pressure * kMonteCarloPressureUnitsPerBar : 0,
                 d.freedom.tension * kEnergyPerTensionArea};
  const std::vector<Entrant> entrants =
      ensemble.gather(Entrant{own, job.settings.start.continues ? job.start_temperature.value_or(0) : 0});
  check_alike(job, ensemble);

  const io::ExchangeKind kind = job.command_line.exchange;
  const bool by_temperature = kind == io::ExchangeKind::temperature;
  const std::vector<int> order =
      order_by(entrants, [&](const Entrant& each) { return by_temperature ? each.bath.temperature : 0; });
  std::vector<Bath> baths(order.size());
  std::ranges::transform(order, baths.begin(), [&](int replica) { return entrants[replica].bath; });
  if (!by_temperature) return {kind, baths, order};

  compare_references(job, ensemble, warnings);
  check_temperature_is_new(job, entrants);
  return {kind, baths, order_to_start_in(job, entrants, order, warnings)};
}

}  // namespace mdgpu
