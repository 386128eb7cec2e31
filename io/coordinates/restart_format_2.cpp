// Gives keys to the numbers of a format-2 checkpoint, which were stored by position. These lists describe
// existing files, so they must never change.
#include <cstdio>

#include "io/common/text.h"
#include "io/coordinates/restart_formats.h"

namespace mdgpu::io {
namespace {

void add_table(NamedNumbers& stored, const std::string& name) {
  stored.add_key(name, 2);
  stored.add_key("unused", 8);  // Flags for the optional lines of mdout; the job itself decides those.
  for (const std::string_view term : split_words(
           "temperature pressure etot ektot eptot bond angle dihedral vdw14 elec14 vdw elec restraint ekcmt "
           "virial volume density cmap urey_bradley improper egb esurf field surface_tension nmr_bond "
           "nmr_angle nmr_torsion"))
    stored.add_key(fmt::format("{}.{}", name, term), 1);
}

// The barostat's tally comes first, then three numbers for each restraint, and then the state of the
// minimiser or of replica exchange. The file does not store the number of restraints, so it is deduced from
// the length that the other parts leave.
void add_memory(Checkpoint& run, std::size_t atoms) {
  NamedNumbers& memory = run.memory;
  const std::size_t size = memory.numbers.size();
  std::size_t replicas = 0, end = 2;  // `end` is the index after the restraints' numbers.
  if (const auto found = run.fingerprint.find("-rem"); found != run.fingerprint.end())
    std::sscanf(found->second.c_str(), "copy %*d of %zu", &replicas);
  // The minimiser's first number is its count of cycles, and its seventh is the length of its history.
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
