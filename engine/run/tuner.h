// Finds the fastest switches during the first steps of a run. No switch changes a bit, so those steps count.
//
// The switches are tried one at a time. Windows of steps with the best value so far alternate with windows
// with a new value, so that a drift in the machine's speed cancels. The new value is kept if it wins three
// such rounds before it loses two.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace mdgpu {

struct TunedSwitch {
  std::string name;
  std::vector<std::string> values;
  int best;                 // an index of `values`
  bool is_ordered = false;  // If so, the search moves away from the first value only while that gains.
};

class Tuner {
 public:
  using Choice = std::map<std::string, std::string>;

  // The run starts with each switch at its `best`. A window has at least `least_window` steps.
  Tuner(std::vector<TunedSwitch> switches, int64_t least_window, int64_t steps_in_run,
        std::function<void(const Choice&)> apply);

  // The caller takes at most this many steps, after a call to `prepare`, and then reviews the time of both.
  int64_t stretch() const { return steps_left_; }
  void prepare();
  void review(int64_t steps, double seconds);

  bool is_searching() const { return phase_ != Phase::done; }
  bool has_searched() const { return has_searched_; }
  Choice best() const;

 private:
  // After a change, one step lets a GPU enlarge its lists, and some more let it record its graphs.
  enum class Phase { first_step, settling, timing, done };

  void enter(Phase phase);
  void end_window(double step_seconds);
  bool pick_candidate();

  std::vector<TunedSwitch> switches_;
  int64_t window_, steps_in_run_;
  std::function<void(const Choice&)> apply_;
  Choice applied_ = best();

  Phase phase_ = Phase::first_step;
  int64_t steps_left_ = 1;
  double phase_seconds_ = 0;
  bool has_searched_ = false, tries_candidate_ = false;
  size_t current_ = 0;       // the switch that is being tried
  std::vector<bool> tried_;  // for each of its values
  int candidate_ = 0, wins_ = 0, losses_ = 0;
  double best_step_seconds_ = 0;
  // The search stops when it has lost this much time against the best switches.
  double allowance_ = 0, round_seconds_ = 0;
  int64_t round_steps_ = 0;
};

}  // namespace mdgpu
