// The Domain of one rank, when a periodic system is divided in space.
//
// Between two migrations every rank keeps its atoms and its halo, and rebuilds its neighbour list by itself.
// Where all messages are pushed, those steps run from CUDA graphs, and the host waits only at their end.
//
// That host chooses the number of steps from how much of the margin atoms used before the last migration. If
// an atom still outruns the halo's margin, all ranks halt before they move any atom in that step. The host
// then migrates early and replays the step, so no pair is missed and the bits do not change.
#pragma once

#include "mpi/halo.h"
#include "mpi/migration.h"
#include "mpi/shared_pme.h"

namespace mdgpu::mpi {

class Subdomain final : public Domain {
 public:
  Subdomain(const RankContext& context, Decomposition decomposition, const System& system, const State& state,
            const Settings& settings);

  void repeat(int key, int64_t times, const Work& step) override;
  void sort() override {}  // Migration sorts the atoms.
  void discard_lists() override;
  void add_forces(Detail detail, ForceGroups groups) override;
  void add_dihedral_forces() override;
  void set_grid(const Vec3i& grid) override;
  PmePotential potential() const override { return pme_.potential(); }
  void sum(void* begin, const void* end) override;
  bool has_partial_sums() const override { return true; }
  StepState wait() override;
  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) override;
  void start_timings() override;
  RankTimings finish() override;
  int64_t migrations() const { return timings_.migrations; }

 private:
  // Boundaries are balanced at the first migration that starts once an interval of steps has been timed. The
  // interval starts short and grows, so that they settle early.
  static constexpr int64_t kFirstInterval = 8, kBalanceInterval = 80;

  bool is_migration_due() const;
  void evaluate(Detail detail, ForceGroups groups);
  bool review();
  void resume();
  void count_evaluations(int64_t count);
  double drift() const;
  void start_migration();
  void balance();
  void migrate();
  void fit_lifetime();
  void renew_halo(std::vector<int> arrived = {});
  std::array<double, kActivities> seconds_after(const std::vector<double>& earlier) const;

  Transport transport_;
  MpiCommunicator& world_ = transport_.world();
  Decomposition decomposition_;
  int system_atoms_;
  bool has_barostat_;

  AllReduce all_reduce_{transport_};
  // For migrating groups and a new halo's atoms.
  Channel migration_channel_{transport_, kMigrationTag, Channel::kIndices};
  Migration migration_{transport_, store_, migration_channel_};
  Halo halo_{transport_, store_, migration_channel_};
  SharedPme pme_{transport_, store_, decomposition_};

  // As of the last review.
  StepState seen_{};
  std::vector<double> seconds_ = transport_.wait();

  bool is_in_steps_ = false, has_started_migration_ = false, has_new_blocks_ = false;
  double margin_ = force_field_.settings().halo_margin_on(backend_.is_gpu());
  int64_t first_queued_ = 0;          // the step count before the steps that are queued
  int64_t age_ = 0;                   // of the halo, in steps
  double lifetime_ = kFirstInterval;  // the age at which queued steps stop for a migration
  int64_t steps_ = 0, evaluations_ = 0, next_balance_ = kFirstInterval;
  std::vector<double> at_start_ = seconds_, at_balance_ = seconds_;
  RankTimings timings_{};
};

}  // namespace mdgpu::mpi
