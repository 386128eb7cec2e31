// Finds out which links between GPUs work, by pushing a known pattern across each. Asking CUDA is not enough:
// it knows nothing of a GPU that Slurm has hidden, and a motherboard can promise peer access and then lose
// the data.
#include "mpi/links.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "io/common/text.h"
#include "kernels/cuda/backend.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {
namespace {

constexpr int kTrialWords = 1 << 14;

std::vector<uint32_t> pattern_of(int rank) {
  std::vector<uint32_t> words(kTrialWords);
  std::iota(words.begin(), words.end(), static_cast<uint32_t>(rank * kTrialWords + 1));
  return words;
}

// Makes the matrix of links from each rank's own row. A link must work both ways.
std::vector<Link> agree_on_links(MpiCommunicator& world, const std::vector<Link>& own) {
  std::vector<Link> links = world.gather(own, MpiCommunicator::To::all);
  const int ranks = world.size();
  for (int a = 0; a < ranks; ++a)
    for (int b = 0; b < ranks; ++b)
      links[a * ranks + b] = std::max(links[a * ranks + b], links[b * ranks + a]);
  return links;
}

// Returns the context's links, but with `link` for the unreachable pairs that can map each other's memory in
// that way.
std::vector<Link> try_mapping(const RankContext& context, Link link) {
  MpiCommunicator& world = context.world;
  const Transport transport(context);
  const std::unique_ptr<TransferBuffer> buffer = transport.make_buffer(transport.patience());
  buffer->reserve(0, 0);
  std::optional<TransferBuffer::Address> address;
  try {
    address = buffer->publish(way_of(link));
  } catch (const cuda::Failure&) {  // Some platforms lack CUDA's inter-process communication.
  }
  const auto addresses = world.all_gather(address);
  std::vector<Link> own;
  for (int other = 0; other < world.size(); ++other) {
    own.push_back(context.link(world.rank(), other));
    const auto& theirs = addresses[other];
    if (own.back() != Link::unreachable || !theirs) continue;
    try {
      buffer->map(way_of(link), *theirs);
      own.back() = link;
    } catch (const cuda::Failure&) {  // The pair stays unreachable.
    }
  }
  buffer->disconnect();
  return agree_on_links(world, own);
}

// Returns the context's links, but with those of the kind `link` that lose data as unreachable.
std::vector<Link> try_pushing(RankContext context, Link link) {
  MpiCommunicator& world = context.world;
  context.trial_patience = 0.1;  // Every rank has pushed before any waits.
  std::vector<Link> own;
  std::vector<Route> routes;
  for (int other = 0; other < world.size(); ++other)
    if (own.emplace_back(context.link(world.rank(), other)) == link) routes.push_back({other, kTrialWords});
  Transport transport(context);
  Channel channel(transport, kHaloTag);
  channel.plan(routes, routes, sizeof(uint32_t));
  constexpr size_t kBytes = kTrialWords * sizeof(uint32_t);
  for (size_t k = 0; k < routes.size(); ++k)
    context.backend.upload(channel.outbox<uint32_t>() + k * kTrialWords, pattern_of(world.rank()).data(),
                           kBytes);
  channel.start(kNoLap);
  context.backend.wait();
  world.barrier();
  channel.finish({kNoLap, kNoLap});
  for (size_t k = 0; k < routes.size(); ++k) {
    std::vector<uint32_t> found(kTrialWords);
    context.backend.download(found.data(), channel.inbox<uint32_t>() + k * kTrialWords, kBytes);
    if (found != pattern_of(routes[k].rank)) own[routes[k].rank] = Link::unreachable;
  }
  channel.buffer().disconnect();
  return agree_on_links(world, own);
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

// Names the first pair of ranks whose link passes the test, and counts the other such pairs.
std::optional<std::string> name_pairs(int ranks, const std::function<bool(int)>& test) {
  std::vector<int> found;
  for (int index = 0; index < ranks * ranks; ++index)
    if (index / ranks < index % ranks && test(index)) found.push_back(index);
  if (found.empty()) return std::nullopt;
  return fmt::format(
      "ranks {} and {}{}", found[0] / ranks, found[0] % ranks,
      found.size() == 1 ? "" : fmt::format(" (and {})", io::counted(std::ssize(found) - 1, "more pair")));
}

// Gives the unreachable pairs this kind of link, where it works.
void try_link(RankContext& context, Link link, bool is_required, io::Warnings& warnings) {
  if (std::ranges::count(context.links, Link::unreachable) == 0) return;
  const std::vector<Link> mapped = context.links = try_mapping(context, link);
  context.links = try_pushing(context, link);
  const auto complain = [&](bool was_mapped, std::string_view trouble, std::string_view remedy) {
    const auto pairs = name_pairs(context.world.size(), [&](int index) {
      return context.links[index] == Link::unreachable && (mapped[index] == link) == was_mapped;
    });
    if (!pairs) return;
    if (is_required)
      throw io::Error("--halo", "the GPUs of {} {}; leave --halo out, or {}", *pairs, trouble, remedy);
    warnings.push_back(fmt::format("the GPUs of {} {}, so their messages take the slower way {}; {}", *pairs,
                                   trouble, link == Link::peer ? "through the host" : "by MPI", remedy));
  };
  constexpr std::string_view kAsk = "ask the administrator to check the IOMMU and PCIe ACS settings";
  if (link == Link::peer) {
    complain(true, "claim peer access but lose the data", kAsk);
    complain(false, "have no peer access",
             "use cards that mdgpu --list-devices shows as peers, and under Slurm ask for them with --gres "
             "rather than --gpus-per-task");
  } else {
    complain(true, "lose data in shared host memory", kAsk);
    complain(false, "cannot share host memory", "start all the ranks of a node in one container");
  }
}

}  // namespace

std::string_view describe(Link link) {
  switch (link) {
    case Link::peer: return "peer-to-peer";
    case Link::shared_memory: return "shared host memory";
    case Link::on_cpu: return "MPI (same host)";
    case Link::other_host: return "MPI (another host)";
    case Link::unreachable: return "MPI (no other way works)";
    case Link::asked_for: return "MPI (--halo mpi)";
    case Link::lost_trial: return "MPI (chosen in the trial)";
    default: return "MPI (no dynamics in a box)";
  }
}

// Skips the diagonal of the matrix, which has each rank's link to itself.
bool RankContext::uses(Way way) const {
  for (int index = 0; index < std::ssize(links); ++index)
    if (index % (world.size() + 1) != 0 && way_of(links[index]) == way) return true;
  return false;
}

void RankContext::stop_pushing(Link reason) {
  std::ranges::replace_if(
      links, [](Link link) { return way_of(link) != Way::mpi; }, reason);
}

int RankContext::neighbour_of(int rank) const {
  return static_cast<int>(std::ranges::find(world.host_ranks(), rank) - world.host_ranks().begin());
}

RankContext connect(MpiCommunicator& world, Backend& backend, io::Halo wanted, io::Warnings& warnings) {
  backend.set_wait_callback([&world](double waited) { world.watch_gpu(waited); });
  std::vector<Link> own(world.size(), Link::other_host);
  for (const int other : world.host_ranks())
    own[other] = !backend.is_gpu() || other == world.rank() ? Link::on_cpu
                 : wanted == io::Halo::mpi                  ? Link::asked_for
                                                            : Link::unreachable;
  RankContext context{world, backend, agree_on_links(world, own)};
  if (wanted != io::Halo::host) try_link(context, Link::peer, wanted == io::Halo::peer, warnings);
  try_link(context, Link::shared_memory, wanted == io::Halo::host, warnings);
  if (!backend.is_gpu() && (wanted == io::Halo::peer || wanted == io::Halo::host))
    warnings.push_back(
        fmt::format("--halo: {} means nothing on the CPU", wanted == io::Halo::peer ? "peer" : "host"));
  look_for_tcp(world, warnings);
  return context;
}

std::vector<std::string> describe_links(const RankContext& context) {
  std::vector<std::string> lines;
  for (int rank = 0; rank < context.world.size(); ++rank) {
    std::map<Link, std::vector<int>> others;
    for (int other = 0; other < context.world.size(); ++other)
      if (other != rank) others[context.link(rank, other)].push_back(other);
    for (const auto& [link, ranks] : others)
      lines.push_back(fmt::format("Rank {} reaches {} by {}", rank, name_ranks(ranks), describe(link)));
  }
  return lines;
}

}  // namespace mdgpu::mpi
