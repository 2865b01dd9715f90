#pragma once

#include <mpi.h>

#include "cellfmm/comm/communicator.hpp"

// Made once: making a communicator is slow where ranks outnumber cores. Both are destroyed after
// MPI_Finalize, as the library allows.
namespace cellfmm::test {

/// All ranks. The first call is collective.
inline const Communicator& world() {
  static const Communicator comm{MPI_COMM_WORLD};
  return comm;
}

/// This rank alone.
inline const Communicator& alone() {
  static const Communicator comm{MPI_COMM_SELF};
  return comm;
}

}  // namespace cellfmm::test
