// Lists and checks the copies, and gives each of this process's a thread, its share of the cores and a team.
#include "engine/run/ensemble.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "engine/job/diagnosis.h"
#include "engine/parallel/replica_communicator.h"
#include "engine/run/check.h"
#include "io/command/groupfile.h"
#include "io/files/input_files.h"

namespace mdgpu {
namespace {

using Copies = std::vector<io::CommandLine>;

bool depends_on_seed(const Settings& settings) {
  const DynamicsSettings& d = settings.dynamics;
  return (d.thermostat != Thermostat::none && d.thermostat != Thermostat::weak) ||
         d.barostat == Barostat::monte_carlo ||
         (!settings.start.reads_velocities && settings.start.temperature > 0);
}

void check_together(const Copies& copies, io::Warnings& warnings) {
  std::vector<io::OutputPlan> plans(copies.size());
  std::set<std::tuple<std::string, std::string, std::string, std::string, int>> runs;
  size_t repeats = 0;
  for (size_t k = 0; k < copies.size(); ++k) {
    try {
      const Job job = load_mdin(copies[k], Team::alone());
      plans[k] = io::plan_outputs(copies[k], job.mdin);
      const io::FileNames& files = copies[k].files;
      const int seed = depends_on_seed(job.settings) ? job.settings.start.seed : 0;
      repeats += !runs.emplace(files.mdin, files.topology, files.coordinates, files.reference, seed).second;
    } catch (const io::Error&) {
      // The copy will meet the same error, report it, and write nothing.
    }
  }
  io::check_apart(copies, plans);
  if (repeats > 0 && !copies[0].exchanges())
    warnings.push_back(fmt::format(
        "{} of the {} copies will only repeat another, bit for bit; give them different starts, or ig = -1 "
        "with a thermostat or velocities that are random",
        repeats, copies.size()));
}

Copies plan_copies(const io::CommandLine& whole, Team& processes) {
  const std::string groupfile = processes.from_leader(
      [&] { return whole.replicas > 0 ? "" : io::read_input(whole.groupfile, io::largest_groupfile); });
  const int seed = std::stoi(processes.from_leader([] { return std::to_string(draw_seed()); }));
  io::Warnings warnings;
  Copies copies = io::list_copies(whole, groupfile, seed, warnings);
  if (processes.leads()) {
    check_together(copies, warnings);
    for (const std::string& warning : warnings) std::fprintf(stderr, "mdgpu: warning: %s\n", warning.c_str());
  }
  processes.any(false);  // so that no other process builds on what the leader refuses
  return copies;
}

// Where the user names no number, each seat takes its part of the cores as it opens its device.
void share_threads(const io::CommandLine& whole, const Assembly& assembly, Copies& copies) {
  if (!whole.threads && !std::getenv("OMP_NUM_THREADS")) return;
  const Range seats = assembly.local(), threads{0, cpu_threads(whole)};
  for (int seat = seats.first; seat < seats.end; ++seat)
    if (std::optional<int>& own = copies[assembly.copy_of(seat)].threads; !own)
      own = std::max(1, threads.part(seat - seats.first, seats.size()).size());
}

// Returns what all seats said as they left.
std::vector<Word> take_seat(Assembly& assembly, int number, const Copies& copies,
                            const std::atomic<bool>& stop) {
  const int copy = assembly.copy_of(number);
  const io::CommandLine& command_line = copies[copy];
  Seat seat(assembly, number, command_line);
  const std::unique_ptr<Team> team = assembly.seats() > assembly.copies()
                                         ? assembly.processes().split(copy, seat)
                                         : std::make_unique<Team>(&seat);
  try {
    team->configure(command_line);
    if (command_line.check) {
      const std::string text = check_job(command_line, *team);
      team->any(false);
      seat.leave(Standing::finished, text);
    } else {
      run_job(command_line, *team, stop);
    }
  } catch (const std::exception& error) {
    team->fail(explain(error));
  }
  return seat.last_words();
}

}  // namespace

Outcome run_ensemble(const io::CommandLine& whole, Team& processes, std::atomic<bool>& stop) {
  Copies copies = plan_copies(whole, processes);
  Assembly assembly(processes, static_cast<int>(copies.size()), stop);
  share_threads(whole, assembly, copies);
  const Range seats = assembly.local();
  // Streams that share one of CUDA's queues, of which it has 8 unless told, wait for each other.
  if (seats.size() > 1) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  // Each copy keeps some files open, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  std::vector<std::jthread> threads;
  std::vector<Word> words;
  try {
    for (int seat = seats.first + 1; seat < seats.end; ++seat)
      threads.emplace_back([&, seat] { take_seat(assembly, seat, copies, stop); });
    words = take_seat(assembly, seats.first, copies, stop);
  } catch (const std::exception& error) {  // The threads that there are would wait for ever.
    processes.fail("the copies cannot be started: " + explain(error));
  }
  if (whole.check && processes.leads())
    for (const io::CommandLine& each : copies)
      fmt::print("Copy {}:\n{}", each.copy->number(), words[assembly.leader_of(each.copy->index)].text);
  return std::ranges::count(words, Standing::stopped, &Word::standing) > 0 ? Outcome::stopped
                                                                           : Outcome::finished;
}

}  // namespace mdgpu
