// The engine as a library.
#include "engine/dynamics/context.h"

#include <sched.h>

#include <filesystem>
#include <fstream>

#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

// Linux counts the calls that write, to whatever file.
std::string count_writes() {
  std::ifstream counters("/proc/self/io");
  std::string name, count;
  while (counters >> name >> count && name != "syscw:") continue;
  return count;
}

}  // namespace

TEST_CASE("A process has two contexts, and goes on after one has blown up", "[protocols]") {
  const Sample sample = hot_mixture(1, kSquare, Barostat::monte_carlo);
  const auto files = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
  Context(sample.topology, sample.start, sample.settings).step(1);  // CUDA keeps what it opens at first use.
  cpu_set_t cores_before, cores_after;
  sched_getaffinity(0, sizeof cores_before, &cores_before);
  const std::string writes = count_writes();
  const auto open_files = files();
  {
    Context steady(sample.topology, sample.start, sample.settings, {.threads = 1}),
        upset(sample.topology, sample.start, sample.settings, {.threads = 1});
    steady.step(10);
    upset.step(10);
    const State good = upset.state();
    State bad = good;
    bad.velocities[0] = {1e4, 0, 0};
    upset.set_state(bad);
    CHECK_THROWS_AS(upset.step(10), Instability);
    steady.step(15);
    upset.set_state(good);
    upset.step(15);
    check_same_bits(upset.state(), steady.state());
    CHECK(upset.state().step == 25);
    CHECK(upset.evaluate(Detail::energy).energies["eptot"] ==
          steady.evaluate(Detail::energy).energies["eptot"]);
  }
  sched_getaffinity(0, sizeof cores_after, &cores_after);
  CHECK(CPU_EQUAL(&cores_before, &cores_after));
  CHECK(count_writes() == writes);
  CHECK(files() == open_files);
}

TEST_CASE("A context takes fresh velocities half a step back, as the program does", "[protocols]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::none);
  sample.settings.start.continues = false;
  Run run(sample);
  run->start(true);
  CHECK((Context(sample.topology, sample.start, sample.settings).state().velocities ==
         run->state().velocities));
}

TEST_CASE("A context refuses a start that does not fit", "[protocols][quick]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::none);
  const int fault = GENERATE(0, 1, 2);
  if (fault == 0) sample.start.box.reset();
  if (fault == 1) sample.start.positions.pop_back();
  if (fault == 2) sample.set_cutoff(9);
  CHECK_THROWS_AS(Context(sample.topology, sample.start, sample.settings, {.allows_gpu = false}), io::Error);
}

}  // namespace mdgpu::test
