// The switches of --tune, and those of them that a run chooses for itself.
#pragma once

#include "engine/dynamics/simulation.h"
#include "engine/run/tuner.h"
#include "io/command/command_line.h"
#include "kernels/cuda/tuning.h"

namespace mdgpu {

struct Switches : cuda::Tuning {
  enum Search { kOn, kOff };
  enum Simd { kWidest, kAvx2 };

  int search = kOn, simd = kWidest;
};

// Reads --tune and --no-graphs. Throws io::Error.
Switches switches_of(const io::CommandLine& command_line);

// Makes a tuner for the switches that the flags leave open. All ranks must have the same flags, and pass the
// same `has_spare_memory`, which allows a wider skin.
Tuner make_tuner(const io::CommandLine& command_line, Simulation& simulation, int64_t steps,
                 bool has_spare_memory);
// The flags that pin a choice.
std::string flags_for(const Tuner::Choice& choice);

}  // namespace mdgpu
