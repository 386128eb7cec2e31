// The processes that run one job. This class is a process that is alone; mpi/ has the other kind, in which
// every rank makes the same calls.
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/domain.h"

namespace mdgpu {

struct Job;
class ReplicaCommunicator;

// What the leader tells the user about the team's devices.
struct DeviceReport {
  std::string devices;             // mdout's blocks
  std::vector<std::string> notes;  // for mdout
  io::Warnings warnings;
};

// Where a process's time went, when all hold a system with no box.
struct NonperiodicTimes {
  int atoms;
  int64_t evaluations;
  double on_forces, waiting, in_all;  // s; the first includes the second
};

// Bytes on their way to or from another process.
struct Parcel {
  int process;
  std::span<char> bytes;
};

class Communicator {
 public:
  explicit Communicator(ReplicaCommunicator* ensemble = nullptr) : ensemble_(ensemble) {}
  virtual ~Communicator() = default;
  static Communicator& alone();

  // Null unless the job is a copy in an ensemble.
  ReplicaCommunicator* ensemble() const { return ensemble_; }

  // Takes the flags that concern the team. Throws io::Error.
  virtual void configure(const io::CommandLine& /*command_line*/) {}

  // The leader alone reads and writes files.
  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  bool leads() const { return rank() == 0; }
  virtual void sum(std::span<uint64_t> /*words*/) {}
  virtual std::string broadcast(const std::function<std::string()>& make) { return make(); }
  virtual bool any(bool own) { return own; }
  // For questions about files, which the others may not see.
  bool leader_finds(const std::function<bool()>& test) { return any(leads() && test()); }

  virtual Device open_device(const io::CommandLine& command_line, DeviceReport& device_report);
  virtual std::unique_ptr<Domain> make_domain(Backend& backend, const Job& job, DeviceReport& device_report);

  // Lines for mdout.
  virtual std::vector<std::string> timings_of(const NonperiodicTimes& /*times*/) { return {}; }

  // What --list-devices and --check-links print.
  virtual std::string list_devices() { return mdgpu::list_devices(); }
  virtual std::string check_links(const io::CommandLine& command_line);

  // Any process may call this by itself. It ends them all, with one message on stderr. The processes of a
  // copy first wait for the other copies.
  [[noreturn]] virtual void fail(const std::string& message);

  // The rest is for all the processes of an ensemble. Those of one host share a number.
  virtual int host() const { return 0; }
  virtual std::vector<std::string> all_gather_texts(const std::string& own, bool /*without_timeout*/) {
    return {own};
  }
  // Between two processes, parcels arrive in their order.
  virtual void ship(std::span<const Parcel> /*out*/, std::span<const Parcel> /*in*/) {}
  // Whether any process is known to have given true. It never waits.
  virtual bool spread(bool own) { return own; }
  // The team of those that name the same copy.
  virtual std::unique_ptr<Communicator> split(int /*replica*/, ReplicaCommunicator& ensemble) {
    return std::make_unique<Communicator>(&ensemble);
  }

 private:
  ReplicaCommunicator* ensemble_;
};

}  // namespace mdgpu
