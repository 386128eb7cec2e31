// The team of an MPI job, or of one of its copies.
#pragma once

#include "mpi/links.h"
#include "mpi/timings.h"

namespace mdgpu::mpi {

class MpiLauncher final : public Communicator {
 public:
  explicit MpiLauncher(MpiCommunicator& world) : world_(world) {}
  MpiLauncher(std::unique_ptr<MpiCommunicator> part, ReplicaCommunicator& ensemble)
      : Communicator(&ensemble), part_(std::move(part)), world_(*part_) {}

  void configure(const io::CommandLine& command_line) override;
  int rank() const override { return world_.rank(); }
  int size() const override { return world_.size(); }
  void sum(std::span<uint64_t> words) override { world_.sum(words); }
  std::string broadcast(const std::function<std::string()>& make) override;
  bool any(bool own) override;

  Device open_device(const io::CommandLine& command_line, DeviceReport& device_report) override;
  std::unique_ptr<Domain> make_domain(Backend& backend, const Job& job, DeviceReport& device_report) override;

  std::vector<std::string> timings_of(const NonperiodicTimes& times) override;

  std::string list_devices() override;
  std::string check_links(const io::CommandLine& command_line) override;

  [[noreturn]] void fail(const std::string& message) override { world_.fail(message); }

  int host() const override { return world_.host_ranks()[0]; }
  std::vector<std::string> all_gather_texts(const std::string& own, bool without_timeout) override;
  void ship(std::span<const Parcel> out, std::span<const Parcel> in) override;
  bool spread(bool own) override { return world_.spread(own); }
  std::unique_ptr<Communicator> split(int replica, ReplicaCommunicator& ensemble) override;

 private:
  std::unique_ptr<MpiCommunicator> part_;
  MpiCommunicator& world_;
  std::optional<RankContext> context_;
  Circumstances circumstances_{};
  int threads_ = 1;
};

}  // namespace mdgpu::mpi
