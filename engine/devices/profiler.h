// What --profile measures, and its report.
#pragma once

#include "kernels/backend.h"

namespace mdgpu {

// Profiles the back end for as long as it lives.
class Profiler {
 public:
  explicit Profiler(Backend& backend);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler() { backend_.start_profile(nullptr); }

  // Books the time in which the back end had no work, because the host was busy.
  void resume() { backend_.lap("(host and output)"); }
  // Waits for the back end.
  std::string report(int64_t steps) const;

 private:
  Backend& backend_;
  Buffer<PairCensus> census_;
  Profile profile_;
};

}  // namespace mdgpu
