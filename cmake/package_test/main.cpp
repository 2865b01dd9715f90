// Madelung's constant of caesium chloride, with one ion on each of two ranks.

#include <mpi.h>

#include <array>
#include <cellfmm/solver/coulomb_solver.hpp>
#include <cmath>

int main(int argc, char** argv) {
  using namespace cellfmm;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const Communicator comm{MPI_COMM_WORLD};
  const double place = 0.1 + 0.5 * comm.rank();
  const std::array xyz{place, place, place};
  const std::array q{1.0 - 2 * comm.rank()};
  CoulombSolver<double> solver{comm, Box::periodic({1, 1, 1}), {.tolerance = 1e-4}};
  const double energy =
      solver.solve({.positions = interleaved(xyz), .charges = q}, {.energy = true}).energy;
  MPI_Finalize();
  return comm.size() == 2 && std::abs(energy * std::sqrt(3) / 2 + 1.762675) < 1e-3 ? 0 : 1;
}
