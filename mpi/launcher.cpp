// Opens the ranks' devices together, and shares a job out among them.
#include "mpi/launcher.h"

#include <algorithm>
#include <cstdio>
#include <set>
#include <thread>

#include "engine/job/job.h"
#include "engine/parallel/replica_communicator.h"
#include "engine/parallel/slurm.h"
#include "engine/system/implicit_solvent.h"
#include "io/common/plural.h"
#include "mpi/subdomain.h"

namespace mdgpu::mpi {
namespace {

// Every rank's warnings, each once.
io::Warnings all_warnings(MpiCommunicator& world, const io::Warnings& own) {
  io::Warnings all;
  for (size_t k = 0, most = std::ranges::max(world.all_gather(own.size())); k < most; ++k)
    for (const std::string& text : world.all_gather_texts(k < own.size() ? own[k] : ""))
      if (!text.empty() && std::ranges::find(all, text) == all.end()) all.push_back(text);
  return all;
}

// The slowest rank sets the pace, and the bits would depend on who has which atoms.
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

}  // namespace

void MpiLauncher::configure(const io::CommandLine& command_line) {
  world_.set_timeout(command_line.timeout);
  // Ahead of any error that follows from it. Tasks that run different jobs are a task farm, and may go on.
  if (const int tasks = slurm_task_count(); tasks > 1 && size() == 1 && !ensemble())
    std::fprintf(stderr,
                 "mdgpu: warning: srun has started %d tasks, but MPI has not joined them, so this one runs "
                 "alone; if they are meant to share one run, use srun --mpi=pmix (--mpi=pmi2 for MPICH), or "
                 "mpirun\n",
                 tasks);
  if (command_line.starts_replicas()) return;  // The rest is for the ranks of each copy.
  if (command_line.pme_ranks > world_.size())
    throw io::Error("--pme-ranks", "{} is more than the job's {}; lower it", command_line.pme_ranks,
                    io::counted(world_.size(), "rank"));
  if (const auto& shape = command_line.domains;
      shape && int64_t{(*shape)[0]} * (*shape)[1] * (*shape)[2] != world_.size())
    throw io::Error("--domains", "{} x {} x {} is not the job's {}; mend it, or leave it out", (*shape)[0],
                    (*shape)[1], (*shape)[2], io::counted(world_.size(), "rank"));
}

std::string MpiLauncher::broadcast(const std::function<std::string()>& make) {
  return world_.broadcast(leads() ? make() : "");
}

bool MpiLauncher::any(bool own) {
  uint64_t word = own;
  world_.all_reduce_max({&word, 1});
  return word;
}

Device MpiLauncher::open_device(const io::CommandLine& command_line, DeviceReport& device_report) {
  const std::vector<int>& here = world_.host_ranks();
  const auto count = static_cast<int>(here.size());
  Device device =
      ensemble()
          ? ensemble()->open_device()
          : mdgpu::open_device(
                command_line, {static_cast<int>(std::ranges::find(here, world_.rank()) - here.begin()), count,
                               [&](const std::string& own) { return world_.all_gather_on_host(own); }});
  refuse_mixture(world_, device.info);
  for (const std::string& block : world_.all_gather_texts(io::format_device(device.info, world_.rank())))
    device_report.devices += block;
  device_report.warnings = all_warnings(world_, device.warnings);
  const RankContext& context = context_.emplace(connect(world_, device, command_line.halo, device_report));

  const auto* gpu = std::get_if<io::GpuInfo>(&device.info.processor);
  threads_ = gpu ? 1 : std::get<io::CpuInfo>(device.info.processor).threads;
  const std::vector<std::string> cards = world_.all_gather_on_host(gpu ? gpu->uuid : "");
  const auto has = [&](Link link) { return std::ranges::find(context.links, link) != context.links.end(); };
  circumstances_ = {
      .on_gpu = context.on_gpu,
      .oversubscribed = any(gpu ? std::set(cards.begin(), cards.end()).size() < cards.size()
                                : count * threads_ > static_cast<int>(std::thread::hardware_concurrency())),
      .several_hosts = has(Link::other_host),
      .through_host = has(Link::no_peer_access) || has(Link::wrong_data) || has(Link::asked_for)};
  return device;
}

std::unique_ptr<Domain> MpiLauncher::make_domain(Backend& backend, const Job& job,
                                                 DeviceReport& device_report) {
  const io::CommandLine& command_line = job.command_line;
  const ForceSettings& settings = job.settings.forces;
  const std::string ranks = io::counted(size(), "rank");
  const bool on_gpu = circumstances_.on_gpu;
  if (const auto warning =
          judge_rank_count(world_.size(), job.system.is_periodic() ? command_line.pme_ranks : 0,
                           job.system.atom_count(), on_gpu, threads_))
    device_report.warnings.push_back(*warning);
  if (!job.system.is_periodic()) {
    device_report.notes.push_back(
        fmt::format("Running on {}, which all have every atom and share the pair sums", ranks));
    return make_nonperiodic_domain(backend, job.system, job.start, settings, *this);
  }
  const Vec3i shape = command_line.domains ? std::bit_cast<Vec3i>(*command_line.domains)
                                           : choose_shape(world_.size(), job.start.cell,
                                                          settings.cutoff + backend.default_skin());
  Decomposition decomposition(shape, command_line.pme_ranks, usual_pme_work(on_gpu));
  device_report.notes.push_back(fmt::format("Running on {}, in {} x {} x {} domains, with PME on {}", ranks,
                                            shape.x, shape.y, shape.z,
                                            name_ranks(decomposition.pme_ranks())));
  if (world_.size() == 1) return Communicator::make_domain(backend, job, device_report);
  return make_subdomain(context_.value(), std::move(decomposition), circumstances_, job.system, job.start,
                        settings);
}

std::vector<std::string> MpiLauncher::timings_of(const NonperiodicTimes& times) {
  if (size() == 1 || times.evaluations == 0) return {};
  RankTimings own{};
  own.seconds[kPairs] = times.on_forces - times.waiting;
  own.seconds[kHaloWait] = times.waiting;
  own.seconds[kUpdate] = std::max(0.0, times.in_all - times.on_forces);
  own.atoms = times.atoms;
  own.first_share = own.share = 1;
  return format_timings(world_.all_gather(own), times.evaluations, circumstances_);
}

std::string MpiLauncher::list_devices() {
  std::string text;
  for (const std::string& host :
       world_.all_gather_texts(world_.rank() == world_.host_ranks()[0] ? Communicator::list_devices() : ""))
    text += host;
  return text;
}

std::string MpiLauncher::check_links(const io::CommandLine& command_line) {
  if (world_.size() == 1) return Communicator::check_links(command_line);
  DeviceReport device_report;
  const Device device = open_device(command_line, device_report);
  std::string text = device_report.devices + "\n" + measure_links(context_.value());
  for (const std::string& warning : device_report.warnings) text += "Warning: " + warning + "\n";
  return text;
}

std::vector<std::string> MpiLauncher::all_gather_texts(const std::string& own, bool without_timeout) {
  const double usual = world_.timeout();
  if (without_timeout) world_.set_timeout(INFINITY);
  std::vector<std::string> texts = world_.all_gather_texts(own);
  world_.set_timeout(usual);
  return texts;
}

void MpiLauncher::ship(std::span<const Parcel> out, std::span<const Parcel> in) {
  Requests requests;
  for (const auto& [from, bytes] : in) world_.receive(bytes.data(), bytes.size(), from, 0, requests);
  for (const auto& [to, bytes] : out) world_.send(bytes.data(), bytes.size(), to, 0, requests);
  world_.wait(requests);
}

std::unique_ptr<Communicator> MpiLauncher::split(int replica, ReplicaCommunicator& ensemble) {
  const auto leave = [&ensemble](const std::string& message) { ensemble.fail(message); };
  return std::make_unique<MpiLauncher>(std::make_unique<MpiCommunicator>(world_, replica, leave), ensemble);
}

}  // namespace mdgpu::mpi
