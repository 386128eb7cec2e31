// The order in which restart format 2 stored the numbers of a checkpoint. These lists must never change.
#include "io/common/text.h"
#include "io/coordinates/restart_formats.h"

namespace mdgpu::io {
namespace {

void add_table(NamedNumbers& stored, const std::string& name) {
  stored.add_key(name, 2);
  stored.add_key("unused", 8);  // Which lines mdout has, which now follows from the job.
  for (const std::string_view term : split_words(
           "temperature pressure etot ektot eptot bond angle dihedral vdw14 elec14 vdw elec restraint ekcmt "
           "virial volume density cmap urey_bradley improper egb esurf field surface_tension nmr_bond "
           "nmr_angle nmr_torsion"))
    stored.add_key(fmt::format("{}.{}", name, term), 1);
}

// The barostat's tally and three numbers for each restraint come first. Then follows the state of a minimiser
// or of replica exchange. The file does not count the restraints, so their number is found from what is left
// over.
void add_memory(Checkpoint& run, std::size_t atoms) {
  NamedNumbers& memory = run.memory;
  const std::size_t size = memory.numbers.size();
  std::size_t replicas = 0, end = 2;  // Of the restraints.
  if (const auto found = run.fingerprint.find("-rem"); found != run.fingerprint.end())
    std::sscanf(found->second.c_str(), "copy %*d of %zu", &replicas);
  // A minimiser starts with its count of cycles, and its seventh number is the length of its history.
  constexpr std::size_t scalars = 7 + 37;
  const auto minimiser_fits = [&] {
    const double vectors =
        static_cast<double>(9 * atoms) + memory.numbers[end + 6] * static_cast<double>(2 + 6 * atoms);
    return memory.numbers[end] == static_cast<double>(run.step) &&
           (end + scalars == size || static_cast<double>(size - end - scalars) == vectors);
  };
  const bool minimises = run.fingerprint.contains("imin");
  while (minimises ? end + scalars < size && !minimiser_fits() : end + 6 * replicas < size) end += 3;
  memory.add_key("barostat.tally", 2);
  memory.add_key("restraints.steering", end - 2);
  memory.add_key("exchange.holders", replicas);
  memory.add_key("exchange.tallies", 5 * replicas);
  if (!minimises) return;
  memory.add_key("minimiser.progress", 7);
  add_table(memory, "minimiser.energies");
  memory.add_key("minimiser.vectors", size - end - scalars);
}

}  // namespace

void add_keys_of_format_2(Checkpoint& run, NamedNumbers& offsets, std::size_t atoms) {
  for (const std::string_view flag : split_words("-o -x -frc -v -e DUMPAVE --energy-log -remlog"))
    offsets.add_key(flag, 2);
  for (const std::string name : {"run", "window"}) {
    run.averages.add_key(name + ".count", 1);
    add_table(run.averages, name + ".mean");
    add_table(run.averages, name + ".squares");
  }
  add_table(run.averages, "latest");
  for (const char* key : {"latest.rms_force", "latest.largest_force", "latest.largest_force_atom"})
    run.averages.add_key(key, 1);
  add_memory(run, atoms);
}

}  // namespace mdgpu::io
