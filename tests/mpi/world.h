// MPI can be started only once, so the tests of a process share one world.
#pragma once

#include "mpi/communicator.h"

namespace mdgpu::test {

inline mpi::MpiCommunicator& world() {
  static mpi::MpiCommunicator all;
  return all;
}

// All the ranks again, for a launcher to own.
inline std::unique_ptr<mpi::MpiCommunicator> copy_of_world() {
  return std::make_unique<mpi::MpiCommunicator>(world(), 0,
                                                [](const std::string& message) { world().fail(message); });
}

}  // namespace mdgpu::test
