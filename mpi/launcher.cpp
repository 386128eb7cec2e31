// Checks the MPI flags, opens the devices of all ranks, and divides a job among the ranks.
#include "mpi/launcher.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <cstdio>
#include <set>
#include <thread>

#include "io/common/text.h"
#include "mpi/replicated_domain.h"
#include "mpi/scaling_model.h"
#include "mpi/subdomain.h"

namespace mdgpu::mpi {
namespace {

// Gathers the warnings of all ranks, without duplicates.
io::Warnings all_warnings(MpiCommunicator& world, const io::Warnings& own) {
  io::Warnings all;
  for (size_t k = 0, most = std::ranges::max(world.all_gather(own.size())); k < most; ++k)
    for (const std::string& text : world.all_gather_texts(k < own.size() ? own[k] : ""))
      if (!text.empty() && std::ranges::find(all, text) == all.end()) all.push_back(text);
  return all;
}

// Refuses a mixture of GPU and CPU ranks: the slowest rank would set the pace, and the bits of the result
// would depend on which rank owns which atoms.
void refuse_mixture(MpiCommunicator& world, const io::DeviceInfo& device) {
  const auto* cpu = std::get_if<io::CpuInfo>(&device.processor);
  const std::vector<std::string> reasons =
      world.all_gather_texts(cpu ? fmt::format("on {} has none, because {}", device.host, cpu->reason) : "");
  const auto on_cpu = std::ranges::find_if_not(reasons, &std::string::empty);
  if (on_cpu != reasons.end() && std::ranges::any_of(reasons, &std::string::empty))
    throw io::Error("--device",
                    "some ranks have a GPU, but rank {} {}; leave that host out, or give --device cpu",
                    on_cpu - reasons.begin(), *on_cpu);
}

// Asks the model whether fewer ranks would do. Peers are taken to be on NVLink, the fastest link, so that the
// advice is never too few ranks.
std::optional<std::string> advise_on_ranks(const Job& job, int ranks, const Circumstances& circumstances,
                                           int threads) {
  const Workload workload{job.system.atom_count(),
                          job.system.is_periodic() ? std::optional(job.start.cell) : std::nullopt,
                          job.start.grid,
                          job.settings.forces,
                          job.settings.dynamics.time_step,
                          job.settings.dynamics.barostat != Barostat::none};
  const Network& network = circumstances.several_hosts  ? kInfiniBand
                           : circumstances.through_host ? kThroughHost
                           : circumstances.on_gpu       ? kNvLink
                                                        : kSharedMemory;
  const Machine machine = circumstances.on_gpu ? Machine::h100() : Machine::cores(threads);
  return judge_rank_count(workload, ranks, machine, network);
}

}  // namespace

void MpiLauncher::configure(const io::CommandLine& command_line) {
  Launcher::configure(command_line);
  // This warning must precede any error that has the same cause. It is not an error itself, since tasks that
  // run different jobs (a task farm) are legitimate.
  const auto tasks = static_cast<int>(io::integer_in_environment("SLURM_STEP_NUM_TASKS").value_or(1));
  if (tasks > 1 && world_.size() == 1 && !member())
    std::fprintf(stderr,
                 "mdgpu: warning: srun has started %d tasks, but MPI has not joined them, so this one runs "
                 "alone; if they are meant to share one run, use srun --mpi=pmix (--mpi=pmi2 for MPICH), or "
                 "mpirun\n",
                 tasks);
  if (command_line.starts_replicas()) return;  // The other checks apply to each replica's ranks.
  if (command_line.pme_ranks > world_.size())
    throw io::Error("--pme-ranks", "{} is more than the job's {}; lower it", command_line.pme_ranks,
                    io::counted(world_.size(), "rank"));
  if (const auto& shape = command_line.domains;
      shape && int64_t{(*shape)[0]} * (*shape)[1] * (*shape)[2] != world_.size())
    throw io::Error("--domains", "{} x {} x {} is not the job's {}; mend it, or leave it out", (*shape)[0],
                    (*shape)[1], (*shape)[2], io::counted(world_.size(), "rank"));
}

Device MpiLauncher::open_device(DeviceReport& report) {
  Device device = Launcher::open_device(report);
  const auto count = static_cast<int>(world_.host_ranks().size());
  refuse_mixture(world_, device.info);
  report.devices = boost::join(world_.all_gather_texts(io::format_device(device.info, world_.rank())), "");
  report.warnings = all_warnings(world_, device.warnings);
  context_.emplace(connect(world_, *device.backend, command_line().halo, report.warnings));

  const auto* gpu = std::get_if<io::GpuInfo>(&device.info.processor);
  threads_ = gpu ? 1 : std::get<io::CpuInfo>(device.info.processor).threads;
  const std::vector<std::string> cards = world_.all_gather_on_host(gpu ? gpu->uuid : "");
  circumstances_.on_gpu = gpu != nullptr;
  circumstances_.oversubscribed =
      world_.any(gpu ? std::set(cards.begin(), cards.end()).size() < cards.size()
                     : count * threads_ > static_cast<int>(std::thread::hardware_concurrency()));
  return device;
}

// Only dynamics in a box gains from pushed messages. Other jobs wait for the host all the time.
void MpiLauncher::choose_transport(const Job& job, DeviceReport& report) {
  RankContext& context = context_.value();
  const bool is_required = command_line().halo != io::Halo::automatic;
  const bool takes_steps = !job.settings.minimises() && job.settings.steps > 0;
  if (!job.system.is_periodic() || (!takes_steps && !is_required)) context.stop_pushing(Link::no_steps);
  if (context.pushes() && takes_steps) try_pushed_messages(context, decompose(job), job, is_required, report);
  std::ranges::move(describe_links(context), std::back_inserter(report.notes));
  circumstances_.several_hosts = std::ssize(world_.host_ranks()) < world_.size();
  circumstances_.through_host = circumstances_.on_gpu && !circumstances_.several_hosts &&
                                (context.uses(Way::mpi) || context.uses(Way::shared_memory));
  if (const auto warning = advise_on_ranks(job, world_.size(), circumstances_, threads_))
    report.warnings.push_back(*warning);
}

Decomposition MpiLauncher::decompose(const Job& job) const {
  const io::CommandLine& flags = command_line();
  const ForceSettings& settings = job.settings.forces;
  const Vec3i shape = flags.domains
                          ? std::bit_cast<Vec3i>(*flags.domains)
                          : choose_shape(world_.size(), job.start.cell,
                                         settings.cutoff + settings.halo_margin_on(circumstances_.on_gpu));
  const int pme_ranks = std::min(flags.pme_ranks > 0 ? flags.pme_ranks : world_.size(),
                                 pme_model(circumstances_.on_gpu, settings, job.start.grid).slabs);
  return {shape, pme_ranks, kTransformWork};
}

std::unique_ptr<Domain> MpiLauncher::make_domain(Backend& backend, const Job& job, DeviceReport& report) {
  const ForceSettings& settings = job.settings.forces;
  const std::string ranks = io::counted(world_.size(), "rank");
  if (!job.system.is_periodic()) {
    report.notes.push_back(
        fmt::format("Running on {}, which all have every atom and share the pair sums", ranks));
    if (world_.size() == 1) return Launcher::make_domain(backend, job, report);
    return std::make_unique<ReplicatedDomain>(backend, job.system, job.start, settings, world_);
  }
  Decomposition decomposition = decompose(job);
  const Vec3i shape = decomposition.shape();
  std::vector<int> pme_ranks = decomposition.pme_ranks();
  std::ranges::sort(pme_ranks);
  report.notes.push_back(fmt::format("Running on {}, in {} x {} x {} domains, with PME on {}", ranks, shape.x,
                                     shape.y, shape.z, name_ranks(pme_ranks)));
  if (world_.size() == 1) return Launcher::make_domain(backend, job, report);
  return std::make_unique<Subdomain>(context_.value(), std::move(decomposition), job.system, job.start,
                                     job.settings);
}

std::vector<std::string> MpiLauncher::describe_timings(const RankTimings& own) {
  if (own.steps == 0) return {};
  return format_timings(world_.all_gather(own), own.steps, circumstances_);
}

std::string MpiLauncher::check_links() {
  if (world_.size() == 1) return Launcher::check_links();
  DeviceReport report;
  const Device device = open_device(report);
  std::string text = report.devices + "\n" + measure_links(context_.value());
  for (const std::string& warning : report.warnings) text += "Warning: " + warning + "\n";
  return text;
}

std::unique_ptr<Launcher> MpiLauncher::split(int replica, EnsembleMember& member) {
  const auto leave = [&member](const std::string& message) { member.fail(message); };
  return std::make_unique<MpiLauncher>(std::make_unique<MpiCommunicator>(world_, replica, leave), &member);
}

}  // namespace mdgpu::mpi
