// The allocations, as memory.cpp shares them with ipc_memory.cpp.
#pragma once

#include <memory>

#include "tests/emulator/shared_file.h"

namespace simt {

enum class Space { pageable, pinned, device };

struct Allocation {
  Space space;
  char* data;
  std::size_t size;
  char* pages;
  std::size_t pages_size;
  int card;
  bool freed = false;
  std::unique_ptr<SharedFile> file{};  // Behind the pages, once they are exported or imported.
  int times_opened = 0;                // Above 0 only for another process's memory.
  bool loses_data = false;             // Whether that memory lies behind a broken link.
};

// Addresses between guards, not yet accessible.
Allocation& reserve(Space space, std::size_t size, int card);

// Puts a file in place of the pages of device memory.
void back_with(Allocation& allocation, std::unique_ptr<SharedFile> file);

// Closes the addresses for good.
void retire(Allocation& allocation);

// The live allocation that starts at the address, or null.
Allocation* allocation_at(const void* address);

}  // namespace simt
