// Carries out a channel's exchange. Between peer GPUs, MPI carries only a notice that the sender has recorded
// a CUDA event; the receiver's stream then waits for that event and copies the data. In all other cases MPI
// carries the data, which on GPUs passes through pinned host memory.
#include "mpi/channel.h"

#include <algorithm>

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

size_t Channel::lay_out(const std::vector<Route>& routes, size_t record_bytes,
                        std::vector<Part>& parts) const {
  parts.clear();
  size_t offset = 0;
  for (const auto [rank, count] : routes) {
    const Way way = rank == context_.world.rank() ? Way::self : context_.is_peer(rank) ? Way::peer : Way::mpi;
    if (count > 0) parts.push_back({rank, way, offset, count * record_bytes, {}});
    offset += count * record_bytes;
  }
  return offset;
}

void Channel::plan(const std::vector<Route>& sends, const std::vector<Route>& receives, size_t record_bytes) {
  transfer_buffer_->reserve(lay_out(sends, record_bytes, sends_), lay_out(receives, record_bytes, receives_));
}

// Copies the parts that go by MPI between device and host. Adjacent parts share a copy, since even the
// smallest copy costs microseconds.
void Channel::stage(const std::vector<Part>& parts, void (TransferBuffer::*copy)(size_t, size_t)) {
  size_t bytes = 0;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (part->way != Way::mpi) continue;
    bytes += part->bytes;
    if (part + 1 != parts.end() && part[1].way == Way::mpi) continue;
    std::invoke(copy, *transfer_buffer_, part->offset + part->bytes - bytes, bytes);
    bytes = 0;
  }
}

void Channel::start() {
  const MpiCommunicator& world = context_.world;
  for (Part& part : receives_) {
    if (part.way == Way::peer) world.receive(&part.notice, sizeof(Notice), part.rank, tag_, requests_);
    if (part.way == Way::mpi)
      world.receive(transfer_buffer_->host_boxes().in + part.offset, part.bytes, part.rank, tag_, requests_);
  }
  std::optional<TransferBuffer::Address> address;
  for (Part& part : sends_) {
    if (part.way != Way::peer) continue;
    if (!address) address = transfer_buffer_->publish();
    part.notice = {*address, part.offset};
    world.send(&part.notice, sizeof(Notice), part.rank, tag_, requests_);
  }
  stage(sends_, &TransferBuffer::stage_out);
  for (const Part& part : sends_) {
    if (part.way == Way::self)
      context_.backend.copy(boxes().in + std::ranges::find(receives_, Way::self, &Part::way)->offset,
                            boxes().out + part.offset, part.bytes);
  }
  posted_ = false;
  if (!context_.on_gpu) post();
}

void Channel::post() {
  if (std::exchange(posted_, true)) return;
  for (const Part& part : sends_) {
    if (part.way != Way::mpi) continue;
    transfer_buffer_->wait_until_staged();
    context_.world.send(transfer_buffer_->host_boxes().out + part.offset, part.bytes, part.rank, tag_,
                        requests_);
  }
}

void Channel::finish() {
  post();
  context_.world.wait(requests_);
  requests_.clear();
  for (const Part& part : receives_) {
    if (part.way == Way::peer)
      transfer_buffer_->fetch(part.notice.address, part.notice.offset, part.offset, part.bytes);
  }
  stage(receives_, &TransferBuffer::stage_in);
}

}  // namespace mdgpu::mpi
