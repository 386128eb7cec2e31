// Device and pinned memory, and copies. A buffer starts as NaN bytes and ends at a guard page, and its
// addresses are never used again once it is freed.
#include "tests/emulator/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "tests/emulator/controls.h"
#include "tests/emulator/fibers.h"
#include "tests/emulator/races.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

constexpr std::size_t guard_size = 64 << 10;  // A whole number of pages on every system.

struct Memory {
  std::map<const char*, Allocation> allocations;  // By the start of the lower guard.
  std::vector<Allocation*> live_on_device;
  struct sigaction earlier_handler {};
};

Memory& memory() { return global<Memory>(); }

std::size_t round_up(std::size_t size, std::size_t step) { return (size + step - 1) / step * step; }

// The allocation, live or freed, whose pages or guards hold the address.
Allocation* find(const void* pointer) {
  const auto* address = static_cast<const char*>(pointer);
  auto entry = memory().allocations.upper_bound(address);
  if (entry == memory().allocations.begin()) return nullptr;
  Allocation& allocation = (--entry)->second;
  return address < allocation.pages + allocation.pages_size + guard_size ? &allocation : nullptr;
}

bool holds(const Allocation& allocation, const void* pointer, std::size_t size) {
  const std::size_t offset = static_cast<const char*>(pointer) - allocation.data;
  return !allocation.freed && offset <= allocation.size && size <= allocation.size - offset;
}

Space space_of(const void* address, std::size_t size) {
  require(address != nullptr, cudaErrorInvalidValue, "a null pointer is copied or set");
  const Allocation* allocation = find(address);
  if (allocation == nullptr) return Space::pageable;
  require(holds(*allocation, address, size), cudaErrorInvalidValue, "a range is out of bounds or freed");
  return allocation->space;
}

// Says what went wrong, then lets the access fault again under the earlier handler.
void explain_fault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  if (const Allocation* allocation = find(fault->si_addr)) {
    const char* cause = allocation->freed                        ? "use after free"
                        : !holds(*allocation, fault->si_addr, 1) ? "access out of bounds"
                                                                 : "the host touched device memory";
    std::fprintf(stderr, "simt: %s (byte %td of %zu)\n", cause,
                 static_cast<char*>(fault->si_addr) - allocation->data, allocation->size);
  }
  sigaction(SIGSEGV, &memory().earlier_handler, nullptr);
}

// Called at each allocation, because test frameworks replace handlers as they go.
void watch_for_faults() {
  struct sigaction action {};
  struct sigaction earlier {};
  action.sa_sigaction = explain_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlier);
  if (earlier.sa_sigaction != explain_fault) memory().earlier_handler = earlier;
}

std::size_t free_device_memory() {
  std::size_t used = 0;
  for (const Allocation* allocation : memory().live_on_device) {
    if (allocation->times_opened == 0) used += allocation->size;
  }
  return device_memory_size() - std::min(used, device_memory_size());
}

void poison_margins(const Allocation& allocation) {
  ASAN_POISON_MEMORY_REGION(allocation.pages, allocation.pages_size);
  ASAN_UNPOISON_MEMORY_REGION(allocation.data, allocation.size);
}

void* allocate(Space space, std::size_t size) {
  require_no_capture();
  if (size == 0) return nullptr;
  require(space != Space::device || size <= free_device_memory(), cudaErrorMemoryAllocation);
  const Allocation& allocation = reserve(space, size, current_card());
  require(mprotect(allocation.pages, allocation.pages_size, PROT_READ | PROT_WRITE) == 0,
          cudaErrorMemoryAllocation);
  std::memset(allocation.data, 0xff, round_up(size, 16));
  poison_margins(allocation);
  if (space == Space::device) mprotect(allocation.pages, allocation.pages_size, PROT_NONE);
  ++counters().allocations;
  ++counters().live_allocations;
  return allocation.data;
}

void release(Space space, void* data) {
  if (data == nullptr) return;
  require_no_capture();
  Allocation* allocation = allocation_at(data);
  require(allocation != nullptr && allocation->space == space && allocation->times_opened == 0,
          cudaErrorInvalidValue, "the pointer to free is not a live allocation of this kind");
  require(!allocation->file || !allocation->file->is_open_elsewhere(), cudaErrorInvalidValue,
          "exported memory is freed while another process has it open");
  require_no_capture_on(allocation->card);
  wait_for_device();
  retire(*allocation);
  --counters().live_allocations;
}

