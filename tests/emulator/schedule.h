// Runs device work late, and in any order that its dependencies allow, so that a missing one shows.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tests/emulator/races.h"

namespace simt {

// A choice below `count` for the schedule: random, or always 0 under seed 0.
unsigned pick(unsigned count);

using Work = std::function<void()>;

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  Tasks after;
  Work work;
  bool done = false, needed = false, polled = false;
  races::Past past = races::past();  // Once the task is done, it is part of it.
};

bool all_done(const Tasks& tasks);

// Runs tasks, and drops them from `pending` (oldest first), until all goals are done.
void run_tasks(Tasks& pending, Tasks goals);

}  // namespace simt
