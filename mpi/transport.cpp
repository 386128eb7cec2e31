// Carries out the exchanges. On GPUs, messages that go by MPI pass through pinned host memory.
#include "mpi/transport.h"

#include <algorithm>

#include "kernels/cuda/backend.h"

namespace mdgpu::mpi {

std::vector<Route> routes_of(const std::vector<int>& counts) {
  std::vector<Route> routes;
  for (int rank = 0; rank < std::ssize(counts); ++rank)
    if (counts[rank] > 0) routes.push_back({rank, counts[rank]});
  return routes;
}

int total_of(const std::vector<Route>& routes) {
  return std::accumulate(routes.begin(), routes.end(), 0,
                         [](int sum, const Route& route) { return sum + route.count; });
}

Transport::Transport(RankContext context, const PairTimes* pair_times)
    : context_(std::move(context)),
      is_queued_(!context_.uses(Way::mpi)),
      joins_peers_(is_queued_ && context_.uses(Way::peer) && !context_.uses(Way::shared_memory)),
      stopwatch_(backend().make_stopwatch(kActivities, {pair_times, kLists, kPairs})) {
  backend().allow_copy_batches(is_queued_);
}

std::unique_ptr<TransferBuffer> Transport::make_buffer(double patience) const {
  return backend().make_transfer_buffer({context_.neighbour_of(world().rank()),
                                         static_cast<int>(world().host_ranks().size()), stopwatch_.get(),
                                         patience, silent_.data()});
}

std::vector<double> Transport::wait() {
  uint64_t silent = 0;
  backend().queue_download(&silent, silent_.data(), sizeof silent);
  std::vector<double> seconds = stopwatch_->read();
  const int suspect = silent > 0 ? world().host_ranks()[silent - 1] : 0;
  if (!context_.trial_patience) {
    if (silent > 0) world().give_up_on(suspect);
    return seconds;
  }
  const bool has_failed = has_stepped_ && !failure_.empty();
  if (!world().any(has_failed || silent > 0)) return seconds;
  // A rank that could not launch its steps is silent too, so its own reason comes first.
  if (!world().any(has_failed) && silent > 0)
    failure_ = fmt::format("rank {} waited in vain for rank {}", world().rank(), suspect);
  const std::vector<std::string> failures = world().all_gather_texts(failure_);
  throw TrialFailure(*std::ranges::find_if_not(failures, &std::string::empty));
}

void Transport::finish_pending() {
  world().wait(pending_);
  pending_.clear();
}

bool Transport::attempt(const Work& work) {
  try {
    if (failure_.empty()) work();
  } catch (const cuda::Failure& failure) {
    if (!context_.trial_patience) throw;
    failure_ = failure.what();
  }
  return failure_.empty();
}

void Transport::check_agreement(uint64_t word) const {
  if (context_.trial_patience && std::ranges::count(world().all_gather(word), word) < world().size())
    throw TrialFailure("the ranks disagree on the result of an all-reduce");
}

void Transport::take_steps(int key, int64_t times, const Work& step) {
  has_stepped_ = true;
  if (is_queued_)
    attempt([&] { backend().repeat(key, times, step); });
  else
    for (int64_t k = 0; k < times; ++k) step();
}

Channel::Channel(Transport& transport, int tag, Contents contents)
    : transport_(transport),
      tag_(tag),
      pushes_(transport.context().pushes() && !(contents == kIndices && transport.context().trial_patience)),
      copies_(transport.context().uses(Way::shared_memory)),
      needs_host_(!pushes_ || !transport.is_queued()),
      buffer_(transport.make_buffer(contents == kIndices ? 2 * world_.timeout : transport.patience())) {}

size_t Channel::lay_out(const std::vector<Route>& routes, size_t record_bytes, std::vector<Part>& by_mpi,
                        std::vector<TransferBuffer::Push>& pushes) const {
  const RankContext& context = transport_.context();
  by_mpi.clear();
  size_t offset = 0;
  for (const auto [rank, count] : routes) {
    const size_t bytes = count * record_bytes;
    if (const Way way = way_of(context.link(world_.rank(), rank)); pushes_ && way != Way::mpi)
      pushes.push_back({context.neighbour_of(rank), way, offset, bytes, {}, 0});
    else
      by_mpi.push_back({rank, offset, bytes});
    offset += bytes;
  }
  return offset;
}

void Channel::plan(const std::vector<Route>& sends, const std::vector<Route>& receives, size_t record_bytes,
                   const Work& meanwhile) {
  std::vector<TransferBuffer::Push> out, in;
  buffer_->reserve(lay_out(sends, record_bytes, sends_, out), lay_out(receives, record_bytes, receives_, in));
  if (pushes_) return connect(out, in, meanwhile);
  if (meanwhile) meanwhile();
}

void Channel::plan_in_place(const std::vector<int>& receivers, const std::vector<int>& senders,
                            size_t inbox_bytes) {
  const auto push_of = [&](int rank) {  // A link carries its flag only if its message is not empty.
    return TransferBuffer::Push{
        transport_.context().neighbour_of(rank), Way::peer, 0, sizeof(uint32_t), {}, 0};
  };
  std::vector<TransferBuffer::Push> out = mapped(receivers, push_of), in = mapped(senders, push_of);
  buffer_->reserve(0, inbox_bytes);
  connect(out, in, {});
}

// Each receiver tells its senders where their messages go.
void Channel::connect(std::span<TransferBuffer::Push> sends, std::span<TransferBuffer::Push> receives,
                      const Work& meanwhile) {
  struct Notice {
    TransferBuffer::Address inbox;
    size_t offset;
  };
  const std::vector<int>& ranks = world_.host_ranks();
  std::vector<Notice> heard(sends.size()), told(receives.size());
  for (size_t k = 0; k < sends.size(); ++k)
    world_.receive(&heard[k], sizeof(Notice), ranks[sends[k].neighbour], tag_, requests_);
  for (size_t k = 0; k < receives.size(); ++k) {
    transport_.attempt([&] { told[k] = {buffer_->publish(receives[k].way), receives[k].offset}; });
    world_.send(&told[k], sizeof(Notice), ranks[receives[k].neighbour], tag_, requests_);
  }
  if (meanwhile) meanwhile();
  world_.wait(requests_);
  requests_.clear();
  for (size_t k = 0; k < sends.size(); ++k) {
    sends[k].to = heard[k].inbox;
    sends[k].to_offset = heard[k].offset;
  }
  if (!transport_.attempt([&] { buffer_->connect(sends, receives); })) buffer_->connect({}, {});
}

// Copies the parts between device and host. Adjacent parts share a copy, since even the smallest copy costs
// microseconds.
void Channel::stage(const std::vector<Part>& parts, void (TransferBuffer::*copy)(size_t, size_t)) {
  size_t bytes = 0;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    bytes += part->bytes;
    const size_t end = part->offset + part->bytes;
    if (part + 1 != parts.end() && part[1].offset == end) continue;
    std::invoke(copy, *buffer_, end - bytes, bytes);
    bytes = 0;
  }
}