cudaMemcpyKind direction(Space to, Space from) {
  if (to == Space::device) return from == Space::device ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice;
  return from == Space::device ? cudaMemcpyDeviceToHost : cudaMemcpyHostToHost;
}

}  // namespace

Allocation& reserve(Space space, std::size_t size, int card) {
  const std::size_t pages_size = round_up(size, guard_size);
  void* mapping = mmap(nullptr, pages_size + 2 * guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, cudaErrorMemoryAllocation);
  char* pages = static_cast<char*>(mapping) + guard_size;
  // CUDA aligns to 256 bytes. Ending within 16 bytes of the guard catches more, and suits any array.
  char* data = pages + pages_size - round_up(size, 16);
  Allocation& allocation = memory().allocations[pages - guard_size];
  allocation = {space, data, size, pages, pages_size, card};
  if (space == Space::device) memory().live_on_device.push_back(&allocation);
  races::watch(data, size);  // Under unified addressing, kernels may use cudaHostAlloc's memory too.
  watch_for_faults();
  return allocation;
}

void back_with(Allocation& allocation, std::unique_ptr<SharedFile> file) {
  file->map(allocation.pages_size, allocation.pages);
  mprotect(allocation.pages, allocation.pages_size, PROT_NONE);
  poison_margins(allocation);
  allocation.file = std::move(file);
}

void retire(Allocation& allocation) {
  ASAN_UNPOISON_MEMORY_REGION(allocation.pages, allocation.pages_size);
  // A fresh mapping merges with its guards, so that freed memory does not use up the process's mappings.
  if (mmap(allocation.pages, allocation.pages_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
           0) == MAP_FAILED)
    fail("cannot close freed memory");
  allocation.freed = true;
  allocation.file = nullptr;
  std::erase(memory().live_on_device, &allocation);
  races::forget(allocation.data);
}

Allocation* allocation_at(const void* address) {
  Allocation* allocation = find(address);
  return allocation != nullptr && allocation->data == address && !allocation->freed ? allocation : nullptr;
}

bool is_behind_broken_link(const void* address) {
  const Allocation* allocation = find(address);
  return allocation != nullptr && allocation->loses_data;
}

void open_device_memory(bool open) {
  for (const Allocation* allocation : memory().live_on_device) {
    mprotect(allocation->pages, allocation->pages_size, open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

void expect_on_device(const void* address, std::size_t size) {
  if (size == 0) return;
  const Allocation* allocation = find(address);
  if (allocation == nullptr || allocation->space != Space::device || !holds(*allocation, address, size)) {
    fail("a library was given memory that is out of bounds, freed or not on the device");
  }
  races::touch(address, size, true);
}

}  // namespace simt

using namespace simt;

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return call([&] { *pointer = allocate(Space::device, size); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *free = free_device_memory();
    *total = device_memory_size();
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return call([&] { *pointer = allocate(Space::pinned, size); });
}

cudaError_t cudaFree(void* pointer) {
  return call([&] { release(Space::device, pointer); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call([&] { release(Space::pinned, pointer); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return call([&] {
    if (size == 0) return;
    require(space_of(to, size) != Space::pageable, cudaErrorInvalidValue, "memset of pageable memory");
    enqueue(stream, [=] {
      races::touch(to, size, true);
      std::memset(to, value, size);
      ++counters().copies;
    });
  });
}

// Memory is read and written only when the stream gets there: CUDA says that a copy to or from pageable
// memory "might" be synchronous, and promises no more.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call([&] {
    if (size == 0) return;
    const Space to_space = space_of(to, size), from_space = space_of(from, size);
    const cudaMemcpyKind actual = direction(to_space, from_space);
    require(kind == actual || kind == cudaMemcpyDefault, cudaErrorInvalidValue,
            "the direction of a copy does not match its pointers");
    require(actual != cudaMemcpyHostToHost, cudaErrorNotSupported, "host-to-host copies are not emulated");
    const bool pageable = to_space == Space::pageable || from_space == Space::pageable;
    const bool captured = is_capturing(stream);
    if (pageable && !captured) ++counters().host_waits;
    const bool lost = is_behind_broken_link(to) || is_behind_broken_link(from);
    const auto copy = [=] {
      races::touch(from, size, false);
      races::touch(to, size, true);
      lost ? std::memset(to, 0, size) : std::memcpy(to, from, size);
      ++counters().copies;
      if (actual != cudaMemcpyDeviceToHost) return;
      ++counters().copies_to_host;
      static const std::chrono::microseconds delay(setting("SIMT_SLOW_COPY_US", 0));
      std::this_thread::sleep_for(delay);
    };
    enqueue(stream, copy);
  });
}
