// A replica is one of the several simulations of an ensemble. Messages call it a copy.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

namespace mdgpu::io {

enum class ExchangeKind { none, temperature, hamiltonian };

struct Replica {
  int index = 0, count = 1;
  std::string origin{};  // `groupfile:7`; empty under --replicas
  int drawn_seed = 0;    // For ig = -1. It is the same for all replicas, which add their index.

  std::string number() const { return fmt::format("{:03}", index); }  // As in file names.
  std::string name() const { return "copy " + number(); }
};

// What the outputs of an exchange run say of their replica, as of one step.
struct ReplicaStamp {
  int number = 0;              // From 1.
  std::int64_t exchanges = 0;  // Attempted so far.
  std::int64_t step = 0;
  double temperature = 0;  // The thermostat's, in K.
};

}  // namespace mdgpu::io
