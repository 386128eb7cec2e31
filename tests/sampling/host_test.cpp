// What a step of enhanced sampling asks of the host, counted by the emulator. These also take the methods'
// kernels through the sanitizers and the race checker.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engine/job/job.h"
#include "kernels/cuda/backend.h"
#include "tests/emulator/controls.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

// Counts the waits in two steps of a capped lysine, after four that record their graphs.
int64_t waits_in_steps(const std::string& keywords) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("sampling-{}", getpid());
  std::filesystem::create_directories(folder);
  io::JobOptions options;
  options.files.mdin = folder / "mdin";
  options.files.topology = MDGPU_SOURCE "/inputs/constant-ph/system.parm7";
  options.files.coordinates = options.files.reference = MDGPU_SOURCE "/inputs/constant-ph/system.rst7";
  options.files.titration_input = MDGPU_SOURCE "/inputs/constant-ph/cpin.in";
  options.files.restart = options.files.titration_restart = options.files.titration_log = "/dev/null";
  std::ofstream(options.files.mdin) << "test\n&cntrl igb=2, nstlim=6, ntc=2, tempi=300, ig=1, " << keywords
                                    << " /\n";
  const Job job = load_job(options, Communicator::alone());
  std::filesystem::remove_all(folder);

  const std::unique_ptr<Backend> backend = cuda::make_backend(0, {});
  Simulation simulation(*backend, job.system, job.start, job.settings);
  simulation.step(4);
  const simt::Counters before = simt::counters();
  simulation.step(2);
  const simt::Counters after = simt::counters();
  CHECK(after.graph_launches == before.graph_launches + 2);
  CHECK(after.allocations == before.allocations);
  return after.host_waits - before.host_waits;
}

}  // namespace

TEST_CASE("GaMD, running averages, constant pH and targeted MD add no wait", "[host][quick]") {
  const int64_t plain = waits_in_steps("");
  CHECK(waits_in_steps("igamd=3, ntave=3, ntpr=3, ntcmdprep=0, ntcmd=3, ntebprep=0, nteb=3") == plain);
  CHECK(waits_in_steps("icnstph=1, ntcnstph=2, solvph=20") == plain);
  CHECK(waits_in_steps("itgtmd=1, tgtmdfrc=1, tgtrmsd=1, tgtfitmask=':1-2', tgtrmsmask=':2-3'") == plain);
}

}  // namespace mdgpu::test
