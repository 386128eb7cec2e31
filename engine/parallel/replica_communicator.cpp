// The meetings that a copy holds, from the choice of its device to its end.
#include "engine/parallel/replica_communicator.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace mdgpu {
namespace {

bool any_is(const std::vector<Message>& messages, ReplicaStatus status) {
  return std::ranges::count(messages, status, &Message::status) > 0;
}

// CUDA's own wait spins, and a host may have more copies than cores.
void doze(double waited) {
  if (waited > 20e-6) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace

Messages ReplicaCommunicator::all_gather(Message message) {
  Messages messages = hub_.all_gather(number_, std::move(message));
  if (command_line_.exchanges())
    for (int member = 0; member < hub_.members(); ++member) give_up_if_failed((*messages)[member], member);
  return messages;
}

void ReplicaCommunicator::give_up_if_failed(const Message& message, int member) {
  if (message.status != ReplicaStatus::failed) return;
  abandoned_ = true;
  throw std::runtime_error(
      fmt::format("stopped, since {} has failed", io::Replica{hub_.replica_of(member)}.name()));
}

std::vector<std::string> ReplicaCommunicator::all_gather_texts(std::string own) {
  const Messages messages = all_gather({.text = std::move(own)});
  std::vector<std::string> texts(hub_.replicas());
  for (int replica = 0; replica < hub_.replicas(); ++replica)
    texts[replica] = (*messages)[hub_.leader_of(replica)].text;
  return texts;
}

void ReplicaCommunicator::sum(std::span<uint64_t> votes) {
  const std::vector<std::string> ballots = all_gather_texts(as_text(std::span<const uint64_t>(votes)));
  std::ranges::fill(votes, 0);
  for (std::string_view ballot : ballots)
    for (uint64_t& vote : votes) vote += take_from<uint64_t>(ballot);
}

std::string ReplicaCommunicator::swap(int partner, std::string parcel) {
  const int other = hub_.leader_of(partner);
  const bool swaps = number_ == hub_.leader_of(hub_.replica_of(number_)) && other != number_;
  const Messages messages =
      all_gather(swaps ? Message{.recipient = other, .parcel = std::move(parcel)} : Message{});
  return swaps ? (*messages)[other].parcel : "";
}

Device ReplicaCommunicator::open_device() {
  const std::string host = std::to_string(hub_.processes().host());
  const Messages roll = all_gather({.text = host});
  std::vector<int> here;
  HostRanks neighbours;
  for (int member = 0; member < hub_.members(); ++member) {
    if ((*roll)[member].has_left() || (*roll)[member].text != host) continue;
    if (member == number_) neighbours.rank = static_cast<int>(here.size());
    here.push_back(member);
    neighbours.processes.push_back(hub_.process_of(member));
  }
  neighbours.count = static_cast<int>(here.size());
  neighbours.all_gather = [&](const std::string& own) {
    const Messages messages = all_gather({.text = own});
    std::vector<std::string> texts;
    for (const int member : here) {
      give_up_if_failed((*messages)[member], member);
      texts.push_back((*messages)[member].text);
    }
    return texts;
  };
  Device device = mdgpu::open_device(command_line_, neighbours);
  if (neighbours.shares_process()) device.backend->keep_watch(doze);
  // Another host may need more rounds to settle.
  while (any_is(*all_gather({ReplicaStatus::resting}), ReplicaStatus::working)) continue;
  return device;
}

void ReplicaCommunicator::leave(ReplicaStatus status, const std::string& text) {
  do last_messages_ = hub_.all_gather(number_, {status, text});
  while (!std::ranges::all_of(*last_messages_, &Message::has_left));
  if (!any_is(*last_messages_, ReplicaStatus::failed)) return;
  if (number_ == hub_.local().first) hub_.processes().fail(sum_up_failures());
  for (;;) pause();
}

// Nothing is unwound: a GPU that has failed may hang, and other ranks may still be using this one's memory.
void ReplicaCommunicator::fail(const std::string& message) {
  const io::Replica& replica = command_line_.replica.value();
  if (!abandoned_ && !message.empty() && hub_.is_news(message)) {
    const std::string origin = replica.origin.empty() ? "" : fmt::format(" ({})", replica.origin);
    std::fprintf(stderr, "mdgpu: error: %s%s: %s\n", replica.name().c_str(), origin.c_str(), message.c_str());
  }
  leave(abandoned_ ? ReplicaStatus::abandoned : ReplicaStatus::failed);
  std::abort();  // Some seat has failed, so leave() does not return.
}

std::string ReplicaCommunicator::sum_up_failures() const {
  const std::vector<Message>& messages = *last_messages_;
  std::vector<std::string> failed;
  for (int member = 0; member < hub_.members(); ++member)
    if (messages[member].status == ReplicaStatus::failed)
      failed.push_back(io::Replica{hub_.replica_of(member)}.number());
  failed.erase(std::unique(failed.begin(), failed.end()), failed.end());
  return fmt::format("{} of {} copies failed: {}{}", failed.size(), hub_.replicas(), fmt::join(failed, ", "),
                     std::ssize(failed) == hub_.replicas()        ? ""
                     : any_is(messages, ReplicaStatus::abandoned) ? "; the others could not go on"
                     : any_is(messages, ReplicaStatus::stopped)
                         ? "; the others went on until they were stopped"
                         : "; the others went on to their end");
}

}  // namespace mdgpu
