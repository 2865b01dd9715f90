// The fast multipole method, pass by pass, on a box of water: what each pass does, what it sends,
// and how the error falls with the order.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/comm/cell_sorter.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/water_box.hpp"
#include "cellfmm/pair/near_field.hpp"
#include "cellfmm/reference/ewald.hpp"
#include "tutorial.hpp"

using namespace cellfmm;

namespace {

std::string lesson(const Communicator& comm) {
  const System water = water_box(1200);
  const Range mine = comm.worker().share(water.size());
  const auto part = [&](const auto& all) {
    return std::vector(all.begin() + mine.begin, all.begin() + mine.end);
  };

  // 4^3 leaves under a top grid of 2^3 cells. `CoulombSolver` would choose all this for you.
  const CellGrid grid{water.box, {4, 4, 4}};
  const ProcessGrid<3> ranks = ProcessGrid<3>::for_cells(comm, grid.shape());
  const FmmLayout layout{.cells = grid.shape(), .depth = 1, .order = 12, .ranks = ranks.shape()};
  const NearList near_cells = layout.near_list(grid);

  // The passes work on `Particles`: charges sorted by cell, with a halo of the near cells.
  CellSorter sorter{ranks, grid, near_cells.reach()};
  sorter.sort(interleaved(part(water.positions)));
  Particles<double> particles;
  sorter.load(particles, part(water.charges));
  FmmTree<double> tree{ranks, sorter.decomposition(), grid, layout};
  NearField<double> near;

  // P2M gives each leaf a multipole expansion, and M2M joins those of children in their parent.
  // Each level takes a halo exchange, and one collective gives all ranks the top grid.
  const std::int64_t before = comm.traffic().messages;
  tree.upward(particles);
  std::string report = message("The way up took ", comm.traffic().messages - before, " messages.");

  const std::vector<Vec3d> exact =
      part(reference::coulomb(water.box, water.positions, water.charges).forces);
  double error = std::numeric_limits<double>::infinity();
  for (const int order : {4, 8, 12}) {
    particles.forces.reset(particles.cells.slot_count());

    // M2L between the top cells and all their periodic images. It may leave out the highest
    // degrees.
    tree.across(particles, layout.order - order);
    // L2L hands each local expansion to the children, and M2L adds the cells that are far from a
    // child but were near its parent. No message is sent.
    tree.downward(particles);
    // L2P turns the leaves' local expansions into forces.
    tree.evaluate(particles, particles.forces.total());
    // What is left is the 27 near cells, pair by pair.
    near.add_forces(particles, near_cells, CrossRank::returned);

    const double my_error = reference::rms_difference(sorter.collect_forces(particles), exact);
    const double rms =
        std::sqrt(comm.sum(my_error * my_error * mine.size()) / static_cast<double>(water.size()));
    const double previous = std::exchange(error, units::coulomb * rms);
    require(error < previous / 5, "order ", order, " only brings the error to ", error);
    report += message("\nOrder ", order, ": the RMS force error is ", error, " kJ/mol/nm.");
  }
  return report;
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
