// The seeded choices, and the order of tasks within streams and graphs.
#include "tests/emulator/schedule.h"

#include <algorithm>
#include <random>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

struct Choices {
  unsigned seed;
  std::mt19937 random{seed};
};

Choices& choices() {
  static Choices state{static_cast<unsigned>(setting("SIMT_SEED", 0))};
  return state;
}

}  // namespace

void set_seed(unsigned seed) { choices() = {seed}; }

unsigned pick(unsigned count) { return choices().seed != 0 ? choices().random() % count : 0; }

bool all_done(const Tasks& tasks) {
  return std::all_of(tasks.begin(), tasks.end(), [](const auto& task) { return task->done; });
}

void run_tasks(Tasks& pending,
               Tasks goals) {  // NOLINT(performance-unnecessary-value-param): may be `pending`
  // Running only what the goals need exposes a read that comes too early. Letting the rest run ahead
  // exposes a write that comes too early.
  const bool eager = pick(2) == 1;
  for (const auto& task : pending) task->needed = eager;
  for (const auto& goal : goals) goal->needed = true;
  for (auto task = pending.rbegin(); task != pending.rend(); ++task) {
    if (!(*task)->needed) continue;
    for (const auto& earlier : (*task)->after) earlier->needed = true;
  }

  while (!all_done(goals)) {
    std::vector<Tasks::iterator> ready;
    for (auto task = pending.begin(); task != pending.end(); ++task) {
      if ((*task)->needed && all_done((*task)->after)) ready.push_back(task);
    }
    // The fixed schedule takes the newest, which is the order that the author least had in mind.
    const auto chosen = ready[ready.size() - 1 - pick(ready.size())];
    Task& task = **chosen;
    for (const auto& earlier : task.after) races::join(task.past, earlier->past);
    if (task.work) races::run(task.past, task.work);
    task = {.after = {}, .work = {}, .done = true, .polled = task.polled, .past = std::move(task.past)};
    pending.erase(chosen);
  }
}

}  // namespace simt
