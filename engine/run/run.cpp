// The run loop.
#include "engine/run/run.h"

#include <cstdio>
#include <future>
#include <list>

#include "engine/devices/device.h"
#include "engine/devices/profiler.h"
#include "engine/dynamics/minimiser.h"
#include "engine/job/diagnosis.h"
#include "engine/job/resume.h"
#include "engine/methods/replica_exchange/exchange.h"
#include "engine/output/reporter.h"
#include "engine/parallel/replica_communicator.h"
#include "engine/run/cross_check.h"
#include "engine/run/wall_clock.h"
#include "io/common/plural.h"
#include "io/files/restart_lock.h"

namespace mdgpu {
namespace {

class Run {
 public:
  Run(const io::CommandLine& command_line, Communicator& communicator, const std::atomic<bool>& stop)
      : communicator_(communicator), stop_(stop), wall_clock_(command_line, communicator, stop) {
    // Before the checkpoint is read, or a run that is still going could overtake it.
    if (communicator_.leads()) locks_.emplace_back(command_line.files.restart);
    job_ = load_job(command_line, communicator);
    schedule_ = schedule_of(job_.settings);
    if (communicator_.leads() && !job_.checkpoint_path.empty() &&
        job_.checkpoint_path != command_line.files.restart)
      locks_.emplace_back(job_.checkpoint_path);
  }

  // Fails from here, because other processes may still be using the simulation's memory.
  Outcome run() {
    if (job_.checkpoint.finished) {
      say(fmt::format("the run is complete, at step {}; there is nothing to resume", job_.checkpoint.step));
      return leave(Outcome::finished);
    }
    std::string failure;
    try {
      const bool began = begin();
      if (began) minimiser_ ? minimise() : take_steps();
      return leave(end(began));
    } catch (const Instability& instability) {
      failure = post_mortem(instability);
    } catch (const std::exception& error) {
      failure = explain(error);
      if (writing_.valid()) writing_.wait();
      if (const auto step = reporter_ ? reporter_->last_checkpoint() : std::nullopt)
        failure += fmt::format("\n{} holds step {}; {}", job_.checkpoint_path, *step, how_to_go_on(job_));
    }
    if (reporter_) reporter_->report_failure(failure);
    locks_.clear();
    communicator_.fail(failure);
    return Outcome::stopped;
  }

 private:
  void say(const std::string& text) const {
    if (communicator_.leads()) mdgpu::say(job_.command_line, text);
  }

  void warn(const io::Warnings& warnings) const {
    for (const std::string& warning : warnings) say("warning: " + warning);
  }

  // False if the run was asked to stop meanwhile. It has then written nothing.
  bool begin() {
    if (job_.command_line.exchanges()) exchange_.emplace(job_, communicator_, job_.warnings);
    warn(job_.warnings);
    const DeviceReport device_report = open_simulation();
    const std::optional<Snapshot> first = take_up_start();
    if (is_asked_to_stop()) return false;
    open_outputs(device_report, first);
    simulation_->domain().start_timings();
    if (job_.command_line.profile) profiler_.emplace(*device_.backend);
    wall_clock_.start();
    return true;
  }

  DeviceReport open_simulation() {
    DeviceReport device_report;
    device_ = communicator_.open_device(job_.command_line, device_report);
    const auto* on_cpu = std::get_if<io::CpuInfo>(&device_.info.processor);
    if (on_cpu && job_.command_line.replica.value_or(io::Replica{}).index == 0)
      say(fmt::format("running on the CPU ({}, {}) because {}", io::counted(on_cpu->threads, "thread"),
                      on_cpu->simd_target, on_cpu->reason));
    if (!on_cpu) check_gpu(*device_.backend, job_, communicator_, device_report);
    simulation_.emplace(*device_.backend, job_.system, job_.start, job_.settings,
                        communicator_.make_domain(*device_.backend, job_, device_report));
    warn(device_report.warnings);
    if (!communicator_.leads()) {  // which leaves more memory to the ranks of a host
      job_.topology = {};
      job_.start = {};
    }
    return device_report;
  }

  // Returns step 0, if the run has one to report.
  std::optional<Snapshot> take_up_start() {
    std::optional<Snapshot> first;
    if (job_.settings.minimises()) {
      minimiser_.emplace(*device_.backend, *simulation_, job_.system, job_.settings);
    } else {
      if (is_single_point()) simulation_->probe(Detail::energy);
      const io::EnergyRecord energies = simulation_->start(!job_.settings.start.continues && !job_.resumes);
      first = is_single_point() ? take_single_point(energies) : Snapshot{.energies = energies};
    }
    if (job_.resumes) recall();
    if (exchange_) exchange_->take_up(*simulation_);
    return job_.resumes ? std::nullopt : first;
  }

