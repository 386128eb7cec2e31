// A replica is one of the several simulations of an ensemble.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>

namespace mdgpu::io {

enum class ExchangeKind { none, temperature, hamiltonian, ph };

struct Replica {
  int index = 0, count = 1;
  std::string origin{};  // Where it is defined, as in `groupfile:7`; empty under --replicas.
  int drawn_seed = 0;    // The seed for ig = -1. All replicas get the same, and each adds its index.

  std::string number() const { return fmt::format("{:03}", index); }  // As in file names.
  std::string name() const { return "replica " + number(); }
};

// What the outputs of a replica-exchange run record about their replica at one step.
struct ReplicaStamp {
  int number = 0;              // Counts from 1.
  std::int64_t exchanges = 0;  // The number attempted so far.
  std::int64_t step = 0;
  double temperature = 0;      // The thermostat's target, in K.
  std::optional<double> ph{};  // Under pH exchange, which moves this in place of the temperature.
  int rung = 0;                // Its place in the ladder, from 1.

  double exchanged() const { return ph.value_or(temperature); }
};

}  // namespace mdgpu::io
