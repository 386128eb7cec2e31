// The engine as a library. A context is a simulation that owns its system and its device. It reads and writes
// no file, binds no thread, and reports every failure by an exception.
//
//   Context context(topology, start, settings);
//   context.step(1000);
//   const double potential = context.evaluate(Detail::energy).energies["eptot"];
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/simulation.h"

namespace mdgpu {

// These members are in a base class so that they are made before the Simulation, and outlive it.
struct ContextParts {
  ContextParts(const io::Topology& topology, const Settings& settings, const DeviceRequest& request)
      : own_system(make_system(topology, "the topology", settings, warnings)), device(open_device(request)) {}

  io::Warnings warnings;
  System own_system;
  Device device;
};

class Context : public ContextParts, public Simulation {
 public:
  Context(const io::Topology& topology, const io::Restart& start, const Settings& settings,
          const DeviceRequest& request = {})
      : ContextParts(topology, settings, request),
        Simulation(*device.backend, own_system,
                   make_state(start, "the start", topology, own_system, settings), settings) {
    if (own_system.is_periodic() &&
        2 * settings.forces.cutoff >= smallest(to_cell(start.box.value()).widths()))
      throw io::Error("the start", "its box is not over twice the cutoff wide");
    if (!settings.minimises() && !settings.start.continues) Simulation::start(true);
  }
};

}  // namespace mdgpu
