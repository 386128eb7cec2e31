// Lists and checks the replicas, and gives each replica of this process a thread, a share of the cores and a
// launcher.
#include "engine/run/command.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "io/command/groupfile.h"

namespace mdgpu {
namespace {

using Replicas = std::vector<io::CommandLine>;

bool depends_on_seed(const Settings& settings) {
  const DynamicsSettings& d = settings.dynamics;
  return (d.thermostat != Thermostat::none && d.thermostat != Thermostat::berendsen) ||
         d.barostat == Barostat::monte_carlo ||
         (!settings.start.reads_velocities && settings.start.temperature > 0);
}

void check_together(const Replicas& replicas, io::Warnings& warnings) {
  // Until its mdin is read, a replica has the outputs that every job has.
  auto plans = mapped(replicas, [](const io::CommandLine& each) { return io::plan_files(each, {}); });
  std::set<std::tuple<std::string, std::string, std::string, std::string, int>> runs;
  size_t repeats = 0;
  for (size_t k = 0; k < replicas.size(); ++k) {
    try {
      const Job job = load_mdin(replicas[k], Communicator::alone());
      plans[k] = job.files;
      const io::FileNames& files = replicas[k].files;
      const int seed = depends_on_seed(job.settings) ? job.settings.start.seed : 0;
      repeats += !runs.emplace(files.mdin, files.topology, files.coordinates, files.reference, seed).second;
    } catch (const io::Error&) {
      // The replica will meet the same error when it loads its job, report it, and write nothing.
    }
  }
  io::check_apart(replicas, plans);
  if (repeats > 0 && !replicas[0].in_lockstep() && replicas[0].lambdas.empty())
    warnings.push_back(fmt::format(
        "{} of the {} replicas will only repeat another, bit for bit; give them different starts, or ig = -1 "
        "with a thermostat or velocities that are random",
        repeats, replicas.size()));
}

Replicas plan_replicas(const io::CommandLine& whole, Communicator& processes) {
  const std::string groupfile = processes.broadcast(
      [&] { return whole.replicas > 0 ? "" : io::read_input(whole.groupfile, io::largest_groupfile); });
  const int seed = std::stoi(processes.broadcast([] { return std::to_string(draw_seed()); }));
  io::Warnings warnings;
  Replicas replicas = io::list_replicas(whole, groupfile, seed, warnings);
  // The windows of --lambdas exchange if their mdin asks for it. Its errors are thus also reported only once.
  if (!whole.lambdas.empty()) {
    io::Warnings repeated_later;
    const std::string& path = replicas[0].files.mdin;
    io::Mdin mdin = io::parse_mdin(read_shared(path, io::largest_mdin, processes), path, repeated_later);
    io::choose_window(mdin, whole.lambdas, 0);
    if (mdin.numexchg > 0)
      for (io::CommandLine& each : replicas) each.exchange = io::ExchangeKind::hamiltonian;
  }
  if (processes.is_root()) {
    check_together(replicas, warnings);
    for (const std::string& warning : warnings) std::fprintf(stderr, "mdgpu: warning: %s\n", warning.c_str());
  }
  processes.barrier();  // The other ranks must not go on if rank 0 refuses the replicas.
  return replicas;
}

// Divides the number of threads that the user has given among this process's members. If the user has given
// none, each member takes its share of the cores when it opens its device.
void share_threads(const io::CommandLine& whole, const ReplicaHub& hub, Replicas& replicas) {
  if (!whole.threads && !std::getenv("OMP_NUM_THREADS")) return;
  const Range members = hub.local(), threads{0, cpu_threads(whole)};
  for (int member = members.first; member < members.end; ++member)
    if (std::optional<int>& own = replicas[hub.replica_of(member)].threads; !own)
      own = std::max(1, threads.part(member - members.first, members.size()).size());
}

// Runs one member of the hub to its end. Returns the last message of every member.
std::vector<Message> run_member(Launcher& whole, ReplicaHub& hub, int number, const Replicas& replicas,
                                const std::atomic<bool>& stop) {
  const int replica = hub.replica_of(number);
  const io::CommandLine& command_line = replicas[replica];
  EnsembleMember member(hub, number, command_line, whole);
  const std::unique_ptr<Launcher> launcher =
      hub.members() > hub.replicas() ? whole.split(replica, member) : whole.Launcher::split(replica, member);
  try {
    launcher->configure(command_line);
    if (command_line.check) {
      const std::string text = check_job(command_line, launcher->communicator());
      launcher->communicator().barrier();
      member.leave(ReplicaStatus::finished, text);
    } else {
      run_job(*launcher, stop);
    }
  } catch (const std::exception& error) {
    launcher->fail(io::explain(error));
  }
  return member.last_messages();
}

}  // namespace

Outcome run_ensemble(Launcher& launcher, std::atomic<bool>& stop) {
  const io::CommandLine& whole = launcher.command_line();
  Communicator& processes = launcher.communicator();
  Replicas replicas = plan_replicas(whole, processes);
  ReplicaHub hub(processes, static_cast<int>(replicas.size()), stop,
                 [&](const std::string& message) { launcher.fail(message); });
  share_threads(whole, hub, replicas);
  const Range members = hub.local();
  // CUDA has 8 hardware queues by default, and streams that share a queue wait for each other.
  if (members.size() > 1) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  // Each replica keeps some files open, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  std::vector<std::jthread> threads;
  std::vector<Message> messages;
  try {
    for (int member = members.first + 1; member < members.end; ++member)
      threads.emplace_back([&, member] { run_member(launcher, hub, member, replicas, stop); });
    messages = run_member(launcher, hub, members.first, replicas, stop);
  } catch (const std::exception& error) {  // Threads that have already started would wait for ever.
    launcher.fail("the replicas cannot be started: " + io::explain(error));
  }
  if (whole.check && processes.is_root())
    for (const io::CommandLine& each : replicas)
      fmt::print("Replica {}:\n{}", each.replica->number(), messages[hub.root_of(each.replica->index)].text);
  return any_is(messages, ReplicaStatus::stopped) ? Outcome::stopped : Outcome::finished;
}

}  // namespace mdgpu
