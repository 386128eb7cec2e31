// A meeting gathers the threads of each process, and then the processes.
#include "engine/parallel/replica_hub.h"

#include <algorithm>

#include "engine/job/diagnosis.h"

namespace mdgpu {
namespace {

struct Envelope {
  Standing standing;
  int recipient;
  size_t text_bytes, parcel_bytes;
};

}  // namespace

Assembly::Assembly(Team& processes, int copies, std::atomic<bool>& stop)
    : processes_(processes),
      stop_(stop),
      copies_(copies),
      seats_(std::max(copies, processes.size())),
      local_{divide_up(processes.rank() * seats_, processes.size()),
             divide_up((processes.rank() + 1) * seats_, processes.size())},
      brought_(local_.size()) {}

Minutes Assembly::meet(int seat, Word word) {
  std::unique_lock lock(mutex_);
  brought_[seat - local_.first] = std::move(word);
  if (++present_ == local_.size()) all_present_.notify_one();
  if (seat != local_.first) {
    adjourned_.wait(lock, [this, last = minutes_] { return minutes_ != last; });
    return minutes_;
  }
  try {
    while (!all_present_.wait_for(lock, std::chrono::milliseconds(100),
                                  [&] { return present_ == local_.size(); }))
      share_stop(seat);
    minutes_ = std::make_shared<const std::vector<Word>>(confer());
  } catch (const std::exception& error) {
    processes_.fail(explain(error));  // No later meeting could be held.
  }
  present_ = 0;
  adjourned_.notify_all();
  return minutes_;
}

std::vector<Word> Assembly::confer() {
  std::string own;
  for (const Word& word : brought_)
    own += as_text(Envelope{word.standing, word.recipient, word.text.size(), word.parcel.size()}) + word.text;
  std::vector<Word> words;
  // Other copies may have days to go.
  for (const std::string& text : processes_.all_texts(own, std::ranges::all_of(brought_, &Word::has_left))) {
    for (std::string_view rest = text; !rest.empty();) {
      const auto [standing, recipient, text_bytes, parcel_bytes] = take_from<Envelope>(rest);
      const int seat = static_cast<int>(words.size());
      Word& word = words.emplace_back(Word{standing, std::string(rest.substr(0, text_bytes)), recipient});
      rest.remove_prefix(text_bytes);
      if (process_of(seat) == processes_.rank())
        word.parcel = std::move(brought_[seat - local_.first].parcel);
      else if (recipient != Word::kNobody && process_of(recipient) == processes_.rank())
        word.parcel.resize(parcel_bytes);
    }
  }
  deliver(words);
  return words;
}

void Assembly::deliver(std::vector<Word>& words) {
  std::vector<Parcel> out, in;
  for (int seat = 0; seat < seats_; ++seat) {
    if (words[seat].parcel.empty()) continue;
    const int from = process_of(seat), to = process_of(words[seat].recipient);
    if (from == to) continue;
    if (from == processes_.rank())
      out.push_back({to, words[seat].parcel});
    else
      in.push_back({from, words[seat].parcel});
  }
  processes_.ship(out, in);
}

void Assembly::share_stop(int seat) {
  if (seat == local_.first && processes_.spread(stop_)) stop_ = true;
}

bool Assembly::is_news(const std::string& failure) {
  const std::lock_guard lock(mutex_);
  return failures_.insert(failure).second;
}

}  // namespace mdgpu
