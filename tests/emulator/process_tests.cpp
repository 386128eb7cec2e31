// Several cards, and several processes that share them and each other's memory.
#include <cstring>
#include <fstream>
#include <iterator>

#include "tests/emulator/machine.h"
#include "tests/emulator/processes.h"

namespace {

// The mailbox has a value and a flag.
__global__ void send(std::uint64_t* mailbox, bool fences) {
  store_for_peer(mailbox, std::uint64_t{42});
  if (fences) __threadfence_system();
  store_flag(mailbox + 1, 1);
}

__global__ void receive(const std::uint64_t* mailbox, int* seen) {
  while (load_from_peer(mailbox + 1) == 0) __nanosleep(100);
  *seen = static_cast<int>(load_from_peer(mailbox));
}

cudaIpcMemHandle_t handle_of(void* memory) {
  cudaIpcMemHandle_t handle{};
  ok(cudaIpcGetMemHandle(&handle, memory));
  return handle;
}

cudaError_t open_memory(void** memory, cudaIpcMemHandle_t handle) {
  return cudaIpcOpenMemHandle(memory, handle, cudaIpcMemLazyEnablePeerAccess);
}

// A mailbox in each of two processes, opened in the other.
struct Mailboxes {
  explicit Mailboxes(const Link& link) { ok(open_memory(&others, link.exchange(handle_of(own.data)))); }

  void queue_send(bool fences) const {
    simt::launch(send, 1, 1, stream, static_cast<std::uint64_t*>(others), fences);
  }
  void queue_receive() const { simt::launch(receive, 1, 1, stream, own.data, seen.data); }
  int received() const { return seen.read(stream)[0]; }

  Stream stream;
  Buffer<std::uint64_t> own{{0, 0}, stream};
  Buffer<int> seen{1};
  void* others = nullptr;
};

}  // namespace

TEST_CASE("CUDA numbers the cards as the environment says") {
  const Environment cards("SIMT_DEVICES", "4"), order("SIMT_CUDA_ORDER", "3,1,0,2"),
      peers("SIMT_PEERS", "0,1;2,3");
  const auto visible = [](const std::string& list) {
    const Environment chosen("CUDA_VISIBLE_DEVICES", list.c_str());
    return simt::visible_cards();
  };
  CHECK(visible("2,0,4,1") == std::vector{0, 3});
  CHECK(visible(simt::describe_card(2).uuid_text.substr(0, 8) + ",1,GPU-,0") == std::vector{2, 1});
  {
    const Environment by_bus("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    CHECK(visible("2,0") == std::vector{2, 0});
  }

  const Environment all("CUDA_VISIBLE_DEVICES", "0,1,2,3");
  cudaDeviceProp properties{};
  std::array<char, 13> bus{};
  ok(cudaGetDeviceProperties(&properties, 0));
  ok(cudaDeviceGetPCIBusId(bus.data(), bus.size(), 0));
  CHECK(std::memcmp(properties.uuid.bytes, simt::describe_card(3).uuid.data(), 16) == 0);
  CHECK(bus.data() == simt::describe_card(3).pci_text);
  for (int device = 0; device < 4; ++device) {
    int can_access = -1;
    ok(cudaDeviceCanAccessPeer(&can_access, 0, device));
    CHECK(can_access == (device == 3));
  }
}

TEST_CASE("Contexts are logged and exclusive and die with their process") {
  if (!in_fresh_process()) return;
  const Environment cards("SIMT_DEVICES", "3"), visible("CUDA_VISIBLE_DEVICES", "2,1,0"),
      exclusive("SIMT_EXCLUSIVE", "1");
  const Child holder([](const Link& link) {
    ok(cudaFree(nullptr));
    link.meet();
    link.receive<char>();
  });
  holder.meet();
  int mode = 0;
  ok(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, 2));
  CHECK(mode == cudaComputeModeExclusiveProcess);
  CHECK(simt::contexts_on(2) == std::vector{holder.id});
  CHECK(cudaSetDevice(0) == cudaErrorDevicesUnavailable);
  kill(holder.id, SIGKILL);
  CHECK_FALSE(holder.succeeds());
  CHECK(simt::contexts_on(2).empty());
  ok(cudaSetDevice(0));
  CHECK(simt::contexts_on(2) == std::vector{getpid()});
  ok(cudaDeviceReset());
  CHECK(simt::contexts_on(2).empty());

  std::ifstream log(std::getenv("SIMT_STATE") + std::string("/contexts.log"));
  CHECK(std::vector<int>(std::istream_iterator<int>(log), {}) == std::vector{holder.id, 2, getpid(), 2});
}

TEST_CASE("Memory opens on the same card and on peers") {
  if (!in_fresh_process()) return;
  const Environment cards("SIMT_DEVICES", "4"), peers("SIMT_PEERS", "0,1"),
      broken("SIMT_BROKEN_PEERS", "0,2");
  const int card = GENERATE(0, 1, 2, 3);
  run_pair([&](int rank, const Link& link) {
    const Environment visible("CUDA_VISIBLE_DEVICES", std::to_string(rank * card).c_str());
    const Stream stream;
    Buffer<int> buffer({7 + rank}, stream);
    void *opened = nullptr, *again = nullptr;
    const cudaIpcMemHandle_t handle = link.exchange(handle_of(buffer.data));
    REQUIRE(open_memory(&opened, handle) == (card == 3 ? cudaErrorPeerAccessUnsupported : cudaSuccess));
    if (card == 3) return link.meet();

    int copy = -1;
    ok(cudaMemcpyAsync(&copy, opened, sizeof copy, cudaMemcpyDefault, stream));
    ok(cudaStreamSynchronize(stream));
    REQUIRE(copy == (card == 2 ? 0 : 8 - rank));
    ok(open_memory(&again, handle));
    REQUIRE(again == opened);
    ok(cudaIpcCloseMemHandle(again));
    link.meet();
    if (card == 0) {
      REQUIRE(open_memory(&again, handle_of(buffer.data)) == cudaErrorDeviceUninitialized);
      REQUIRE(cudaFree(opened) == cudaErrorInvalidValue);
      REQUIRE(cudaFree(buffer.data) == cudaErrorInvalidValue);
    }
    link.meet();
    ok(cudaIpcCloseMemHandle(opened));
    link.meet();
    ok(cudaFree(std::exchange(buffer.data, nullptr)));
    link.meet();
    if (card == 0) REQUIRE(open_memory(&opened, handle) == cudaErrorInvalidValue);
  });
}

TEST_CASE("A store to another process shows only after its fence") {
  if (!in_fresh_process()) return;
  const bool fences = GENERATE(true, false);
  run_pair([&](int rank, const Link& link) {
    const Mailboxes mail(link);
    // Rank 1 answers only when it has read, so rank 0 still has work to run meanwhile.
    if (rank == 0) mail.queue_send(fences);
    mail.queue_receive();
    if (rank == 1) mail.queue_send(true);
    REQUIRE(mail.received() == (rank == 0 || fences ? 42 : 0));
    ok(cudaIpcCloseMemHandle(mail.others));
    link.meet();
  });
}

TEST_CASE("Work that another process waits for runs without the host") {
  if (!in_fresh_process()) return;
  run_pair([](int rank, const Link& link) {
    const Mailboxes mail(link);
    if (rank == 0) mail.queue_send(true);
    if (rank == 1) mail.queue_receive();
    if (rank == 1) REQUIRE(mail.received() == 42);
    link.meet();
    ok(cudaIpcCloseMemHandle(mail.others));
    link.meet();
  });
}
