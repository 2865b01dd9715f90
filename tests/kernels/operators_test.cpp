#include <algorithm>
#include <cmath>
#include <complex>
#include <span>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/expansion/leaf_operators.hpp"
#include "cellfmm/expansion/m2l.hpp"
#include "cellfmm/reference/rms.hpp"
#include "kernels/bound.hpp"
#include "support/catch.hpp"
#include "support/shapes.hpp"

// In double precision a wrong term cannot hide in the rounding. Single precision has other lanes.
namespace cellfmm::test {
namespace {

/// Rows of expansions, laid out as the operators want them.
template <class Real>
struct Rows {
  Rows(int count, int highest)
      : order(highest), stride(expansion_stride<Real>(order)), values(count * stride) {}

  std::vector<double> operator[](int row) const { return widened(&values[row * stride], order); }
  void add(int row, std::span<const double> series) {
    for (std::size_t k = 0; k < series.size(); ++k) {
      values[row * stride + k] += static_cast<Real>(series[k]);
    }
  }
  simd::MatrixView<Real> view() { return {values.data(), stride}; }

  static std::vector<double> widened(const Real* row, int order) {
    return {row, row + coefficient_count(order)};
  }

  int order;
  int stride;
  AlignedVector<Real> values;
};

/// q conj R(u).
std::vector<double> multipole_of(int order, double q, const Vec3d& u) {
  std::vector<double> r(coefficient_count(order));
  regular_harmonics({u.x, -u.y, u.z}, order, r);  // The mirror image in y is the conjugate.
  for (double& value : r) {
    value *= q;
  }
  return r;
}

/// The local expansion of a unit charge.
std::vector<double> local_of(int order, const Vec3d& source) {
  std::vector<double> irregular(coefficient_count(order));
  irregular_harmonics(source, order, irregular);
  return irregular;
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
double series_error(std::span<const double> got, std::span<const double> expected, int order) {
  double sum = 0;
  for (int n = 0; n <= order; ++n) {
    const auto a = got.subspan(n * n, 2 * n + 1), b = expected.subspan(n * n, 2 * n + 1);
    sum += reference::rms_difference(a, b) / reference::rms(b);
  }
  return sum;
}

/// One full SIMD batch less a lane, of leaves with very different numbers of charges.
template <class Real>
struct Leaves {
  explicit Leaves(const Mat3& cell) {
    particles.grid = {Box::triclinic(cell * scale), {1, 1, 1}};
    int slots = 0;
    for (int k = 0; k < std::max(LeafOperators<Real>::lanes - 1, 2); ++k) {
      list.push_back({{slots, slots + (k == 1 ? 83 : 2 + k)}, k, 0, {0.1 * k, -0.2, 0.3}});
      slots = list.back().slots.end;
    }
    particles.cells.build(std::vector<Int3>(slots), CellBox{{0, 0, 0}, {1, 1, 1}});
    particles.adopt_cells();
    particles.forces.reset(slots, true);
    Random random({.seed = 5});
    for (int slot = 0; slot < slots; ++slot) {
      particles.set_offset(slot, vec_cast<Real>(point_in(cell, random) * scale));
      particles.charge[slot] = static_cast<Real>(random.normal());
    }
  }

  [[nodiscard]] Vec3d offset(int slot) const { return vec_cast<double>(particles.offset(slot)); }

  static constexpr double scale = 0.7;
  Particles<Real> particles;
  std::vector<Leaf> list;
};

}  // namespace

TEST_CASE("The solid harmonics add up to Coulomb's law") {
  constexpr int order = 30;
  const Vec3d far = GENERATE(Vec3d{1.3, -0.9, 0.8}, Vec3d{0, 0, -2});
  const std::vector<double> irregular = local_of(order, far);
  for (const Vec3d& u : {Vec3d{0.2, 0.3, -0.35}, Vec3d{0, 0, 0.5}, Vec3d{0, 0, 0}}) {
    CHECK(potential_at(irregular, order, u) == Approx(1 / norm(far - u)).epsilon(1e-14));
  }
}

TEMPLATE_TEST_CASE("P2M is the sum over a leaf's charges", "", float, double) {
  Leaves<TestType> leaves(GENERATE(as<Mat3>{}, cube, brick, skewed));
  const int order = std::min(GENERATE(1, 8, 17), max_order<TestType>);
  const LeafOperators<TestType> operators(order);
  auto scratch = operators.make_scratch();
  Rows<TestType> got(16, order);
  Rows<double> expected(16, order);
  operators.p2m(leaves.list, leaves.particles, got.view(), scratch);
  for (const Leaf& leaf : leaves.list) {
    for (int slot = leaf.slots.begin; slot < leaf.slots.end; ++slot) {
      expected.add(leaf.row, multipole_of(order, leaves.particles.charge[slot],
                                          leaves.offset(slot) / Leaves<TestType>::scale));
    }
    CHECK(series_error(got[leaf.row], expected[leaf.row], order) < bound<TestType>(1e-4, 1e-12));
  }
}

TEMPLATE_TEST_CASE("L2P gives the potential and the force of a distant charge", "", float, double) {
  Leaves<TestType> leaves(GENERATE(as<Mat3>{}, cube, brick, skewed));
  constexpr int order = std::min(20, max_order<TestType>);
  const LeafOperators<TestType> operators(order);
  auto scratch = operators.make_scratch();
  const auto source = [](const Leaf& leaf) { return Vec3d{4, -3.0 + leaf.row, 2.5}; };
  Rows<TestType> locals(16, order);
  for (const Leaf& leaf : leaves.list) {
    locals.add(leaf.row, local_of(order, source(leaf)));
  }
  const QuadraticPotential extra{0.3, {0.1, -0.2, 0.4}, 1.5};
  const ForceColumns<TestType> out = leaves.particles.forces.total();
  operators.l2p(leaves.list, leaves.particles, order, {locals.values.data(), locals.stride}, extra,
                out, nullptr, scratch);
  double error = 0;
  for (const Leaf& leaf : leaves.list) {
    for (int slot = leaf.slots.begin; slot < leaf.slots.end; ++slot) {
      const Vec3d d = leaves.offset(slot) - source(leaf) * Leaves<TestType>::scale;
      const Vec3d w = leaves.offset(slot) + leaf.centre * Leaves<TestType>::scale;
      const Vec3d field = d / std::pow(norm(d), 3) - 2 * extra.a * w - extra.b;
      const double potential = 1 / norm(d) + extra.a * norm2(w) + dot(extra.b, w) + extra.c;
      error += norm(vec_cast<double>(out[slot]) - field * double{leaves.particles.charge[slot]}) +
               std::abs(out.potential[slot] - potential);
    }
  }
  CHECK(error < bound<TestType>(3e-4, 1e-11));
}

TEMPLATE_TEST_CASE("M2M and L2L move an expansion without loss", "", float, double) {
  const Mat3 cell = GENERATE(as<Mat3>{}, cube, brick, skewed);
  const int order = GENERATE(1, 9);
  const ShiftOperators<TestType> operators(cell, order);
  const std::vector<Family> families{{0, 2}, {1, 10}};
  const ChildRows child_rows{7, 6, 5, 4, 3, 2, 1, 0};
  Rows<TestType> multipoles(18, order), locals(18, order), scratch(4, order);
  Rows<double> expected(2, order);
  Random random({.seed = 6});
  for (const Family& f : families) {
    for (int octant = 0; octant < 8; ++octant) {
      const Vec3d u = point_in(cell, random);
      multipoles.add(f.children + child_rows[octant], multipole_of(order, 1 + octant, u));
      expected.add(f.parent, multipole_of(order, 1 + octant, octant_centre(octant, cell) + u / 2));
    }
    locals.add(f.parent, local_of(order, 1.2 * random.direction()));
  }
  operators.m2m(families, child_rows, multipoles.view(), scratch.values.data());
  operators.l2l(families, child_rows, order, locals.view(), scratch.values.data());
  for (const Family& f : families) {
    CHECK(series_error(multipoles[f.parent], expected[f.parent], order) <
          bound<TestType>(1e-4, 1e-12));
    for (int octant = 0; octant < 8; ++octant) {
      const Vec3d u = point_in(cell, random);
      CHECK(2 * potential_at(locals[f.children + child_rows[octant]], order, u) ==
            Approx(potential_at(locals[f.parent], order, octant_centre(octant, cell) + u / 2))
                .epsilon(bound<TestType>(3e-6, 1e-12)));
    }
  }
}

TEMPLATE_TEST_CASE("M2L is the sum over the far children of the parent's near cells", "", float,
                   double) {
  const auto [cell, separation] =
      GENERATE(table<Mat3, int>({{cube, 1}, {cube, 2}, {brick, 1}, {skewed, 1}}));
  CAPTURE(cell[2], separation);
  constexpr int order = 8;
  const NearList near(cell, separation);
  const M2l<TestType> m2l(cell, near, order);
  auto scratch = m2l.make_scratch();

  // A charge in each child. One neighbour is missing, as beyond an open end.
  Random random({.seed = 7});
  Rows<TestType> multipoles(8 * near.size(), order);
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
      multipoles.add(static_cast<int>(sources.size()), multipole_of(order, s.charge, s.offset));
      sources.push_back(s);
    }
  }
  std::vector<double> got, expected;
  const auto compare = [&, edges = cell](int /*parent*/, int octant, const TestType* local) {
    for (int k = 0; k < 10; ++k) {
      const Vec3d u = point_in(edges, random, 0.2);
      got.push_back(potential_at(Rows<TestType>::widened(local, order), order, u));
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
