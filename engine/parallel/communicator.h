// The processes that run one job. This class is a process that is alone; mpi/ has the other kind, in which
// every rank makes the same calls.
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/domain.h"

namespace mdgpu {

struct Job;
class Seat;

// What the leader tells the user about the team's devices.
struct Roster {
  std::string devices;             // mdout's blocks
  std::vector<std::string> notes;  // for mdout
  io::Warnings warnings;
};

// Where a process's time went, when all hold a system with no box.
struct OpenTimes {
  int atoms;
  int64_t evaluations;
  double on_forces, waiting, in_all;  // s; the first includes the second
};

// Bytes on their way to or from another process.
struct Parcel {
  int process;
  std::span<char> bytes;
};

class Team {
 public:
  explicit Team(Seat* seat = nullptr) : seat_(seat) {}
  virtual ~Team() = default;
  static Team& alone();

  // Null unless the job is a copy in an ensemble.
  Seat* seat() const { return seat_; }

  // Takes the flags that concern the team. Throws io::Error.
  virtual void configure(const io::CommandLine& /*command_line*/) {}

  // The leader alone reads and writes files.
  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  bool leads() const { return rank() == 0; }
  virtual void sum(std::span<uint64_t> /*words*/) {}
  virtual std::string from_leader(const std::function<std::string()>& make) { return make(); }
  virtual bool any(bool own) { return own; }
  // For questions about files, which the others may not see.
  bool leader_finds(const std::function<bool()>& test) { return any(leads() && test()); }

  virtual Device open_device(const io::CommandLine& command_line, Roster& roster);
  virtual std::unique_ptr<Domain> make_domain(Backend& backend, const Job& job, Roster& roster);

  // Lines for mdout.
  virtual std::vector<std::string> account_for(const OpenTimes& /*times*/) { return {}; }

  // What --list-devices and --check-links print.
  virtual std::string list_devices() { return mdgpu::list_devices(); }
  virtual std::string check_links(const io::CommandLine& command_line);

  // Any process may call this by itself. It ends them all, with one message on stderr. The processes of a
  // copy first wait for the other copies.
  [[noreturn]] virtual void fail(const std::string& message);

  // The rest is for all the processes of an ensemble. Those of one host share a number.
  virtual int host() const { return 0; }
  virtual std::vector<std::string> all_texts(const std::string& own, bool /*without_timeout*/) {
    return {own};
  }
  // Between two processes, parcels arrive in their order.
  virtual void ship(std::span<const Parcel> /*out*/, std::span<const Parcel> /*in*/) {}
  // Whether any process is known to have given true. It never waits.
  virtual bool spread(bool own) { return own; }
  // The team of those that name the same copy.
  virtual std::unique_ptr<Team> split(int /*copy*/, Seat& seat) { return std::make_unique<Team>(&seat); }

 private:
  Seat* seat_;
};

}  // namespace mdgpu
