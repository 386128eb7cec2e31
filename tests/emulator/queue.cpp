// The pending work of the process, which runs only when the host waits for it.
//
// Once memory is shared, another process may be waiting for that work instead. So a thread then runs whatever
// the host has left lying for a while. A kernel that spins holds up all other work of its process, which is
// the worst order that CUDA allows.
#include <mutex>
#include <thread>
#include <utility>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

struct Queue {
  Tasks pending;
  std::once_flag serving;
};

Tasks& pending() { return global<Queue>().pending; }

void finish(Tasks goals) {
  if (all_done(goals)) return;
  open_device_memory(true);
  run_tasks(pending(), std::move(goals));
  deliver_unfenced_stores();
  open_device_memory(false);
}

[[noreturn]] void serve() {
  for (std::shared_ptr<Task> oldest;; std::this_thread::sleep_for(std::chrono::milliseconds(5)))
    locked([&] {
      if (oldest && !oldest->done) finish(pending());
      oldest = pending().empty() ? nullptr : pending().front();
    });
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

// The first poll runs nothing, to catch code that asks only once. It counts as a wait.
bool poll(const std::shared_ptr<Task>& goal) {
  if (!goal) return true;
  if (std::exchange(goal->polled, true))
    finish({goal});
  else
    ++counters().host_waits;
  if (goal->done) races::join(races::past(), goal->past);
  return goal->done;
}

void wait_for_device() {
  ++counters().host_waits;
  finish(pending());
}

void serve_other_processes() {
  std::call_once(global<Queue>().serving, [] { std::thread(serve).detach(); });
}

}  // namespace simt
