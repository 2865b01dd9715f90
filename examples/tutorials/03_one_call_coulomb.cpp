// Tutorial 3: Coulomb forces in one call.
//
// A host code keeps its own arrays and its own decomposition. Here each rank makes some ions of a
// rock-salt crystal, whose energy per pair of ions is Madelung's constant over the spacing.

#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <vector>

#include "cellfmm/solver/coulomb_solver.hpp"

using namespace cellfmm;

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const Communicator comm{MPI_COMM_WORLD};

  // Any rank may hold any ion, in any order, inside the box or not.
  constexpr int side = 8;
  std::vector<double> xyz;
  std::vector<double> charges;
  for (int ion = comm.rank(); ion < side * side * side; ion += comm.size()) {
    const Int3 site{ion % side, ion / side % side, ion / side / side};
    xyz.insert(xyz.end(), {1.0 * site.x, 1.0 * site.y, 1.0 * site.z});
    charges.push_back((site.x + site.y + site.z) % 2 == 0 ? 1 : -1);
  }

  // Ask for an accuracy; the solver chooses cells and order. Keep it from one step to the next.
  CoulombSolver<double> solver{comm, Box::periodic({side, side, side}), {.tolerance = 1e-7}};

  // Only what is asked for is computed. Forces come back in the order of the input.
  std::vector<double> forces(xyz.size());
  const SolverResult result = solver.solve({.positions = interleaved(xyz), .charges = charges},
                                           {.forces = interleaved(forces), .energy = true});

  const double madelung = -2 * result.energy / (side * side * side);
  const double error = solver.measure_error();
  if (comm.rank() == 0) {
    std::printf("Madelung's constant is %.9f, at order %d with an RMS force error of %.1e\n",
                madelung, result.layout.order, error);
  }
  MPI_Finalize();
  return std::abs(madelung - 1.747564595) < 1e-6 ? 0 : 1;
}
