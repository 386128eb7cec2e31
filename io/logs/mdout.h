// Formats mdout and mdinfo. Other programs parse them, so headings, labels and line order are Amber's, and
// mdgpu's own lines start with `|`. A run appends, in this order: the preamble, energies and notes, averages,
// barostat counts, timings. A minimisation has its closing lines in place of the averages.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "io/common/geometry.h"
#include "io/logs/energy_text.h"
#include "io/mdin/mdin.h"
#include "io/topology/parm7.h"

namespace mdgpu::io {

struct GpuInfo {
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES
  int device_count = 0;
  int device_id = 0;
  std::string name;
  std::int64_t memory_mib = 0;
  int multiprocessors = 0;
  double clock_ghz = 0;
  std::optional<int> physical_index;  // As nvidia-smi counts; unknown without NVML.
  std::string pci_bus_id;
  std::string uuid;
  std::string driver_version{};
  std::string cufft_version{};
};

struct CpuInfo {
  std::string reason;  // Why the run is not on a GPU.
  int threads = 0;
  std::string simd_target;
};

struct DeviceInfo {
  std::variant<CpuInfo, GpuInfo> processor;
  std::string host{};
  std::string cores{};  // The cores that the process may run on, as in `0-7,16-23`.
};

// Formats the DEVICE INFO block of one process. `rank` is given under MPI.
std::string format_device(const DeviceInfo& device, std::optional<int> rank = std::nullopt);

// What the engine has settled before the first step.
struct RunSetup {
  std::string devices;  // From format_device.
  Box box;              // This and the next two are not used under ntb=0.
  std::array<int, 3> pme_grid{};
  double ewald_coefficient = 0;
  int seed = 0;
  double begin_time = 0;     // ps
  std::string control_data;  // Further lines for section 2.
  std::string coordinates_title;
  std::vector<std::string> notes;
};

// Formats mdout from the banner to the heading of section 4.
std::string format_preamble(const JobOptions& options, const Mdin& mdin, const Topology& topology,
                            const RunSetup& setup);

// Parsers and workflows search for some markers anywhere in a line, so in the user's text this changes them
// to lower case. It also makes the text printable.
std::string harmless(std::string_view text, std::size_t width = std::string_view::npos);

// Starts each line of the text with `|`, so that parsers skip it.
std::string format_note(std::string_view text);

std::string format_barostat_counts(std::int64_t attempts, std::int64_t successes);

struct Timings {
  struct Interval {
    std::int64_t steps = 0;
    double seconds = 0;
  };
  Interval recent;  // Left out if it has no steps.
  Interval all;
  std::int64_t total_steps = 0;  // nstlim
  double dt = 0;                 // ps
  double setup_seconds = 0;
  bool minimisation = false;       // Leaves out the speeds.
  std::int64_t earlier_steps = 0;  // Steps taken before the run was resumed; `all` leaves them out.

  std::int64_t done() const { return earlier_steps + all.steps; }
};

// Formats section 5. Workflows take it as the sign of success, so only a finished run may write it.
std::string format_timings(const Timings& timings);

std::string format_mdinfo(const EnergyTable& energies, const Timings& timings);

// Formats a line such as ` 42.0%  310.52 ns/day  299.8 K  3.2 hours left`, with no line end.
std::string format_progress(const EnergyTable& energies, const Timings& timings);

enum class LogState { absent, begun, under_way, finished, other };

struct LoggedRun {
  LogState state = LogState::absent;
  std::int64_t begin = 0;  // The offset of the run's banner in the file, in bytes.
  std::string restart{};

  bool is_unfinished() const { return state == LogState::begun || state == LogState::under_way; }
  bool has_restart(const std::string& path) const;
};

// Describes the last run in an mdout. An empty file counts as absent, and a run is under way once it has
// printed a step past 0. The state is `other` if mdgpu did not write the file, or if it is not a regular
// file.
LoggedRun inspect_mdout(const std::string& path);

}  // namespace mdgpu::io
