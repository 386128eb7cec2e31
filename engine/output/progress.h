// Shows the progress of a run on stderr.
#pragma once

#include <cstdio>
#include <string>

#include "io/files/run_files.h"

namespace mdgpu {

// Prints a line on stderr. If the job is a replica, the line names the replica.
void say(const io::JobOptions& job, const std::string& text);

// On a terminal, rewrites a single line. Elsewhere, prints new lines at ever longer intervals. A failed write
// is ignored, since nobody may be watching.
class Progress {
 public:
  Progress(std::FILE* stream, bool on_terminal) : stream_(stream), on_terminal_(on_terminal) {}

  // `seconds` count from the first step.
  bool is_due(double seconds) const { return seconds >= next_; }
  void show(const std::string& line, double seconds);
  // Wipes the terminal's line, to make way for a message or the prompt.
  void clear();

 private:
  std::FILE* stream_;
  bool on_terminal_;
  double next_ = on_terminal_ ? 0 : 10;
  size_t width_ = 0;  // of the line on the terminal
};

}  // namespace mdgpu
