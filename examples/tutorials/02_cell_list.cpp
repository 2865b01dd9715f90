// A cell list with your own pair potential: soft spheres in a periodic box, with a loop that you
// write. (To run a potential in SIMD within an MD step, see pair/pair_potential.hpp.)

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "cellfmm/cells/cell_grid.hpp"
#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/comm/migration.hpp"
#include "cellfmm/core/random.hpp"
#include "tutorial.hpp"

using namespace cellfmm;

namespace {

constexpr int spheres = 1000;
constexpr double cutoff = 1;

// The force on a sphere that lies at `d` from another, for E = (cutoff - r)^2 / 2.
Vec3d repulsion(const Vec3d& d) {
  const double r = norm(d);
  return 0 < r && r < cutoff ? d * ((cutoff - r) / r) : Vec3d{};
}

Vec3d position_of(int id) { return 10 * Random({.id = id}).normal_vector(); }

std::string lesson(const Communicator& comm) {
  const Box box = Box::periodic({5, 6, 7});
  const CellGrid grid{box, {5, 6, 7}};  // No cell is shorter than the cutoff.
  const ProcessGrid<3> ranks = ProcessGrid<3>::for_cells(comm, grid.shape());
  const Decomposition decomposition{grid.shape(), ranks.shape()};
  HaloExchanger halo{ranks, decomposition, {.below = 1, .above = 1}};

  // Spheres start on any rank, and go to the one that owns their cell.
  std::vector<Vec3d> positions;
  std::vector<int> owners;
  for (int id = comm.rank(); id < spheres; id += comm.size()) {
    positions.push_back(position_of(id));
    owners.push_back(ranks.rank_at(decomposition.owner(grid.locate(positions.back()).cell)));
  }
  Migration migration{comm};
  migration.plan(owners);
  migration.move(positions);  // And likewise any other array.

  // Sort them by cell. An offset from the cell's centre is the same for every periodic image.
  std::vector<Int3> cells;
  std::vector<Vec3d> offsets;
  for (const Vec3d& position : positions) {
    const CellGrid::Place place = grid.locate(position);
    cells.push_back(place.cell);
    offsets.push_back(position - place.centre);
  }
  CellList list;
  list.build(cells, halo);
  offsets = list.arrange(offsets);  // Now by slot, with room for the halo.
  halo.gather(list, offsets);

  // Each pair once: a cell meets itself and the latter half of its 26 neighbours.
  const NearList near{grid.edges(), 1};
  std::vector<Vec3d> forces(list.slot_count());
  list.block().for_each([&](const Int3& cell) {
    for (const Int3& step : near.offsets().subspan(near.size() / 2)) {
      const Vec3d shift = grid.centre(cell) - grid.centre(cell + step);
      const Range others = list.slots(cell + step);
      for (int i = list.tag(cell); i < list.tag(cell) + list.na_per_cell(cell); ++i) {
        for (int j = step == Int3{} ? i + 1 : others.begin; j < others.end; ++j) {
          const Vec3d force = repulsion(shift + offsets[i] - offsets[j]);
          forces[i] += force;
          forces[j] -= force;
        }
      }
    }
  });
  halo.scatter(list, std::plus{}, forces);  // Forces on halo spheres go to their owners.

  // Compare with all pairs.
  std::vector<Vec3d> all(spheres);
  for (int id = 0; id < spheres; ++id) {
    all[id] = position_of(id);
  }
  const MinimumImage nearest{box};
  double error = 0;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Vec3d expected{};
    for (const Vec3d& other : all) {
      expected += repulsion(nearest(positions[i] - other));
    }
    error += norm(forces[list.slot_of()[i]] - expected);
  }
  error = comm.sum(error) / spheres;
  require(error < 1e-12, "the forces are off by ", error);
  return message("The forces differ from those of all pairs by ", error, ".");
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
