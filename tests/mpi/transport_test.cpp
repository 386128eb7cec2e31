// Messages that emulated GPUs push. The build also runs these tests on kernels with planted bugs.
#include "mpi/transport.h"

#include "kernels/cuda/backend.h"
#include "tests/catch.h"
#include "tests/emulator/controls.h"
#include "tests/mpi/world.h"

namespace mdgpu::test {

TEST_CASE("All-reduces that follow each other at once are right, though one rank is slow", "[transports]") {
  const mpi::Link link = GENERATE(mpi::Link::peer, mpi::Link::shared_memory);
  const auto backend = cuda::make_backend(0, {});
  const uint64_t ranks = world().size(), rank = world().rank();
  mpi::Transport transport({world(), *backend, std::vector(ranks * ranks, link)});
  mpi::AllReduce all_reduce(transport);
  simt::link_faults().delay_us = rank == 0 ? 20'000 : 0;

  constexpr uint64_t kSums = 9000, kMaxima = 5;  // three turns of the inboxes
  std::vector<uint64_t> own(kSums + kMaxima), expected(own.size());
  for (uint64_t k = 0; k < own.size(); ++k) {
    own[k] = k * (rank + 1);
    expected[k] = k < kSums ? k * ranks * (ranks + 1) / 2 * ranks : k * ranks;
  }
  const Buffer<uint64_t> words(*backend, own);
  for (int turn = 0; turn < 2; ++turn) all_reduce({words.data(), kSums}, {words.data() + kSums, kMaxima});
  CHECK((words.download() == expected));
  simt::link_faults().delay_us = 0;
  all_reduce.disconnect();
  world().barrier();
}

TEST_CASE("A message is whole once its flag is up, though its sender is slow to go on", "[transports]") {
  const mpi::Link link = GENERATE(mpi::Link::peer, mpi::Link::shared_memory);
  const auto backend = cuda::make_backend(0, {});
  const int ranks = world().size(), rank = world().rank();
  const int next = (rank + 1) % ranks, before = (rank + ranks - 1) % ranks;
  mpi::Transport transport({world(), *backend, std::vector(ranks * ranks, link)});
  mpi::Channel channel(transport, mpi::kHaloTag);
  constexpr int kWords = 3000;
  channel.plan({{next, kWords}}, {{before, kWords}}, sizeof(int));
  simt::link_faults().delay_us = rank == 0 ? 200'000 : 0;

  const std::vector<int> own(kWords, rank + 1), expected(kWords, before + 1);
  std::vector<int> found(kWords);
  backend->upload(channel.outbox<int>(), own.data(), kWords * sizeof(int));
  channel.exchange({mpi::kNoLap, mpi::kNoLap});
  backend->download(found.data(), channel.inbox<int>(), kWords * sizeof(int));
  CHECK((found == expected));
  simt::link_faults().delay_us = 0;
  channel.buffer().disconnect();
  world().barrier();
}

}  // namespace mdgpu::test
