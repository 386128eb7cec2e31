// The all-gather among members, which collects first from the threads of each process, and then from all
// processes.
#include "engine/parallel/replica_hub.h"

#include <algorithm>
#include <cmath>

#include "io/common/error.h"

namespace mdgpu {
namespace {

struct Envelope {
  ReplicaStatus status;
  int recipient;
  size_t text_bytes, parcel_bytes;
};

}  // namespace

ReplicaHub::ReplicaHub(Communicator& processes, int replicas, std::atomic<bool>& stop, EndJob end_job)
    : processes_(processes),
      stop_(stop),
      end_job_(std::move(end_job)),
      replicas_(replicas),
      members_(std::max(replicas, processes.size())),
      local_{divide_up(processes.rank() * members_, processes.size()),
             divide_up((processes.rank() + 1) * members_, processes.size())},
      brought_(local_.size()) {}

Messages ReplicaHub::all_gather(int member, Message message) {
  std::unique_lock lock(mutex_);
  brought_[member - local_.first] = std::move(message);
  if (++present_ == local_.size()) all_present_.notify_one();
  if (member != local_.first) {
    adjourned_.wait(lock, [this, last = messages_] { return messages_ != last; });
    return messages_;
  }
  try {
    while (!all_present_.wait_for(lock, std::chrono::milliseconds(100),
                                  [&] { return present_ == local_.size(); }))
      share_stop(member);
    messages_ = std::make_shared<const std::vector<Message>>(confer());
  } catch (const std::exception& error) {
    end_job_(io::explain(error));
  }
  present_ = 0;
  adjourned_.notify_all();
  return messages_;
}

std::vector<Message> ReplicaHub::confer() {
  std::string own;
  for (const Message& message : brought_)
    own += as_text(Envelope{message.status, message.recipient, message.text.size(), message.parcel.size()}) +
           message.text;
  std::vector<Message> messages;
  const double usual = processes_.timeout;
  if (std::ranges::all_of(brought_, &Message::has_left))
    processes_.timeout = INFINITY;  // Other replicas may run for days yet.
  const std::vector<std::string> texts = processes_.all_gather_texts(own);
  processes_.timeout = usual;
  for (const std::string& text : texts) {
    for (std::string_view rest = text; !rest.empty();) {
      const auto [status, recipient, text_bytes, parcel_bytes] = take_from<Envelope>(rest);
      const int member = static_cast<int>(messages.size());
      Message& message =
          messages.emplace_back(Message{status, std::string(rest.substr(0, text_bytes)), recipient});
      rest.remove_prefix(text_bytes);
      if (process_of(member) == processes_.rank())
        message.parcel = std::move(brought_[member - local_.first].parcel);
      else if (recipient != Message::kNobody && process_of(recipient) == processes_.rank())
        message.parcel.resize(parcel_bytes);
    }
  }
  deliver(messages);
  return messages;
}

void ReplicaHub::deliver(std::vector<Message>& messages) {
  std::vector<Parcel> out, in;
  for (int member = 0; member < members_; ++member) {
    if (messages[member].parcel.empty()) continue;
    const int from = process_of(member), to = process_of(messages[member].recipient);
    if (from == to) continue;
    if (from == processes_.rank())
      out.push_back({to, messages[member].parcel});
    else
      in.push_back({from, messages[member].parcel});
  }
  processes_.send_and_receive(out, in);
}

void ReplicaHub::share_stop(int member) {
  if (member == local_.first && processes_.spread(stop_)) stop_ = true;
}

bool ReplicaHub::is_news(const std::string& failure) {
  const std::lock_guard lock(mutex_);
  return failures_.insert(failure).second;
}

}  // namespace mdgpu
