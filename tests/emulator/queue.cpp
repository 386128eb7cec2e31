// The pending work of the process, which runs only when the host or another process waits for it.
//
// A task waits only for records that were called before it was, so no host has to act for it to finish. But
// whoever holds the runtime's lock must also run what others want, or two that wait for each other would
// stall.
#include <mutex>
#include <thread>
#include <utility>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"
#include "tests/emulator/shared_event.h"

namespace simt {
namespace {

struct Queue {
  Tasks pending;
  std::once_flag serving;
};

Tasks& pending() { return global<Queue>().pending; }

// Runs what it can without waiting.
void advance(Tasks goals) {
  for (const auto& task : pending()) {
    if (task->is_wanted && task->is_wanted()) goals.push_back(task);
  }
  if (all_done(goals)) return;
  open_device_memory(true);
  run_tasks(pending(), std::move(goals));
  open_device_memory(false);
}

void finish(const Tasks& goals) {
  while (!all_done(goals)) {
    const std::uint32_t rings = bell_rings();
    advance(goals);
    if (!all_done(goals)) sleep_until_rung(rings);
  }
}

[[noreturn]] void serve() {
  for (;;) {
    const std::uint32_t rings = bell_rings();
    locked([] { advance({}); });
    sleep_until_rung(rings);
  }
}

}  // namespace

std::shared_ptr<Task> submit(Task task) {
  std::erase(task.after, nullptr);
  auto added = pending().emplace_back(std::make_shared<Task>(std::move(task)));
  // Like a driver's queue, this one fills up, which keeps a run that never waits from growing.
  if (pending().size() > 512) finish({pending().begin(), pending().begin() + 256});
  return added;
}

void wait_for(const std::shared_ptr<Task>& goal) {
  ++counters().host_waits;
  if (!goal) return;
  finish({goal});
  races::join(races::past(), goal->past);
}

// The first poll runs nothing, to catch code that asks only once. Later ones rest, to spare the processor.
bool poll(const std::shared_ptr<Task>& goal) {
  if (!goal) return true;
  if (!goal->done && std::exchange(goal->polled, true)) {
    const std::uint32_t rings = bell_rings();
    advance({goal});
    if (!goal->done) sleep_until_rung(rings, true);
  }
  if (goal->done) races::join(races::past(), goal->past);
  return goal->done;
}

void wait_for_device() {
  ++counters().host_waits;
  finish(Tasks(pending()));
}

void serve_other_processes() {
  std::call_once(global<Queue>().serving, [] { std::thread(serve).detach(); });
}

}  // namespace simt
