// The Launcher of mdgpu.mpi, for the ranks of a whole job or for those of one replica.
#pragma once

#include "engine/run/launcher.h"
#include "mpi/decomposition.h"
#include "mpi/links.h"
#include "mpi/timings.h"

namespace mdgpu::mpi {

class MpiLauncher final : public Launcher {
 public:
  explicit MpiLauncher(std::unique_ptr<MpiCommunicator> ranks, EnsembleMember* member = nullptr)
      : Launcher(std::move(ranks), member) {}

  void configure(const io::CommandLine& command_line) override;
  Device open_device(DeviceReport& report) override;
  void choose_transport(const Job& job, DeviceReport& report) override;
  std::unique_ptr<Domain> make_domain(Backend& backend, const Job& job, DeviceReport& report) override;
  std::vector<std::string> describe_timings(const RankTimings& own) override;
  std::string check_links() override;
  [[noreturn]] void fail(const std::string& message) override { world_.fail(message); }
  std::unique_ptr<Launcher> split(int replica, EnsembleMember& member) override;

 private:
  Decomposition decompose(const Job& job) const;

  MpiCommunicator& world_ = static_cast<MpiCommunicator&>(communicator());
  std::optional<RankContext> context_;
  Circumstances circumstances_{};
  int threads_ = 1;
};

// Turns the context's pushed links into MPI, unless they give the same bits and are faster or required.
// Throws io::Error if they are required, and fail.
void try_pushed_messages(RankContext& context, const Decomposition& decomposition, const Job& job,
                         bool is_required, DeviceReport& report);

}  // namespace mdgpu::mpi
