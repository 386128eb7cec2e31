// Parses the command line, which takes Amber's flags and mdgpu's own.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/files/run_files.h"

namespace mdgpu::io {

enum class Device { automatic, cpu, gpu };
enum class Halo { automatic, peer, host, mpi };

inline constexpr int most_replicas = 4096;
// The environment variable that stands for --device.
inline constexpr const char* device_variable = "MDGPU_DEVICE";

struct CommandLine : JobOptions {  // The file names include any -suffix.
  bool help = false, version = false, check = false;
  std::optional<double> max_hours;
  double checkpoint_minutes = 10;
  Device device = Device::automatic;
  std::optional<int> gpu_index;  // Set by `--device N`, along with Device::gpu.
  bool device_from_environment = false;
  std::string amber_name;  // The program's name, if it is pmemd.cuda or the like; that asks for a GPU.
  std::optional<int> threads;
  bool graphs = true;
  std::map<std::string, std::string> tuning;  // --tune, by name
  bool profile = false;
  bool list_devices = false;

  std::string groupfile;
  int groups = 0, replicas = 0;    // -ng and --replicas; 0 if not given.
  std::vector<std::string> words;  // The arguments after the program's name.

  // The flags of mdgpu.mpi, which a single process has no use for.
  bool check_links = false;
  Halo halo = Halo::automatic;
  int pme_ranks = 0;                          // 0 for as many as the grid allows
  std::optional<std::array<int, 3>> domains;  // along x, y and z
  double timeout = 600;                       // s

  bool starts_replicas() const { return !replica && (replicas > 0 || !groupfile.empty()); }
};

// Takes main's arguments. Throws Error.
CommandLine parse_command_line(int count, const char* const* words);

// Returns the command line of one replica: the flags of the whole ensemble, except --threads, followed by its
// `own`. Outputs that keep their default names get the replica's number. Under --replicas all outputs get it,
// and so does an input file that exists only under numbered names.
CommandLine parse_replica(const CommandLine& whole, const std::vector<std::string>& own,
                          const Replica& replica);

std::string help_text();
std::string version_text();

}  // namespace mdgpu::io
