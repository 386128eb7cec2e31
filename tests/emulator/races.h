// Finds accesses that CUDA's memory model leaves unordered, in kernels that were compiled with
// -fsanitize=thread. In a program that has none, nothing is recorded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace simt::races {

// Memory that kernels may use, with no accesses on record.
void watch(const void* address, std::size_t size);
void forget(const void* address);

// What the current thread, warp or block does.
void begin_block();
void pass_barrier();
void synchronise_warp(unsigned mask);
void fence();
void update_atomically(const void* address, std::size_t size);
void poll(const void* address, std::size_t size);

// What a copy or a library does. Memory that is not watched is ignored.
void touch(const void* address, std::size_t size, bool writes);

// The clock advances with each task and each synchronisation.
using Time = std::uint32_t;

// The work that something is ordered after, as the periods in which that work ran: sorted, and apart.
using Past = std::vector<std::pair<Time, Time>>;

// That of the running task, or else of the host.
Past& past();
void join(Past& past, const Past& more);

// Runs a task's work after that past, and adds it to it.
void run(Past& past, const std::function<void()>& work);

}  // namespace simt::races
