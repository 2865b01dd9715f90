#include <algorithm>
#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/md/gather.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/reference/rms.hpp"
#include "kernels/bound.hpp"
#include "support/catch.hpp"
#include "support/molecules.hpp"
#include "support/plain.hpp"
#include "support/shapes.hpp"
#include "support/world.hpp"

namespace cellfmm::test {
namespace {

using SlotPairs = std::set<std::pair<int, int>>;

/// Cells of every filling from empty to a few batches, with no halo.
template <class Real>
struct FilledCells {
  explicit FilledCells(const Mat3& edges) : near(edges, 1) {
    const CellBox block{{0, 0, 0}, {4, 3, 3}};
    particles.grid = {{Mat3::diagonal(vec_cast<double>(block.hi)) * edges, {}}, block.hi};
    for (int index = 0; index < block.size(); ++index) {
      cell_of.insert(cell_of.end(), index * 11 % block.size(), block.cell(index));
    }
    particles.cells.build(cell_of, block);
    particles.adopt_cells();
    Random random({.seed = 8});
    for (int slot = 0; slot < size(); ++slot) {
      const Vec3d u{random.uniform(-0.5, 0.5), random.uniform(-0.5, 0.5),
                    random.uniform(-0.5, 0.5)};
      particles.set_offset(slot, vec_cast<Real>(u * edges));
      particles.charge[slot] = static_cast<Real>(random.normal());
      particles.skipped[slot] =
          slot + 2 < size() && cell_of[slot + 2] == cell_of[slot] ? slot % 3 : 0;
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(cell_of.size()); }
  [[nodiscard]] Vec3d position(int slot) const {
    return particles.grid.centre(cell_of[slot]) + vec_cast<double>(particles.offset(slot));
  }

  NearList near;
  std::vector<Int3> cell_of;
  Particles<Real> particles;
};

struct NearSums {
  explicit NearSums(int slots) : forces(slots), potentials(slots) {}

  std::vector<Vec3d> forces;
  std::vector<double> potentials;
  Tally tally;
  SlotPairs left_out;
};

template <class Real>
NearSums plain_near_field(const FilledCells<Real>& cells, double least_distance) {
  NearSums sums(cells.size());
  const auto& q = cells.particles.charge;
  for (int i = 0; i < cells.size(); ++i) {
    for (int j = i + 1 + cells.particles.skipped[i]; j < cells.size(); ++j) {
      const Vec3d d = cells.position(i) - cells.position(j);
      const double r = norm(d), energy = double{q[i]} * q[j] / r;
      if (r < least_distance) {
        sums.left_out.insert({i, j});
      } else if (cells.near.contains(cells.cell_of[i] - cells.cell_of[j])) {
        const Vec3d f = d * (energy / (r * r));
        sums.forces[i] += f;
        sums.forces[j] -= f;
        sums.potentials[i] += q[j] / r;
        sums.potentials[j] += q[i] / r;
        sums.tally += {energy, outer(d, f)};
      }
    }
  }
  return sums;
}

template <class Got, class Expected>
double relative_error(const Got& got, const Expected& expected) {
  return reference::rms_difference(got, expected) / reference::rms(expected);
}

template <class Real, bool Guarded>
void check_near_field(FilledCells<Real>& cells, bool short_runs = false) {
  using Field = NearField<Real, Guarded>;
  const NearSums expected = plain_near_field(cells, Guarded ? Field::close_distance : 0);
  constexpr double rounding = bound<Real>(5e-6, 1e-12);
  Field field;
  if constexpr (Guarded) {
    field.set_short_runs(short_runs);
  }
  for (const bool with_potential : {false, true}) {
    CAPTURE(Guarded, short_runs, with_potential);
    NearSums got(cells.size());
    ForceSums<Real>& sums = cells.particles.forces;
    sums.reset(cells.size(), with_potential);
    field.add_forces(cells.particles, cells.near, CrossRank::returned,
                     with_potential ? &got.tally : nullptr);
    sums.reduce();
    field.for_each_close_pair(
        [&](const ClosePair& pair) { got.left_out.insert(std::minmax(pair.first, pair.second)); });
    for (int slot = 0; slot < cells.size(); ++slot) {
      got.forces[slot] = vec_cast<double>(sums.total()[slot]);
      got.potentials[slot] = with_potential ? sums.total().potential[slot] : 0;
    }
    CHECK((got.left_out == expected.left_out && got.left_out.empty() != Guarded));
    CHECK(relative_error(got.forces, expected.forces) < rounding);
    if (with_potential) {
      CHECK(relative_error(got.potentials, expected.potentials) < rounding);
      CHECK(relative_error(got.tally.virial.rows, expected.tally.virial.rows) < rounding);
      CHECK(got.tally.energy == Approx(expected.tally.energy).epsilon(rounding));
    }
  }
}

}  // namespace

TEMPLATE_TEST_CASE("The near field is the plain sum over near cells", "", float, double) {
  const Mat3 edges = GENERATE(as<Mat3>{}, cube, skewed);
  FilledCells<TestType> cells(edges);
  check_near_field<TestType, false>(cells);

  // Two charges coincide within a cell, and two more on the face between two cells.
  Particles<TestType>& particles = cells.particles;
  const Range slots = particles.cells.slots({1, 0, 0});
  particles.set_offset(slots.begin, particles.offset(slots.end - 2));
  particles.set_offset(slots.end - 1, vec_cast<TestType>(edges[0] / 2));
  particles.set_offset(slots.end, vec_cast<TestType>(edges[0] / -2));
  check_near_field<TestType, true>(cells);
  check_near_field<TestType, true>(cells, true);
}

TEMPLATE_TEST_CASE("Lennard-Jones over its list is the plain sum", "", float, double) {
  constexpr double cutoff = 0.7;
  System system = solvated_chain({.backbone = 7, .edge = 1.5});
  std::ranges::fill(system.charges, 0);
  const Evaluation expected =
      Plain(system).add_scaled_lj().add_pairs(cutoff, shifted_lj(cutoff)).result();

  const CrossRank cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  Domain<TestType> domain(
      alone(), assemble(system, {.constrain_hydrogens = false}),
      {.fmm = {.cells = {3, 3, 3}, .order = 1, .cross_rank = cross_rank}, .cutoff = cutoff});
  PairForces<TestType> pairs(domain, {.dispersion_correction = false});
  constexpr double rounding = bound<TestType>(2e-5, 1e-9);
  PairTallies tallies;
  for (PairTallies* wanted : {&tallies, static_cast<PairTallies*>(nullptr)}) {
    domain.repeat([&] { pairs.add_forces(domain, wanted); });
    CHECK(relative_error(gather_in_order(alone(), domain.atoms(), domain.atoms().force),
                         expected.forces) < rounding);
  }
  CHECK(tallies.lj.energy == Approx(expected.tallies[lj].energy).epsilon(rounding));
  CHECK(relative_error(tallies.lj.virial.rows, expected.tallies[lj].virial.rows) < rounding);
}

}  // namespace cellfmm::test