  // Copies meet here, and so start together, once all are found good.
  bool is_asked_to_stop() {
    uint64_t stops = communicator_.any(stop_);
    if (communicator_.ensemble()) communicator_.ensemble()->sum({&stops, 1});
    return stops > 0;
  }

  void open_outputs(const DeviceReport& device_report, const std::optional<Snapshot>& first) {
    if (communicator_.leads()) {
      if (job_.resumes) trim_outputs(job_);
      reporter_.emplace(job_, device_report, wall_clock_.launched());
      if (first) reporter_->report_start(first->energies.value(), stamp());
      if (first && is_single_point()) reporter_->write_records(0, *first);
    }
    // This fixes the seed, and under -A where the outputs began. Replicas may have to step back to it.
    if ((job_.command_line.resume || exchange_) && !job_.resumes) {
      const Snapshot snapshot = take_checkpoint();
      if (reporter_) reporter_->write_checkpoint(0, snapshot);
    }
  }

  void recall() {
    step_ = job_.checkpoint.step;
    say(fmt::format("resuming after step {} of {}, which {} holds{}", step_, job_.settings.steps,
                    job_.checkpoint_path, job_.command_line.resume ? "" : "; --fresh would start afresh"));
    const std::vector<double> memory = std::move(job_.checkpoint.memory);
    io::Archive archive(memory, job_.checkpoint_path);
    pass_memory(archive);
  }

  // What lasts from step to step of one run, besides the state.
  void pass_memory(io::Archive& archive) {
    simulation_->serialize(archive);
    if (minimiser_) minimiser_->serialize(archive);
    if (exchange_) exchange_->serialize(archive);
  }

  std::vector<double> save_memory() {
    io::Archive archive;
    pass_memory(archive);
    wall_clock_.note_checkpoint();
    return archive.take_recording();
  }

  Snapshot take_checkpoint() {
    return {.state = simulation_->state(), .memory = save_memory(), .replica = stamp()};
  }

  // Of all that is due after this step.
  Snapshot take_snapshot(bool energies) {
    const bool checkpoint =
        schedule_.restart_due(step_) || (wall_clock_.wants_checkpoint() && step_ < job_.settings.steps);
    Snapshot snapshot{
        .cell = simulation_->step_state().cell, .grid = simulation_->grid(), .replica = stamp()};
    if (energies) snapshot.energies = simulation_->energies();
    if (schedule_.request(step_).forces) snapshot.forces = simulation_->forces();
    if (schedule_.dump_due(step_)) snapshot.restraint_values = simulation_->restraint_values();
    if (checkpoint || schedule_.frame_due(step_)) snapshot.state = simulation_->state();
    if (checkpoint) snapshot.memory = save_memory();
    return snapshot;
  }

  bool is_single_point() const { return job_.settings.forces.single_point; }

  // With all that any output may want. The forces of these energies must lie in the export room.
  Snapshot take_single_point(const io::EnergyRecord& energies) {
    Snapshot snapshot{.energies = energies,
                      .state = simulation_->state(),
                      .forces = simulation_->forces(),
                      .restraint_values = simulation_->restraint_values(),
                      .cell = simulation_->step_state().cell,
                      .grid = simulation_->grid()};
    if (communicator_.leads())
      add_close_pairs(job_.close_pairs, *snapshot.state, job_.system, job_.settings, *snapshot.energies,
                      snapshot.forces);
    return snapshot;
  }

  std::optional<io::ReplicaStamp> stamp() const {
    return exchange_ ? std::optional(exchange_->stamp(step_)) : std::nullopt;
  }

  void take_steps() {
    while (step_ < job_.settings.steps && !wall_clock_.reason_to_stop()) {
      std::string exchange_log = exchange_ ? exchange_->attempt_if_due(step_, *simulation_) : "";
      const int64_t halt = exchange_ ? exchange_->next_halt(step_) : schedule_.next_output(step_);
      const int64_t steps = std::min(halt - step_, wall_clock_.stretch());
      step_ += steps;
      Request request = schedule_.request(step_);
      request.energies |= wall_clock_.wants_energies();
      if (profiler_) profiler_->resume();
      simulation_->advance(steps, request);
      if (exchange_) finish_writing();  // So no replica is ever two checkpoints ahead of another.
      wall_clock_.review(steps, request.energies);
      Snapshot snapshot = take_snapshot(request.energies);
      snapshot.exchange_log = std::move(exchange_log);
      report(std::move(snapshot));
    }
  }

  // Another thread formats and writes while the next steps run.
  void report(Snapshot snapshot) {
    finish_writing();
    if (reporter_)
      writing_ = std::async(std::launch::async, &Reporter::report, &*reporter_, step_, std::move(snapshot));
  }

  // Throws what the writing threw.
  void finish_writing() {
    if (writing_.valid()) writing_.get();
  }

