#pragma once

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "cellfmm/comm/communicator.hpp"

/// The `main` of each tutorial. The library never starts MPI, prints or exits: that is left to you.
/// `lesson(comm)` returns a line for rank 0 to print.
template <class Lesson>
int run_tutorial(int argc, char** argv, const Lesson& lesson) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const cellfmm::Communicator comm{MPI_COMM_WORLD};
  int status = EXIT_SUCCESS;
  try {
    const std::string result = lesson(comm);
    if (comm.rank() == 0) {
      std::puts(result.c_str());
    }
  } catch (const cellfmm::Error& error) {  // Collective calls throw the same on every rank.
    if (comm.rank() == 0) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    status = EXIT_FAILURE;
  }
  MPI_Finalize();
  return status;
}
