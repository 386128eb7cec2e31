// Finds out which peer-to-peer links work, by sending a known pattern across each. Asking CUDA is not enough:
// it knows nothing of a GPU that Slurm has hidden, and a motherboard can promise peer access and then lose
// the data.
#include "mpi/links.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "kernels/cuda/backend.h"

namespace mdgpu::mpi {
namespace {

constexpr size_t kTrialWords = 1 << 16;

std::vector<uint32_t> pattern_of(int rank) {
  std::vector<uint32_t> words(kTrialWords);
  std::iota(words.begin(), words.end(), static_cast<uint32_t>(rank * kTrialWords + 1));
  return words;
}

// Tries to copy from the GPU of each other rank on this host, and returns this rank's link to every rank.
std::vector<Link> try_peers(MpiCommunicator& world, Backend& backend) {
  constexpr size_t kBytes = kTrialWords * sizeof(uint32_t);
  const std::unique_ptr<TransferBuffer> transfer_buffer = backend.make_transfer_buffer();
  transfer_buffer->reserve(kBytes, kBytes);
  backend.upload(transfer_buffer->boxes().out, pattern_of(world.rank()).data(), kBytes);
  std::optional<TransferBuffer::Address> own;
  try {
    own = transfer_buffer->publish();
  } catch (const cuda::Failure&) {
    // Some platforms lack CUDA's inter-process communication.
  }
  const auto addresses = world.all_gather(own);
  std::vector<Link> links(world.size(), Link::other_host);
  for (const int other : world.host_ranks()) {
    links[other] = Link::no_peer_access;
    if (other == world.rank() || !addresses[other]) continue;
    try {
      transfer_buffer->fetch(*addresses[other], 0, 0, kBytes);
    } catch (const cuda::Failure&) {
      continue;
    }
    std::vector<uint32_t> found(kTrialWords);
    backend.download(found.data(), transfer_buffer->boxes().in, kBytes);
    links[other] = found == pattern_of(other) ? Link::peer : Link::wrong_data;
  }
  transfer_buffer->disconnect();
  world.barrier();
  return links;
}

uint64_t bytes_received_by_tcp() {
  uint64_t sum = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(std::stoi(entry.path().filename()), IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
      sum += info.tcpi_bytes_received;
  }
  return sum;
}

// Warns if MPI uses TCP. MPI does not say which network it uses, so each rank sends a message to the next,
// and Linux's byte counts for the open sockets show whether it came by TCP.
void look_for_tcp(MpiCommunicator& world, io::Warnings& warnings) {
  const int before = (world.rank() + world.size() - 1) % world.size(),
            next = (world.rank() + 1) % world.size();
  std::vector<char> out(1 << 18), in(out.size());
  const uint64_t earlier = bytes_received_by_tcp();
  world.barrier();
  world.send_and_receive(std::array{Transfer{next, out}}, std::array{Transfer{before, in}});
  const bool by_tcp = bytes_received_by_tcp() >= earlier + in.size();
  uint64_t found[] = {by_tcp && !std::ranges::binary_search(world.host_ranks(), before), by_tcp};
  world.all_reduce_max(found);
  if (found[0])
    warnings.emplace_back(
        "MPI uses TCP between nodes, whose latency is ten times InfiniBand's or more; load an MPI that was "
        "built for this cluster's network (for Open MPI, try --mca pml ucx), or stay on one node");
  else if (found[1])
    warnings.emplace_back(
        "MPI uses TCP between ranks of one node, which is slow; let it use shared memory (for "
        "Open MPI, leave out --mca btl)");
}

// Names the first pair of ranks with this kind of link, and counts the other such pairs.
std::optional<std::string> name_pairs(const RankContext& context, Link link) {
  const auto first = std::ranges::find(context.links, link);
  if (first == context.links.end()) return std::nullopt;
  const auto at = first - context.links.begin(), more = std::ranges::count(context.links, link) / 2 - 1;
  return fmt::format("ranks {} and {}{}", at / context.world.size(), at % context.world.size(),
                     more == 0 ? "" : fmt::format(" (and {} more pair{})", more, more == 1 ? "" : "s"));
}

void report(const RankContext& context, io::Halo wanted, DeviceReport& device_report) {
  for (int rank = 0; rank < context.world.size(); ++rank) {
    std::map<Link, std::vector<int>> others;
    for (int other = 0; other < context.world.size(); ++other)
      if (other != rank) others[context.link(rank, other)].push_back(other);
    for (const auto& [link, ranks] : others)
      device_report.notes.push_back(
          fmt::format("Rank {} reaches {} by {}", rank, name_ranks(ranks), describe(link)));
  }
  const auto complain = [&](Link link, std::string_view trouble, std::string_view remedy) {
    const auto pairs = name_pairs(context, link);
    if (!pairs) return;
    if (wanted == io::Halo::peer)
      throw io::Error("--halo", "the GPUs of {} {}; leave --halo out, or {}", *pairs, trouble, remedy);
    device_report.warnings.push_back(
        fmt::format("the GPUs of {} {}, so their halos take the slower way through the host; {}", *pairs,
                    trouble, remedy));
  };
  complain(Link::wrong_data, "claim peer access but lose the data",
           "ask the administrator to check the IOMMU and PCIe ACS settings");
  complain(Link::no_peer_access, "have no peer access",
           "use cards that mdgpu --list-devices shows as peers, and under Slurm ask for them with --gres "
           "rather than --gpus-per-task");
  if (wanted == io::Halo::peer && !context.on_gpu)
    device_report.warnings.emplace_back("--halo: peer means nothing on the CPU");
}

}  // namespace

std::string_view describe(Link link) {
  switch (link) {
    case Link::peer: return "peer-to-peer";
    case Link::on_cpu: return "MPI (same host)";
    case Link::other_host: return "MPI (another host)";
    case Link::no_peer_access: return "MPI (no peer access)";
    case Link::wrong_data: return "MPI (peer copies lose data)";
    default: return "MPI (--halo mpi)";
  }
}

RankContext connect(MpiCommunicator& world, const Device& device, io::Halo wanted,
                    DeviceReport& device_report) {
  RankContext context{world, *device.backend, std::holds_alternative<io::GpuInfo>(device.info.processor), {}};
  context.backend.set_wait_callback([&world](double waited) { world.watch_gpu(waited); });
  std::vector<Link> own(world.size(), Link::other_host);
  for (const int other : world.host_ranks()) own[other] = context.on_gpu ? Link::asked_for : Link::on_cpu;
  if (context.on_gpu && wanted != io::Halo::mpi) own = try_peers(world, context.backend);
  own[world.rank()] = Link::on_cpu;
  context.links = world.gather(own, MpiCommunicator::To::all);
  // A link must work both ways.
  for (int a = 0; a < world.size(); ++a)
    for (int b = 0; b < world.size(); ++b)
      context.links[a * world.size() + b] = std::max(context.link(a, b), context.link(b, a));
  report(context, wanted, device_report);
  look_for_tcp(world, device_report.warnings);
  return context;
}

}  // namespace mdgpu::mpi
