// Starts and finalises MPI, runs the collective operations, and detects failed ranks during every wait.
//
// A rank that fails sends an alarm to rank 0, which reports it. A rank that has waited too long holds a roll
// call: ranks that are also waiting answer, so the silent ranks are the cause.
#include "mpi/communicator.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "engine/parallel/clock.h"

namespace mdgpu::mpi {
namespace {

enum Tag { kAlarm, kCall, kAnswer, kReported, kPoll };

// Times are in seconds. A wait spins until kSpin, yields the core until kAwake, and after that sleeps between
// checks for alarms. If all ranks hit the same error, rank 0 has hit it too by kAwake, and does not need
// their alarms.
constexpr double kSpin = 50e-6, kAwake = 0.5;
constexpr double kRollCall = 2;
// A failed rank prints its own error if rank 0 has not ended the job within this time.
constexpr double kWaitForRoot = 10;

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

// Returns the status, and thus the sender, of a pending message with this tag, if there is one.
std::optional<MPI_Status> probe(Tag tag, MPI_Comm comm) {
  int found = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &found, &status);
  return found ? std::optional(status) : std::nullopt;
}

std::string take(const MPI_Status& status, MPI_Comm comm) {
  int size = 0;
  MPI_Get_count(&status, MPI_CHAR, &size);
  std::string text(size, ' ');
  MPI_Recv(text.data(), size, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, comm, MPI_STATUS_IGNORE);
  return text;
}

// Sends without waiting, since the other rank may be dead. The text must outlive the transfer.
void post(std::string_view text, int to, Tag tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(text.data(), static_cast<int>(text.size()), MPI_CHAR, to, tag, comm, &request);
  MPI_Request_free(&request);
}

// Suppresses Open MPI 4's banner about MPI_Abort, which would bury our error message. The Open MPI parameter
// of the same name can be set only before MPI starts, and would then also hide why MPI failed to start.
void silence_open_mpi() {
  if (auto* quiet = static_cast<bool*>(dlsym(RTLD_DEFAULT, "orte_execute_quiet"))) *quiet = true;
}

// Splits a transfer into pieces, because MPI counts bytes with an int. The pieces arrive in order, since
// messages with the same tag do not overtake each other.
void in_pieces(size_t bytes, const auto& pass) {
  constexpr size_t kPiece = 1 << 30;
  for (size_t at = 0; at < bytes; at += kPiece) pass(at, static_cast<int>(std::min(kPiece, bytes - at)));
}

}  // namespace

MpiCommunicator::MpiCommunicator() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  find_ranks();
  if (provided < MPI_THREAD_FUNNELED && is_root())
    std::fputs(
        "mdgpu: warning: this MPI does not allow for threads, which mdgpu uses; have it provide "
        "MPI_THREAD_FUNNELED\n",
        stderr);
}

MpiCommunicator::MpiCommunicator(const MpiCommunicator& whole, int part, Leave leave)
    : leave_(std::move(leave)) {
  timeout = whole.timeout;
  MPI_Comm_split(whole.ranks_, part, whole.rank_, &ranks_);
  find_ranks();
}

void MpiCommunicator::find_ranks() {
  int host_size = 0;
  MPI_Comm_rank(ranks_, &rank_);
  MPI_Comm_size(ranks_, &size_);
  MPI_Comm_dup(ranks_, &alarms_);
  MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host_);
  MPI_Comm_size(host_, &host_size);
  host_ranks_.resize(host_size);
  MPI_Allgather(&rank_, 1, MPI_INT, host_ranks_.data(), 1, MPI_INT, host_);
}

MpiCommunicator::~MpiCommunicator() {
  if (leave_) {
    for (MPI_Comm* comm : {&host_, &alarms_, &ranks_}) MPI_Comm_free(comm);
    return;
  }
  // MPI requires that every message is received before MPI_Finalize, including those of poll_any().
  int tellers = 0;
  MPI_Allreduce(&has_told_, &tellers, 1, MPI_INT, MPI_SUM, ranks_);
  for (; heard_ < tellers - has_told_; ++heard_)
    MPI_Recv(nullptr, 0, MPI_CHAR, MPI_ANY_SOURCE, kPoll, alarms_, MPI_STATUS_IGNORE);
  MPI_Finalize();
}

