// MPI can be started only once, so the tests of a process share one world.
#pragma once

#include "mpi/communicator.h"

namespace mdgpu::test {

inline mpi::MpiCommunicator& world() {
  static mpi::MpiCommunicator all;
  return all;
}

}  // namespace mdgpu::test
