#include <cmath>
#include <complex>
#include <span>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/expansion/leaf_operators.hpp"
#include "cellfmm/expansion/m2l.hpp"
#include "cellfmm/reference/rms.hpp"
#include "cells/shapes.hpp"
#include "support/catch.hpp"

// In double precision, where a wrong term cannot hide in the rounding. The same templates run in
// single precision in the tests of whole steps.
namespace cellfmm::test {
namespace {

using Series = std::span<double>;

/// Rows of expansions, laid out as the operators want them.
struct Rows {
  Rows(int count, int highest)
      : order(highest), stride(expansion_stride<double>(order)), values(count * stride) {}

  Series operator[](int row) {
    return Series{values}.subspan(row * stride, coefficient_count(order));
  }
  simd::MatrixView<double> view() { return {values.data(), stride}; }

  int order;
  int stride;
  AlignedVector<double> values;
};

/// M += q conj R(u).
void add_charge(Series multipole, int order, double q, const Vec3d& u) {
  std::vector<double> r(coefficient_count(order));
  regular_harmonics({u.x, -u.y, u.z}, order, r);  // The mirror image in y is the conjugate.
  for (std::size_t k = 0; k < r.size(); ++k) {
    multipole[k] += q * r[k];
  }
}

/// The sum of L conj R(u).
double potential_at(std::span<const double> local, int order, const Vec3d& u) {
  std::vector<double> r(coefficient_count(order));
  regular_harmonics(u, order, r);
  std::complex<double> sum = 0;
  for (int n = 0; n <= order; ++n) {
    for (int m = -n; m <= n; ++m) {
      sum += coefficient(local, n, m) * std::conj(coefficient(r, n, m));
    }
  }
  return sum.real();
}

Vec3d point_in(const Mat3& cell, Random& random, double half = 0.5) {
  return Vec3d{random.uniform(-half, half), random.uniform(-half, half),
               random.uniform(-half, half)} *
         cell;
}

/// The sum over the degrees of their relative differences.
double mismatch(Series got, Series expected, int order) {
  double sum = 0;
  for (int n = 0; n <= order; ++n) {
    const Series a = got.subspan(n * n, 2 * n + 1), b = expected.subspan(n * n, 2 * n + 1);
    sum += reference::rms_difference(a, b) / reference::rms(b);
  }
  return sum;
}

/// One full SIMD batch less a lane, of leaves with very different numbers of charges.
struct Leaves {
  explicit Leaves(const Mat3& cell) {
    particles.grid = {Box::triclinic(cell * scale), {1, 1, 1}};
    int slots = 0;
    for (int k = 0; k < std::max(LeafOperators<double>::lanes - 1, 2); ++k) {
      list.push_back({{slots, slots + (k == 1 ? 83 : 2 + k)}, k, 0, {0.1 * k, -0.2, 0.3}});
      slots = list.back().slots.end;
    }
    particles.cells.build(std::vector<Int3>(slots), CellBox{{0, 0, 0}, {1, 1, 1}});
    particles.adopt_cells();
    particles.forces.reset(slots, true);
    Random random({.seed = 5});
    for (int slot = 0; slot < slots; ++slot) {
      particles.set_offset(slot, point_in(cell, random) * scale);
      particles.charge[slot] = random.normal();
    }
  }

