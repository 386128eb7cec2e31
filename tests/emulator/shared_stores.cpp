// A kernel's stores to memory that another process uses. They stay hidden until the storing thread fences at
// system scope, or else until its process has no more work to run. Flags show at once.
#include <cstring>
#include <thread>
#include <unordered_map>

#include "tests/emulator/controls.h"
#include "tests/emulator/intrinsics.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

struct Store {
  void* to;
  std::uint64_t bits;
  std::size_t size;
};

using Hidden = std::unordered_map<const Fiber*, std::vector<Store>>;

void deliver(std::vector<Store>& stores) {
  static const bool may_lose = std::getenv("SIMT_BROKEN_PEERS") != nullptr;
  for (const auto& [to, bits, size] : stores)
    if (!may_lose || !is_behind_broken_link(to)) std::memcpy(to, &bits, size);
  stores.clear();
}

}  // namespace

LinkFaults& link_faults() {
  static LinkFaults faults{setting("SIMT_SLOW_US", 0), setting("SIMT_FLAGS_ARRIVE", INT64_MAX),
                           setting("SIMT_STORES_ARRIVE", INT64_MAX)};
  return faults;
}

void hide_store(void* to, std::uint64_t bits, std::size_t size) {
  counters().pushed_bytes += static_cast<std::int64_t>(size);
  if (link_faults().stores_that_arrive-- > 0) global<Hidden>()[current_fiber].push_back({to, bits, size});
}

void fence_system() {
  if (const auto own = global<Hidden>().find(current_fiber); own != global<Hidden>().end())
    deliver(own->second);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void deliver_unfenced_stores() {
  for (auto& [fiber, stores] : global<Hidden>()) deliver(stores);
}

void show_flag(std::uint64_t* flag, std::uint64_t value) {
  ++counters().pushed_messages;
  if (link_faults().flags_that_arrive-- > 0) __atomic_store_n(flag, value, __ATOMIC_RELEASE);
  std::this_thread::sleep_for(std::chrono::microseconds(link_faults().delay_us));
}

std::uint64_t load_word(const void* from, std::size_t size) {
  return size == 8 ? __atomic_load_n(static_cast<const std::uint64_t*>(from), __ATOMIC_ACQUIRE)
                   : __atomic_load_n(static_cast<const std::uint32_t*>(from), __ATOMIC_ACQUIRE);
}

void yield_to_other_processes() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

}  // namespace simt
