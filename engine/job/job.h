// A job is the inputs of one run, read and checked. Loading it writes nothing.
#pragma once

#include "engine/dynamics/close_pairs.h"
#include "engine/dynamics/simulation.h"
#include "io/files/input_files.h"

namespace mdgpu {

struct Job;

// The coordinates that a job was given, and the atoms that its masks select in them.
struct Starts {
  io::Restart given, reference;
  io::Warnings warnings;
  io::Selections selections;
};

// A method's part in loading a job. That has up to three stages, and any of them may throw io::Error. The
// first is the method's function
//
//   std::unique_ptr<MethodSetup> set_up(Job& job);
//
// which is called for every job once the mdin is read. It lists the method's files, and returns null if it
// needs no later stage. One of the stages calls Job::add_method.
class MethodSetup {
 public:
  virtual ~MethodSetup() = default;
  // The topology has been read. A method reads its own files here, and enters them in the fingerprint.
  virtual void read_inputs(Job& /*job*/, Communicator& /*communicator*/) {}
  // The system and its start have been made.
  virtual void prepare(Job& job, const Starts& starts, Communicator& communicator) = 0;
};

struct Job {
  io::JobOptions options;
  io::Mdin mdin;
  io::FilePlan files;
  io::Topology topology;
  Settings settings;
  System system;
  State start;
  std::vector<ClosePair> close_pairs;  // which the system leaves out
  std::string start_title;
  double start_time;  // ps
  io::Warnings warnings;
  std::vector<std::string> summary;  // sentences about the methods, for --check
  std::vector<std::unique_ptr<MethodSetup>> setups;

  std::string checkpoint_path;  // empty if the restart is thrown away
  // What every checkpoint of this job holds. If the job resumes, it is the one that was found; `start` is
  // then its state, and if it is finished, the job is left without a system.
  io::Checkpoint checkpoint;
  bool resumes = false;
  bool steps_back = false;  // to its previous checkpoint, since another replica has no later one

  // Each simulation of the job will make a method of this class, from itself and copies of the arguments.
  template <class Kind, class... Arguments>
  void add_method(Arguments... arguments) {
    settings.methods.push_back(
        [=](Simulation& simulation) { return std::make_unique<Kind>(simulation, arguments...); });
  }
  // Lists a method's log among the outputs, unless the interval is 0. The rest is as in io::Output.
  io::Output add_log(io::NamedFile file, int64_t interval, int64_t lag = 0, std::string heading = "");

  // Rounded, so that a run in parts reaches the same clock as a run in one.
  double time_at(int64_t step) const {
    return rint((start_time + static_cast<double>(step) * settings.dynamics.time_step) * 1e9) / 1e9;
  }
};

// Throws io::Error. The leader reads the files, and every rank makes the same job of them.
Job load_job(const io::JobOptions& options, Communicator& communicator);
// As far as the mdin alone goes.
Job load_mdin(const io::JobOptions& options, Communicator& communicator);

// The leader reads the file, and all ranks get its text.
std::string read_shared(const std::string& path, const io::SizeLimit& limit, Communicator& communicator);

// Calls each method's set_up. The build writes this function from the list in engine/CMakeLists.txt.
void set_up_methods(Job& job);

}  // namespace mdgpu