  static constexpr double scale = 0.7;
  Particles<double> particles;
  std::vector<Leaf> list;
};

}  // namespace

TEST_CASE("The solid harmonics add up to Coulomb's law") {
  constexpr int order = 30;
  std::vector<double> irregular(coefficient_count(order));
  const Vec3d far = GENERATE(Vec3d{1.3, -0.9, 0.8}, Vec3d{0, 0, -2});
  irregular_harmonics(far, order, irregular);
  for (const Vec3d& u : {Vec3d{0.2, 0.3, -0.35}, Vec3d{0, 0, 0.5}, Vec3d{0, 0, 0}}) {
    CHECK(potential_at(irregular, order, u) == Approx(1 / norm(far - u)).epsilon(1e-14));
  }
}

TEST_CASE("P2M is the sum over a leaf's charges") {
  Leaves leaves(GENERATE(as<Mat3>{}, cube, brick, skewed));
  const int order = GENERATE(1, 8, 17);
  const LeafOperators<double> operators(order);
  auto scratch = operators.make_scratch();
  Rows got(16, order), expected(16, order);
  operators.p2m(leaves.list, leaves.particles, got.view(), scratch);
  for (const Leaf& leaf : leaves.list) {
    for (int slot = leaf.slots.begin; slot < leaf.slots.end; ++slot) {
      add_charge(expected[leaf.row], order, leaves.particles.charge[slot],
                 leaves.particles.offset(slot) / Leaves::scale);
    }
    CHECK(mismatch(got[leaf.row], expected[leaf.row], order) < 1e-12);
  }
}

TEST_CASE("L2P gives the potential and the force of a distant charge") {
  Leaves leaves(GENERATE(as<Mat3>{}, cube, brick, skewed));
  constexpr int order = 20;
  const LeafOperators<double> operators(order);
  auto scratch = operators.make_scratch();
  const auto source = [](const Leaf& leaf) { return Vec3d{4, -3.0 + leaf.row, 2.5}; };
  Rows locals(16, order);
  for (const Leaf& leaf : leaves.list) {
    irregular_harmonics(source(leaf), order, locals[leaf.row]);
  }
  const QuadraticPotential extra{0.3, {0.1, -0.2, 0.4}, 1.5};
  const ForceColumns<double> out = leaves.particles.forces.total();
  operators.l2p(leaves.list, leaves.particles, order, {locals.values.data(), locals.stride}, extra,
                out, nullptr, scratch);
  double error = 0;
  for (const Leaf& leaf : leaves.list) {
    for (int slot = leaf.slots.begin; slot < leaf.slots.end; ++slot) {
      const Vec3d d = leaves.particles.offset(slot) - source(leaf) * Leaves::scale;
      const Vec3d w = leaves.particles.offset(slot) + leaf.centre * Leaves::scale;
      const Vec3d field = d / std::pow(norm(d), 3) - 2 * extra.a * w - extra.b;
      const double potential = 1 / norm(d) + extra.a * norm2(w) + dot(extra.b, w) + extra.c;
      error += norm(out[slot] - field * leaves.particles.charge[slot]) +
               std::abs(out.potential[slot] - potential);
    }
  }
  CHECK(error < 1e-11);
}

TEST_CASE("M2M and L2L move an expansion without loss") {
  const Mat3 cell = GENERATE(as<Mat3>{}, cube, brick, skewed);
  const int order = GENERATE(1, 9);
  const ShiftOperators<double> operators(cell, order);
  const std::vector<Family> families{{0, 2}, {1, 10}};
  const ChildRows child_rows{7, 6, 5, 4, 3, 2, 1, 0};
  Rows multipoles(18, order), expected(2, order), locals(18, order), scratch(4, order);
  Random random({.seed = 6});
  for (const Family& f : families) {
    for (int octant = 0; octant < 8; ++octant) {
      const Vec3d u = point_in(cell, random);
      add_charge(multipoles[f.children + child_rows[octant]], order, 1 + octant, u);
      add_charge(expected[f.parent], order, 1 + octant, octant_centre(octant, cell) + u / 2);
    }
    irregular_harmonics(1.2 * random.direction(), order, locals[f.parent]);
  }
  operators.m2m(families, child_rows, multipoles.view(), scratch.values.data());
  operators.l2l(families, child_rows, order, locals.view(), scratch.values.data());
  for (const Family& f : families) {
    CHECK(mismatch(multipoles[f.parent], expected[f.parent], order) < 1e-12);
    for (int octant = 0; octant < 8; ++octant) {
      const Vec3d u = point_in(cell, random);
      CHECK(2 * potential_at(locals[f.children + child_rows[octant]], order, u) ==
            Approx(potential_at(locals[f.parent], order, octant_centre(octant, cell) + u / 2))
                .epsilon(1e-12));
    }
  }
}

TEST_CASE("M2L is the sum over the far children of the parent's near cells") {
  const auto [cell, separation] =
      GENERATE(table<Mat3, int>({{cube, 1}, {cube, 2}, {brick, 1}, {skewed, 1}}));
  CAPTURE(cell[2], separation);
  constexpr int order = 8;
  const NearList near(cell, separation);
  const M2l<double> m2l(cell, near, order);
  auto scratch = m2l.make_scratch();

  // A charge in each child. One neighbour is missing, as beyond an open end.
  Random random({.seed = 7});
  Rows multipoles(8 * near.size(), order);
  std::vector<int> rows;
  struct Source {
    Int3 cell;
    Vec3d offset;
    double charge;
  };
  std::vector<Source> sources;
  for (const Int3& parent : near.offsets()) {
    rows.push_back(parent == Int3{1, 0, -1} ? -1 : static_cast<int>(sources.size()));
    for (int octant = 0; octant < 8 && rows.back() >= 0; ++octant) {
      const Source s{2 * parent + octant_corner(octant), point_in(cell, random, 0.2),
                     random.normal()};
      add_charge(multipoles[static_cast<int>(sources.size())], order, s.charge, s.offset);
      sources.push_back(s);
    }
  }
  std::vector<double> got, expected;
  const auto compare = [&, edges = cell](int /*parent*/, int octant, const double* local) {
    for (int k = 0; k < 10; ++k) {
      const Vec3d u = point_in(edges, random, 0.2);
      got.push_back(potential_at({local, coefficient_count(order)}, order, u));
      double& sum = expected.emplace_back();
      for (const Source& s : sources) {
        if (const Int3 d = s.cell - octant_corner(octant); !near.contains(d)) {
          sum += s.charge / norm(vec_cast<double>(d) * edges + s.offset - u);
        }
      }
    }
  };
  m2l.apply({rows, {}, {0, 1, 2, 3, 4, 5, 6, 7}}, order,
            {multipoles.values.data(), multipoles.stride}, scratch, compare);
  CHECK(got.size() == 80);
  // Only the truncation is left. One source too many or too few would make it 0.2.
  CHECK(reference::rms_difference(got, expected) < 2e-5);
}

}  // namespace cellfmm::test
