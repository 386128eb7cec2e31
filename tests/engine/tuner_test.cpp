// The search for the fastest switches, under a scripted clock.
#include "engine/run/tuner.h"

#include <random>

#include "tests/catch.h"

namespace mdgpu::test {
namespace {

// A card on which a step takes 100 µs at best, with a skin of 3 and spreading by tiles.
struct ScriptedRun {
  ScriptedRun(double noise, int64_t steps, unsigned seed, double gain = 0.06) {
    Tuner tuner({{"skin", {"1", "1.5", "2", "2.5", "3", "3.5", "4"}, 2, true},
                 {"spreading", {"direct", "tiled", "planes"}, 0},
                 {"overlap", {"on", "off"}, 0}},
                200, steps, [&](const Tuner::Choice& chosen) {
                  choice = chosen;
                  seconds += 3e-3;  // to record graphs
                  ++changes;
                });
    std::mt19937 random(seed);
    std::normal_distribution<double> gaussian;
    for (int64_t step = 0; step < steps;) {
      const int64_t stretch = std::min({tuner.stretch(), steps - step, 250 - step % 250});
      const double began = seconds;
      tuner.prepare();
      const double slower =
          gain * (2 * std::abs(std::stod(choice["skin"]) - 3) + (choice["spreading"] != "tiled")) +
          0.2 * (choice["overlap"] == "off");
      const double drift = 1 + 5 * noise * std::sin(seconds / 3);
      const auto count = static_cast<double>(stretch);
      seconds += 1e-4 * count * (1 + slower) * drift * (1 + noise * gaussian(random));
      tuner.review(stretch, seconds - began);
      step += stretch;
    }
    CHECK(choice == tuner.best());
    CHECK(!tuner.is_searching());
  }

  Tuner::Choice choice{{"skin", "2"}, {"spreading", "direct"}, {"overlap", "on"}};
  double seconds = 0;
  int changes = 0;
};

constexpr int64_t kMinute = 600'000;

}  // namespace

TEST_CASE("The tuner finds the fastest switches in spite of noise and drift") {
  int found = 0;
  for (unsigned seed = 0; seed < 50; ++seed) {
    ScriptedRun run(0.02, kMinute, seed);
    found += run.choice == Tuner::Choice{{"skin", "3"}, {"spreading", "tiled"}, {"overlap", "on"}};
    CHECK(run.choice["overlap"] == "on");
  }
  CHECK(found >= 48);
}

TEST_CASE("Where nothing can be gained, the tuner costs under 1% of a minute") {
  const ScriptedRun run(0, kMinute, 1, 0);
  CHECK(run.changes > 0);
  CHECK(run.seconds < 60.6);
  CHECK(run.choice.at("skin") == "2");
}

TEST_CASE("The tuner gives up when its trials cost too much") {
  const ScriptedRun costly(0, kMinute / 5, 1, -0.1), brief(0, kMinute / 60, 1);
  CHECK(costly.changes < ScriptedRun(0, 10 * kMinute, 1, -0.1).changes);
  CHECK(brief.changes == 0);
}

}  // namespace mdgpu::test