bool MpiCommunicator::poll_any(bool own) {
  for (; const auto message = probe(kPoll, alarms_); ++heard_) take(*message, alarms_);
  if (own && heard_ == 0 && !std::exchange(has_told_, 1))
    for (int other = 0; other < size_; ++other)
      if (other != rank_) post("", other, kPoll, alarms_);
  return own || heard_ > 0;
}

bool MpiCommunicator::test(std::span<MPI_Request> requests) {
  int done = 0;
  MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
  return done;
}

void MpiCommunicator::wait(std::span<MPI_Request> requests) {
  for (const Clock::time_point began = Clock::now(); !test(requests);)
    if (const auto trouble = check_for_trouble(seconds_since(began), false)) {
      // Any later MPI call may write to the receive buffers that unwinding frees. So the communicator of a
      // part, whose process goes on calling MPI, never throws, and after throwing rank 0 makes no MPI call
      // until it has printed the error.
      if (!is_root() || leave_) fail(*trouble);
      give_way_to_reports();
      has_unwound_ = true;
      throw std::runtime_error(*trouble);
    }
}

void MpiCommunicator::watch_gpu(double waited) {
  if (const auto trouble = check_for_trouble(waited, true)) fail(*trouble);
}

std::optional<std::string> MpiCommunicator::check_for_trouble(double waited, bool for_gpu) const {
  if (waited > kSpin) std::this_thread::yield();
  if (waited < kAwake) return std::nullopt;
  nap();
  answer_calls(for_gpu);
  if (const auto alarm = probe(kAlarm, alarms_)) return take(*alarm, alarms_);
  return waited < timeout ? std::nullopt : std::optional(call_the_roll(for_gpu));
}

void MpiCommunicator::answer_calls(bool for_gpu) const {
  if (probe(kReported, alarms_)) {
    if (leave_) leave_("");
    std::_Exit(EXIT_FAILURE);
  }
  while (const auto call = probe(kCall, alarms_)) {
    take(*call, alarms_);
    post(for_gpu ? "GPU" : "", call->MPI_SOURCE, kAnswer, alarms_);
  }
}

// Exits quietly if another rank has already reported an error. It probes many times, because MPI takes in
// only a few messages at each probe.
void MpiCommunicator::give_way_to_reports() const {
  for (int look = 0; look < 100; ++look) answer_calls(false);
}

std::string MpiCommunicator::call_the_roll(bool for_gpu, std::optional<int> suspect) const {
  std::vector<int> silent(size_), stuck;  // the ranks that do not answer, and those that wait for a GPU
  if (for_gpu) stuck.push_back(rank_);
  std::iota(silent.begin(), silent.end(), 0);
  std::erase(silent, rank_);
  for (const int other : silent) post("", other, kCall, alarms_);
  for (const Clock::time_point began = Clock::now(); seconds_since(began) < kRollCall; nap()) {
    answer_calls(for_gpu);
    while (const auto answer = probe(kAnswer, alarms_)) {
      if (!take(*answer, alarms_).empty()) stuck.push_back(answer->MPI_SOURCE);
      std::erase(silent, answer->MPI_SOURCE);
    }
  }
  std::ranges::sort(stuck);
  if (silent.empty() && suspect)
    return fmt::format(
        "no message has come from the GPU of rank {} for {} s, though its process answers; try --halo mpi",
        *suspect, timeout);
  if (silent.empty() && !stuck.empty())
    return fmt::format(
        "no GPU work has ended on {} for {} s, so a card there has hung; peers hang with it, and with --halo "
        "mpi it alone is named",
        name_ranks(stuck), timeout);
  if (silent.empty())
    return fmt::format(
        "a message has not arrived in {} s, though every rank answers; check the network with "
        "--check-links, or allow longer with --timeout",
        timeout);
  return fmt::format(
      "no word from {} for {} s; look for a stopped process, a hung GPU or a stalled disk there, or "
      "allow longer with --timeout",
      name_ranks(silent), timeout);
}

