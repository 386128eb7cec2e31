// The calls to PLUMED, and the search for the files that it writes.
#include "engine/methods/plumed/session.h"

#include <fcntl.h>

#include <filesystem>
#include <set>

#include "io/files/files.h"

namespace mdgpu::plumed {
namespace {

namespace fs = std::filesystem;

// A checkpoint names each of PLUMED's files by this prefix and its path.
constexpr std::string_view kFilePrefix = "PLUMED:";

// PLUMED cannot be asked for its files, so they are found among those that the process has open. Their paths
// are relative, so that a job may be moved.
std::set<std::string> files_being_written() {
  std::set<std::string> paths;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    const int flags = fcntl(std::stoi(entry.path().filename()), F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || !entry.is_regular_file(gone)) continue;
    paths.insert(fs::read_symlink(entry, gone).lexically_proximate(fs::current_path()));
  }
  return paths;
}

}  // namespace

std::map<std::string, io::OutputOffset> files_in(const io::Checkpoint& checkpoint) {
  std::map<std::string, io::OutputOffset> files;
  for (const auto& [name, offset] : checkpoint.offsets)
    if (name.starts_with(kFilePrefix)) files[name.substr(kFilePrefix.size())] = offset;
  return files;
}

Session::Session(const std::string& input, const System& system, const Settings& settings,
                 const io::Checkpoint* resumed)
    : system_(system), library_(input) {
  const auto set = [&](const char* key, auto value) { library_.call(key, &value); };
  set("setRealPrecision", int{sizeof(double)});
  set("setMDEnergyUnits", 4.184);  // in kJ/mol
  set("setMDLengthUnits", 0.1);    // in nm
  set("setMDTimeUnits", 1.0);
  set("setMDChargeUnits", 1 / kElementaryCharge);
  set("setKbT", kBoltzmann * settings.dynamics.temperature);
  set("setTimestep", settings.dynamics.time_step);
  set("setNatoms", system.atom_count());
  library_.call("setMDEngine", "mdgpu");
  library_.call("setPlumedDat", input.c_str());
  if (resumed) {
    cut_files_back(*resumed);
    set("setRestart", 1);
  }
  const std::set<std::string> others = files_being_written();
  library_.call("init");
  std::ranges::set_difference(files_being_written(), others, std::back_inserter(files_));
}

Needs Session::begin_step(int64_t step) {
  library_.call("setStepLong", &step);
  library_.call("prepareDependencies");
  Needs needs{.atoms = {}, .energy = library_.get<int>("isEnergyNeeded") != 0};
  const int count = library_.get<int>("createFullList");
  const int* const list = library_.get<const int*>("getFullList");
  needs.atoms = needs.energy ? first_indices(system_.atom_count()) : std::vector(list, list + count);
  library_.call("clearFullList");
  // An idle step keeps the last list, since changing it takes time in proportion to the whole system.
  if (!needs.atoms.empty() && needs.atoms != atoms_) {
    atoms_ = needs.atoms;
    masses_ = mapped(atoms_, [&](int atom) { return system_.masses[system_.mover_of(atom)]; });
    charges_ = mapped(atoms_, [&](int atom) { return system_.charges[atom]; });
    const auto size = static_cast<int>(atoms_.size());
    library_.call("setAtomsNlocal", &size);
    library_.call("setAtomsGatindex", atoms_.data());
  }
  return needs;
}

double Session::compute(Configuration& configuration, bool counts) {
  Vec3d box[3]{};
  if (system_.is_periodic())
    for (int k = 0; k < 3; ++k) box[k] = configuration.cell.vector(k);
  // PLUMED's virial has the other sign.
  Vec3d virial[3]{};
  for (int k = 0; k < 3; ++k) virial[k][k] = -configuration.virial[k];
  const size_t room = std::max<size_t>(atoms_.size(), 1);
  configuration.positions.resize(room);
  configuration.forces.resize(room);
  std::vector<Vec3d> forces = configuration.forces;
  library_.call("setBox", box);
  library_.call("setPositions", configuration.positions.data());
  library_.call("setMasses", masses_.data());
  library_.call("setCharges", charges_.data());
  library_.call("setForces", forces.data());
  library_.call("setVirial", virial);
  library_.call("setEnergy", &configuration.energy);
  library_.call("setStopFlag", &stop_flag_);
  library_.call("shareData");
  library_.call(counts ? "performCalc" : "performCalcNoUpdate");
  for (size_t k = 0; k < room; ++k) configuration.forces[k] = forces[k] - configuration.forces[k];
  for (int k = 0; k < 3; ++k) configuration.virial[k] = -virial[k][k] - configuration.virial[k];
  return library_.get<double>("getBias");
}

std::map<std::string, io::OutputOffset> Session::offsets_of_files() const {
  if (!library_.flush()) throw io::Error("PLUMED", "cannot write its files or its log; check the disk");
  std::map<std::string, io::OutputOffset> offsets;
  for (const std::string& path : files_) offsets[std::string(kFilePrefix) + path] = io::offset_of_file(path);
  return offsets;
}

// A file that PLUMED has begun again since the checkpoint, as it does a grid or a state, is left alone.
void Session::cut_files_back(const io::Checkpoint& checkpoint) {
  stop_flag_ = 0;
  library_.flush();
  for (const auto& [path, offset] : files_in(checkpoint))
    if (io::reaches(path, offset)) io::cut_back(path, offset);
}

}  // namespace mdgpu::plumed
