// A message of more bytes than an int can count, between two ranks.
#include "tests/mpi/world.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/engine/checks.h"

namespace mdgpu::test {

TEST_CASE("A message may pass 2 GiB", "[large]") {
  // It takes little memory, since all its blocks but the first and the last are the same pages.
  constexpr size_t kBlock = 8 << 20, kBytes = (size_t{2} << 30) + 2 * kBlock;
  const auto map = [](void* where, size_t size, int flags, int file) {
    void* mapped = mmap(where, size, PROT_READ | PROT_WRITE, flags, file, 0);
    REQUIRE(mapped != MAP_FAILED);
    return static_cast<char*>(mapped);
  };
  const std::span message(map(nullptr, kBytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1), kBytes);
  const int block = memfd_create("block", 0);
  REQUIRE(ftruncate(block, kBlock) == 0);
  for (size_t at = kBlock; at < kBytes - kBlock; at += kBlock)
    map(&message[at], kBlock, MAP_SHARED | MAP_FIXED, block);
  close(block);

  mpi::Requests requests;
  if (world().is_root()) {
    message.front() = 'a';
    message[kBlock] = 'm';
    message.back() = 'z';
    world().send(message.data(), kBytes, 1, 0, requests);
  } else {
    world().receive(message.data(), kBytes, 0, 0, requests);
  }
  world().wait(requests);
  CHECK(std::string{message.front(), message[kBlock], message.back()} == "amz");
  munmap(message.data(), kBytes);
}

}  // namespace mdgpu::test
