// Prints messages and the progress line.
#include "engine/output/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace mdgpu {

void say(const io::JobOptions& job, const std::string& text) {
  std::fprintf(stderr, "mdgpu: %s%s\n", job.replica ? (job.replica->name() + ": ").c_str() : "",
               text.c_str());
}

void Progress::show(const std::string& line, double seconds) {
  constexpr double kRedraw = 0.5, kLongestSilence = 1800;
  next_ = seconds + (on_terminal_ ? kRedraw : std::min(seconds, kLongestSilence));
  // A job in the background must not write over the user's prompt.
  if (const pid_t owner = tcgetpgrp(fileno(stream_)); on_terminal_ && owner > 0 && owner != getpgrp()) return;
  if (on_terminal_) width_ = std::max(width_, line.size());
  std::fputs((on_terminal_ ? fmt::format("\r{:{}}", line, width_) : "mdgpu: " + line + '\n').c_str(),
             stream_);
}

void Progress::clear() {
  if (width_ > 0) std::fputs(fmt::format("\r{:{}}\r", "", std::exchange(width_, 0)).c_str(), stream_);
}

}  // namespace mdgpu