void Channel::send(Laps laps, bool awaits, const Fill& fill) {
  const Outbox outbox{buffer_->boxes().out, buffer_->links(), laps, awaits};
  if (fill) fill(outbox);
  if (!fill && pushes_) buffer_->push(outbox);
  if (!pushes_) transport_.lap(laps.before);
  for (const Part& part : receives_)
    world_.receive(buffer_->host_boxes().in + part.offset, part.bytes, part.rank, tag_, requests_);
  stage(sends_, &TransferBuffer::stage_out);
  if (!transport_.backend().is_gpu()) post();
}

void Channel::post() {
  if (!sends_.empty()) buffer_->wait_until_staged();
  for (const Part& part : sends_)
    world_.send(buffer_->host_boxes().out + part.offset, part.bytes, part.rank, tag_, transport_.pending());
}

// The wait for pushed messages is queued last. So while its GPU waits, the host owes nobody a message
// of this exchange or an earlier one.
void Channel::finish(Laps laps, bool has_awaited) {
  if (needs_host_) {
    transport_.lap(laps.before);
    if (transport_.backend().is_gpu()) {
      post();
      transport_.finish_pending();
    }
    world_.wait(requests_);
    requests_.clear();
    stage(receives_, &TransferBuffer::stage_in);
    transport_.lap(laps.waiting);
  }
  if (pushes_ && !has_awaited) buffer_->await(laps);
  if (pushes_ && copies_) buffer_->copy_in();
}

AllReduce::AllReduce(Transport& transport) : transport_(transport) {
  if (!transport.is_queued()) return;
  std::vector<int> counts(transport.world().size(), 1);
  counts[transport.world().rank()] = 0;
  channel_.plan(routes_of(counts), routes_of(counts), TransferBuffer::kReductionBytes);
}

void AllReduce::start(std::span<uint64_t> sums, std::span<uint64_t> maxima, int before, Channel* beside) {
  beside_ = beside;
  if (transport_.is_queued())
    return channel_.buffer().all_reduce(sums, maxima, beside ? &beside->buffer() : nullptr,
                                        {before, kHaloWait});
  Backend& backend = transport_.backend();
  sums_ = sums;
  maxima_ = maxima;
  added_.resize(sums.size());
  largest_.resize(maxima.size());
  transport_.lap(before);
  backend.queue_download(added_.data(), sums.data(), sums.size_bytes());
  backend.download(largest_.data(), maxima.data(), maxima.size_bytes());
  transport_.world().start_all_reduce(added_, MPI_SUM, transport_.pending());
  transport_.world().start_all_reduce(largest_, MPI_MAX, transport_.pending());
}

void AllReduce::finish(int before) {
  transport_.lap(before);
  if (beside_) beside_->finish({kNoLap, kNoLap}, transport_.is_queued());
  if (transport_.is_queued()) return;
  Backend& backend = transport_.backend();
  transport_.finish_pending();
  backend.upload(sums_.data(), added_.data(), sums_.size_bytes());
  backend.upload(maxima_.data(), largest_.data(), maxima_.size_bytes());
  transport_.lap(kHaloWait);
}

}  // namespace mdgpu::mpi