  void minimise() {
    while (!minimiser_->end() && !wall_clock_.reason_to_stop()) {
      minimiser_->cycle();
      const bool shown = ++step_ == 1 || schedule_.request(step_).energies || wall_clock_.wants_energies();
      wall_clock_.review(1, shown);
      Snapshot snapshot =
          is_single_point() ? take_single_point(minimiser_->energies()) : take_snapshot(false);
      if (is_single_point())
        snapshot.minimum = minimiser_->record(*std::exchange(snapshot.energies, {}), snapshot.forces);
      else if (shown || minimiser_->end() || wall_clock_.reason_to_stop())
        snapshot.minimum = minimiser_->record();
      if (reporter_) reporter_->report(step_, snapshot);
    }
    if (minimiser_->last_clash() > 0)
      notes_.push_back(
          fmt::format("Atoms overlapped as late as cycle {}; their energies and forces were capped",
                      minimiser_->last_clash()));
  }

  Outcome end(bool began) {
    finish_writing();
    if (const int64_t steps = step_ - job_.checkpoint.step; profiler_ && steps > 0) {
      notes_.push_back(profiler_->report(steps));
      if (communicator_.leads() && job_.command_line.files.mdout != io::standard_output)
        fmt::print("{}", notes_.back());
    }
    profiler_.reset();
    const Snapshot last = take_checkpoint();
    std::ranges::move(simulation_->domain().finish(), std::back_inserter(notes_));
    const auto minimum = minimiser_ ? minimiser_->end() : std::nullopt;
    const bool finished = began && (minimum || step_ == job_.settings.steps);
    if (!began) say("stopped on request before the first step, with nothing written");
    if (exchange_ && began) {  // Closing writes checkpoints of its own, so all must have this step first.
      communicator_.ensemble()->wait_for_all();
      if (reporter_) reporter_->write_checkpoint(step_, last);
      communicator_.ensemble()->wait_for_all();
    }
    if (reporter_ && finished) reporter_->finish(step_, last, simulation_->step_state(), minimum, notes_);
    if (reporter_ && !finished)
      reporter_->stop_early(step_, last, wall_clock_.reason_to_stop().value(), notes_);
    // No process may report success while the leader can still fail.
    return communicator_.any(!finished) ? Outcome::stopped : Outcome::finished;
  }

  // The back end lasts until all copies have ended, since to free a GPU's memory waits for all work on it.
  Outcome leave(Outcome outcome) {
    ReplicaCommunicator* ensemble = communicator_.ensemble();
    if (!ensemble) return outcome;
    if (job_.command_line.exchanges()) {
      ensemble->wait_for_all();
      const bool is_settled = reporter_ || job_.checkpoint.finished;
      if (communicator_.leads() && is_settled && !job_.checkpoint_path.empty())
        io::discard_file(io::previous_checkpoint(job_.checkpoint_path));
    }
    locks_.clear();
    ensemble->leave(outcome == Outcome::finished ? ReplicaStatus::finished : ReplicaStatus::stopped);
    return outcome;
  }

  std::string post_mortem(const Instability& instability) {
    std::string text = communicator_.leads() ? explain(instability, job_) : instability.what();
    if (writing_.valid()) writing_.wait();
    const auto checkpoint = reporter_ ? reporter_->last_checkpoint() : std::nullopt;
    try {
      if (checkpoint || (communicator_.leads() && job_.resumes)) mark_blown_up(job_);
    } catch (const std::exception& error) {
      text += "\nTo start afresh, give --fresh, since " + explain(error);
    }
    if (step_ == job_.checkpoint.step) return text;  // The start is at fault, and is on disk.
    try {
      text += '\n' + save_last_good(instability, *simulation_, job_, communicator_);
    } catch (const std::exception& error) {
      text += "\nThe last good coordinates could not be saved: " + explain(error);
    }
    if (checkpoint) text += fmt::format("\n{} holds step {}", job_.checkpoint_path, *checkpoint);
    return text;
  }

  Communicator& communicator_;
  const std::atomic<bool>& stop_;
  WallClock wall_clock_;
  std::list<io::RestartLock> locks_;
  Job job_{};
  OutputSchedule schedule_{};
  Device device_;
  std::optional<Simulation> simulation_;
  std::optional<Minimiser> minimiser_;
  std::optional<Exchange> exchange_;
  std::optional<Profiler> profiler_;
  std::optional<Reporter> reporter_;
  std::future<void> writing_;
  int64_t step_ = 0;                // or cycle
  std::vector<std::string> notes_;  // for the end of mdout
};

}  // namespace

Outcome run_job(const io::CommandLine& command_line, Communicator& communicator,
                const std::atomic<bool>& stop) {
  return Run(command_line, communicator, stop).run();
}

}  // namespace mdgpu
