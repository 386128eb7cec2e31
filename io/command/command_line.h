// Amber's command-line flags, and mdgpu's own.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/files/files.h"
#include "io/files/run_files.h"
#include "io/logs/exchange_log.h"
#include "io/mdin/mdin.h"

namespace mdgpu::io {

enum class Device { automatic, cpu, gpu };
enum class Halo { automatic, peer, mpi };

inline constexpr int most_replicas = 4096;
inline constexpr const char* device_variable = "MDGPU_DEVICE";  // Stands for --device.

// One of the several simulations of an ensemble.
struct Replica {
  int index = 0, count = 1;
  std::string origin{};  // `groupfile:7`; empty under --replicas
  int drawn_seed = 0;    // For ig = -1. It is the same for all copies, which add their index.

  std::string number() const;  // As in file names: `002`.
  std::string name() const { return "copy " + number(); }
};

struct CommandLine {
  bool help = false;
  bool version = false;
  bool overwrite = false;
  bool append = false;           // -A, which wins over -O for the files that grow.
  bool check = false;            // --check
  bool check_mdin_only = false;  // --check with neither -p nor -c.
  bool resume = false, fresh = false;
  std::optional<double> max_hours;
  double checkpoint_minutes = 10;
  FileNames files;  // -suffix has been applied.
  Device device = Device::automatic;
  std::optional<int> gpu_index;  // Set by `--device N`, along with Device::gpu.
  bool device_from_environment = false;
  std::string amber_name;  // If the program was started as pmemd.cuda or the like, which asks for a GPU.
  std::optional<int> threads;
  std::optional<double> skin;  // Å
  bool graphs = true;
  std::map<std::string, std::string> tuning;  // --tune, by name
  bool profile = false;
  bool list_devices = false;

  std::string groupfile;
  int groups = 0, replicas = 0;  // -ng and --replicas; 0 if not given.
  ExchangeKind exchange = ExchangeKind::none;
  std::optional<Replica> replica;  // Set in the command line of each copy.
  std::vector<std::string> words;  // After the program's name.

  // For mdgpu.mpi. One process has no use for them.
  bool check_links = false;
  Halo halo = Halo::automatic;
  int pme_ranks = 1;
  std::optional<std::array<int, 3>> domains;  // along x, y and z
  double timeout = 600;                       // s

  bool starts_replicas() const { return !replica && (replicas > 0 || !groupfile.empty()); }
  // Unlike --resume, this starts afresh where it finds no unfinished run of the same job.
  bool resumes_if_it_can() const { return (overwrite || append) && !resume && !fresh; }
  bool exchanges() const { return exchange != ExchangeKind::none; }
  Opening opening() const { return append ? Opening::append : Opening::afresh; }
};

// Takes main's arguments. Throws Error.
CommandLine parse_command_line(int count, const char* const* words);

// That of one copy: the flags of the whole but --threads, and then its own. Outputs that keep their default
// names get its number. Under --replicas all do, and so does an input that exists only with that number.
CommandLine parse_replica(const CommandLine& whole, const std::vector<std::string>& own,
                          const Replica& replica);

// Under --replicas, gives a copy its own seed and DUMPAVE.
void adapt_to_replica(Mdin& mdin, const CommandLine& command_line);

// What a run will write, for check_outputs().
OutputPlan plan_outputs(const CommandLine& command_line, const Mdin& mdin);

std::string help_text();
std::string version_text();

}  // namespace mdgpu::io
