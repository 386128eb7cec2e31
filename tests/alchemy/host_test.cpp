// What a step of a free-energy calculation asks of the host, counted by the emulator.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engine/job/job.h"
#include "kernels/cuda/backend.h"
#include "tests/emulator/controls.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

Job load_chitin(const std::string& keywords) {
  io::JobOptions options;
  options.files.mdin = std::filesystem::temp_directory_path() / fmt::format("mdin-{}", getpid());
  options.files.topology = MDGPU_INPUTS "/chitin/chitin.parm7";
  options.files.coordinates = MDGPU_INPUTS "/chitin/chitin.rst7";
  options.files.restart = "/dev/null";
  std::ofstream(options.files.mdin) << "test\n&cntrl irest=1, ntx=5, ntc=2, cut=6, " << keywords << " /\n";
  Job job = load_job(options, Communicator::alone());
  std::filesystem::remove(options.files.mdin);
  return job;
}

struct Costs {
  int64_t longest_path, waits;
};

Costs costs_of_steps(const std::string& keywords) {
  const Job job = load_chitin(keywords);
  const std::unique_ptr<Backend> backend = cuda::make_backend(0, {});
  Simulation simulation(*backend, job.system, job.start, job.settings);
  simulation.step(1);
  const simt::Counters before = simt::counters();
  simulation.step(2);
  const simt::Counters after = simt::counters();
  CHECK(after.graph_launches == before.graph_launches + 2);
  CHECK(after.allocations == before.allocations);
  return {before.longest_path, after.host_waits - before.host_waits};
}

}  // namespace

TEST_CASE("A soft core adds no wait, and one kernel to the longest path", "[host][quick]") {
  const Costs plain = costs_of_steps(""),
              mixed = costs_of_steps("icfe=1, ifsc=1, timask1=':2', scmask1=':2', clambda=0.5");
  CHECK(mixed.waits == plain.waits);
  CHECK(mixed.longest_path <= plain.longest_path + 1);
}

// This also takes the sanitizers and the race checker through a volume move and the MBAR energies.
TEST_CASE("A step with a volume move gives DV/DL as the slope of its MBAR energies", "[host][quick]") {
  const Job job = load_chitin(
      "ntp=1, barostat=2, mcbarint=1, ntt=3, ig=1, icfe=1, ifsc=1, timask1=':2', scmask1=':2', "
      "clambda=0.5, ifmbar=1, mbar_lambda=0.499,0.5,0.501");
  const std::unique_ptr<Backend> backend = cuda::make_backend(0, {});
  Simulation simulation(*backend, job.system, job.start, job.settings);
  simulation.step(1, {.energies = true, .other_states = true});
  const io::EnergyTable table = simulation.energies();
  CHECK_NEAR((table.other_states.at(2).second - table.other_states.at(0).second) / 0.002, table["dvdl"],
             0.02);
}

}  // namespace mdgpu::test
