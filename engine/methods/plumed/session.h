// Tells PLUMED about a system and its steps, and keeps PLUMED's files in step with the checkpoints. Units are
// the engine's; PLUMED converts them.
#pragma once

#include "engine/methods/plumed/library.h"
#include "engine/system/system.h"

namespace mdgpu::plumed {

// What PLUMED asks for at a step.
struct Needs {
  std::vector<int> atoms;  // in ascending order; all of them if it needs the energy
  bool energy = false;
};

// The vectors are those of Needs::atoms. PLUMED replaces the forces and the virial by those of its bias.
struct Configuration {
  Cell cell;
  std::vector<Vec3d> positions{};
  // These three are the force field's if PLUMED needs the energy, and are otherwise empty or 0.
  std::vector<Vec3d> forces{};
  Vec3d virial{};  // the diagonal of Σ r ⊗ F
  double energy = 0;
};

// The files that PLUMED had open at a checkpoint, by their paths.
std::map<std::string, io::OutputOffset> files_in(const io::Checkpoint& checkpoint);

// Every function throws io::Error.
class Session {
 public:
  // If the run is resumed, PLUMED's files are first cut back to the checkpoint.
  Session(const std::string& input, const System& system, const Settings& settings,
          const io::Checkpoint* resumed);

  // The two alternate. Steps count from 0. `compute` returns the bias, and lets PLUMED write and adapt if the
  // step `counts`.
  Needs begin_step(int64_t step);
  double compute(Configuration& configuration, bool counts);
  bool asks_to_stop() const { return stop_flag_ != 0; }
  void finish() const { library_.call("runFinalJobs"); }

  std::map<std::string, io::OutputOffset> offsets_of_files() const;
  void cut_files_back(const io::Checkpoint& checkpoint);

 private:
  const System& system_;
  Library library_;
  std::vector<std::string> files_;  // that PLUMED has open for writing
  std::vector<int> atoms_;          // of the step that has begun
  std::vector<double> masses_, charges_;
  int stop_flag_ = 0;
};

}  // namespace mdgpu::plumed
