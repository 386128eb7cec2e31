// Collects the text of cpout. Each step with moves has a record, which lists the residues that were tried. A
// full record lists them all, after a heading.
#pragma once

#include "engine/dynamics/schedule.h"
#include "io/common/archive.h"
#include "io/mdin/cpin.h"

namespace mdgpu::constant_ph {

struct LogSchedule {
  int64_t interval;        // steps between moves; 0 for none
  int64_t frame_interval;  // A record is full if it is the first, the last, or that of a trajectory's frame.
  int64_t steps;
  double start_time, time_step;  // ps
  bool has_step_0;               // The starting states get a record.
  bool tags_ph;
};

class StateLog {
 public:
  StateLog(const LogSchedule& schedule, double ph) : schedule_(schedule), ph_(ph) {}

  void set_ph(double ph) { ph_ = ph; }
  std::string take_text() { return std::exchange(text_, {}); }

  // Must be called before the states first change.
  void begin(const io::Cpin& cpin) {
    if (is_empty_ && schedule_.has_step_0) add(0, cpin, {});
  }

  void add(int64_t step, const io::Cpin& cpin, std::span<const int> tried) {
    const auto add_line = [&](int residue) {
      text_ += io::format_cpout_line(residue, cpin.residues[residue].state,
                                     schedule_.tags_ph ? std::optional(ph_) : std::nullopt);
    };
    if (std::exchange(is_empty_, false) || is_due(step, schedule_.frame_interval) ||
        step == schedule_.steps) {
      const auto steps_before = static_cast<double>(std::max<int64_t>(step - 1, 0));
      text_ += io::format_cpout_heading(ph_, schedule_.interval, step,
                                        schedule_.start_time + steps_before * schedule_.time_step);
      for (int residue = 0; residue < std::ssize(cpin.residues); ++residue) add_line(residue);
    } else {
      std::ranges::for_each(tried, add_line);
    }
    text_ += '\n';
  }

  void serialize(io::Archive& archive) { archive("constant_ph.log", is_empty_); }

 private:
  LogSchedule schedule_;
  double ph_;
  bool is_empty_ = true;
  std::string text_;
};

}  // namespace mdgpu::constant_ph
