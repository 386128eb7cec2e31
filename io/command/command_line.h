// Amber's command-line flags, and mdgpu's own.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/files/run_files.h"

namespace mdgpu::io {

enum class Device { automatic, cpu, gpu };
enum class Halo { automatic, peer, mpi };

inline constexpr int most_replicas = 4096;
inline constexpr const char* device_variable = "MDGPU_DEVICE";  // Stands for --device.

struct CommandLine : JobOptions {  // -suffix has been applied to the files.
  bool help = false, version = false, check = false;
  std::optional<double> max_hours;
  double checkpoint_minutes = 10;
  Device device = Device::automatic;
  std::optional<int> gpu_index;  // Set by `--device N`, along with Device::gpu.
  bool device_from_environment = false;
  std::string amber_name;  // If the program was started as pmemd.cuda or the like, which asks for a GPU.
  std::optional<int> threads;
  bool graphs = true;
  std::map<std::string, std::string> tuning;  // --tune, by name
  bool profile = false;
  bool list_devices = false;

  std::string groupfile;
  int groups = 0, replicas = 0;    // -ng and --replicas; 0 if not given.
  std::vector<std::string> words;  // After the program's name.

  // For mdgpu.mpi. One process has no use for them.
  bool check_links = false;
  Halo halo = Halo::automatic;
  int pme_ranks = 1;
  std::optional<std::array<int, 3>> domains;  // along x, y and z
  double timeout = 600;                       // s

  bool starts_replicas() const { return !replica && (replicas > 0 || !groupfile.empty()); }
};

// Takes main's arguments. Throws Error.
CommandLine parse_command_line(int count, const char* const* words);

// That of one copy: the flags of the whole but --threads, and then its own. Outputs that keep their default
// names get its number. Under --replicas all do, and so does an input that exists only with that number.
CommandLine parse_replica(const CommandLine& whole, const std::vector<std::string>& own,
                          const Replica& replica);

std::string help_text();
std::string version_text();

}  // namespace mdgpu::io