void MpiCommunicator::fail(const std::string& message) {
  const std::string text = is_root() ? message : fmt::format("rank {}: {}", rank_, message);
  if (!is_root()) {
    post(text, 0, kAlarm, alarms_);
    // Each rank waits a second longer than the rank before, so that the first to report ends the others.
    for (const Clock::time_point began = Clock::now(); seconds_since(began) < kWaitForRoot + rank_; nap())
      answer_calls(false);
  }
  if (!has_unwound_) give_way_to_reports();
  if (!leave_) std::fprintf(stderr, "mdgpu: error: %s\n", text.c_str());
  // mpirun takes a second or two to end the other ranks, so tell them that the error has been reported.
  for (int other = 0; other < size_; ++other) post("", other, kReported, alarms_);
  if (leave_) leave_(text);
  silence_open_mpi();
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

void MpiCommunicator::send(const void* data, size_t bytes, int to, int tag, Requests& requests) const {
  in_pieces(bytes, [&](size_t at, int size) {
    MPI_Isend(static_cast<const char*>(data) + at, size, MPI_BYTE, to, tag, ranks_, &requests.emplace_back());
  });
}

void MpiCommunicator::receive(void* data, size_t bytes, int from, int tag, Requests& requests) const {
  in_pieces(bytes, [&](size_t at, int size) {
    MPI_Irecv(static_cast<char*>(data) + at, size, MPI_BYTE, from, tag, ranks_, &requests.emplace_back());
  });
}

void MpiCommunicator::send_and_receive(std::span<const Transfer> out, std::span<const Transfer> in) {
  Requests requests;
  for (const auto& [from, bytes] : in) receive(bytes.data(), bytes.size(), from, 0, requests);
  for (const auto& [to, bytes] : out) send(bytes.data(), bytes.size(), to, 0, requests);
  wait(requests);
}

void MpiCommunicator::start_all_reduce(std::span<uint64_t> words, MPI_Op operation,
                                       Requests& requests) const {
  if (words.empty()) return;
  MPI_Iallreduce(MPI_IN_PLACE, words.data(), static_cast<int>(words.size()), MPI_UINT64_T, operation, ranks_,
                 &requests.emplace_back());
}

void MpiCommunicator::reduce(std::span<uint64_t> words, MPI_Op operation) {
  Requests requests;
  start_all_reduce(words, operation, requests);
  wait(requests);
}

std::string MpiCommunicator::broadcast(const std::function<std::string()>& make) {
  std::string text = is_root() ? make() : "";
  uint64_t size = text.size();
  await(MPI_Ibcast, &size, 1, MPI_UINT64_T, 0, ranks_);
  text.resize(size);
  in_pieces(size, [&](size_t at, int count) { await(MPI_Ibcast, &text[at], count, MPI_CHAR, 0, ranks_); });
  return text;
}

void MpiCommunicator::gather(const void* own, const std::vector<int>& bytes, void* all, To to) {
  const std::vector<int> starts = starts_of(bytes);
  if (to == To::all)
    await(MPI_Iallgatherv, own, bytes[rank_], MPI_BYTE, all, bytes.data(), starts.data(), MPI_BYTE, ranks_);
  else
    await(MPI_Igatherv, own, bytes[rank_], MPI_BYTE, all, bytes.data(), starts.data(), MPI_BYTE, 0, ranks_);
}

std::vector<std::string> MpiCommunicator::texts(const std::string& own, MPI_Comm among) {
  int count = 0;
  MPI_Comm_size(among, &count);
  const int size = static_cast<int>(own.size());
  std::vector<int> sizes(count);
  await(MPI_Iallgather, &size, 1, MPI_INT, sizes.data(), 1, MPI_INT, among);
  const std::vector<int> starts = starts_of(sizes);
  std::string joined(starts.back(), ' ');
  await(MPI_Iallgatherv, own.data(), size, MPI_CHAR, joined.data(), sizes.data(), starts.data(), MPI_CHAR,
        among);
  std::vector<std::string> all(count);
  for (int k = 0; k < count; ++k) all[k] = joined.substr(starts[k], sizes[k]);
  return all;
}

std::vector<int> starts_of(const std::vector<int>& sizes) {
  std::vector<int> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  return starts;
}

std::string name_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(runs, ", "));
}

}  // namespace mdgpu::mpi
