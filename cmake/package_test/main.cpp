// Touches each thing that the package must bring along: the headers, C++20, MPI, OpenMP and xsimd.

#include <mpi.h>

#include <xsimd/config/xsimd_config.hpp>

#include "cellfmm/core/threads.hpp"

static_assert(XSIMD_VERSION_MAJOR >= 8);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  omp_set_num_threads(2);
  int items = 0;
  cellfmm::parallel([&](cellfmm::Worker worker) {
#pragma omp atomic
    items += worker.index * worker.share(10).size();
  });
  MPI_Allreduce(MPI_IN_PLACE, &items, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  // The second thread of each of two ranks has five items.
  return items == 10 ? 0 : 1;
}
