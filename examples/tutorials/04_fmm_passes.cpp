// The fast multipole method, pass by pass, on a box of water: what each pass does, what it sends,
// and how the error falls with the order.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/gather.hpp"
#include "cellfmm/md/water_box.hpp"
#include "cellfmm/pair/near_field.hpp"
#include "cellfmm/reference/ewald.hpp"
#include "tutorial.hpp"

using namespace cellfmm;

namespace {

std::string lesson(const Communicator& comm) {
  System water = water_box(1200);
  water.exclusions.clear();  // All pairs count, as in the Ewald sum below.

  // 4^3 leaves under a top grid of 2^3 cells. `plan_step` would choose all this for you.
  const Int3 cells{4, 4, 4};
  const FmmLayout layout{
      .cells = cells, .depth = 1, .order = 12, .ranks = best_rank_shape(comm.size(), cells)};

  // A domain sorts the atoms by cell and fetches their halo. The passes work on its `Particles`.
  Domain<double> domain{comm, assemble(water, {}, comm.worker()), {.fmm = layout}};
  Particles<double>& particles = domain.particles();
  FmmTree<double> tree{domain.process_grid(), domain.decomposition(), particles.grid, layout};
  NearField<double> near;

  // P2M gives each leaf a multipole expansion, and M2M joins those of children in their parent.
  // Each level takes a halo exchange, and one collective gives all ranks the top grid.
  const std::int64_t before = comm.traffic().messages;
  tree.upward(particles);
  std::string report = message("The way up took ", comm.traffic().messages - before, " messages.");

  std::vector<Vec3d> exact = reference::coulomb(water.box, water.positions, water.charges).forces;
  for (Vec3d& force : exact) {
    force *= units::coulomb;
  }
  double error = std::numeric_limits<double>::infinity();
  for (const int order : {4, 8, 12}) {
    domain.update();  // Sets the forces to zero.

    // M2L between the top cells and all their periodic images. It may leave out the highest
    // degrees.
    tree.across(particles, layout.order - order);
    // L2L hands each local expansion to the children, and M2L adds the cells that are far from a
    // child but were near its parent. No message is sent.
    tree.downward(particles);
    // L2P turns the leaves' local expansions into forces.
    tree.evaluate(particles, particles.forces.total());
    // What is left is the 27 near cells, pair by pair.
    near.add_forces(particles, domain.near_list(), domain.cross_rank());
    domain.collect_forces();

    std::vector<Vec3d> forces = gather_in_order(comm, domain.atoms(), domain.atoms().force);
    comm.broadcast(forces);
    const double previous = std::exchange(error, reference::rms_difference(forces, exact));
    require(error < previous / 5, "order ", order, " only brings the error to ", error);
    report += message("\nOrder ", order, ": the RMS force error is ", error, " kJ/mol/nm.");
  }
  return report;
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
