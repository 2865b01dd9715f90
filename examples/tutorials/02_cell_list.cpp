// A cell list with your own pair potential: soft spheres in a periodic box, with a loop that you
// write. (To run a potential in SIMD within an MD step, see pair/pair_potential.hpp.)

#include <cmath>
#include <string>
#include <vector>

#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/comm/cell_sorter.hpp"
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
  CellSorter sorter{ProcessGrid<3>::for_cells(comm, grid.shape()), grid, {1, 1, 1}};

  // Spheres start on any rank. The sorter takes them to the one that owns their cell, and adds a
  // halo.
  std::vector<Vec3d> positions;
  for (int id = comm.rank(); id < spheres; id += comm.size()) {
    positions.push_back(position_of(id));
  }
  sorter.sort(interleaved(positions));  // `distribute` would send any other array after them.
  const CellList& list = sorter.cells();
  const auto offsets = sorter.offsets();  // From the cell's centre, so the same for every image.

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
  forces = sorter.collect(forces);  // With those on halo copies, and in the order of `positions`.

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
    error += norm(forces[i] - expected);
  }
  error = comm.sum(error) / spheres;
  require(error < 1e-12, "the forces are off by ", error);
  return message("The forces differ from those of all pairs by ", error, ".");
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
