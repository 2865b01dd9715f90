#include <omp.h>

#include <complex>
#include <limits>

#include "kernels/bound.hpp"
#include "kernels/grids.hpp"
#include "support/catch.hpp"

namespace cellfmm::test {
namespace {

void add_m2l(int order, std::span<const double> kernel, std::span<const double> multipole,
             double* local) {
  for (int j = 0; j <= order; ++j) {
    for (int l = 0; l <= j; ++l) {
      std::complex<double> sum = 0;
      for (int n = 0; n <= order; ++n) {
        for (int m = -n; m <= n; ++m) {
          sum += coefficient(kernel, n + j, m + l) * coefficient(multipole, n, m);
        }
      }
      local[real_index(j, l)] += parity(j) * sum.real();
      local[imag_index(j, l)] += l == 0 ? 0 : parity(j) * sum.imag();
    }
  }
}

/// M2L pair by pair, with the images up to `radius` away along periodic axes.
template <class Real>
std::vector<double> direct_locals(const Grid& grid, int order, const std::vector<Real>& multipoles,
                                  double radius = 0) {
  const int stride = expansion_stride<Real>(order);
  const int count = coefficient_count(2 * order);
  const CellBox classes = CellBox::around_origin(grid.shape - Int3{1, 1, 1});
  Int3 reach = classes.hi - Int3{1, 1, 1};
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.periodic[axis]) {
      reach[axis] = static_cast<int>(radius / face_distance(grid.cell, axis));
    }
  }
  std::vector kernels(classes.size(), std::vector<double>(count));
  std::vector<double> term(count);
  CellBox::around_origin(reach).for_each([&](const Int3& d) {
    if (!grid.near.contains(d)) {
      irregular_harmonics(vec_cast<double>(d) * grid.cell, 2 * order, term);
      auto& kernel = kernels[classes.index(grid.wrapped(d))];
      std::ranges::transform(kernel, term, kernel.begin(), std::plus{});
    }
  });
  const std::vector<double> sources(multipoles.begin(), multipoles.end());
  std::vector<double> locals(multipoles.size());
  const CellBox cells = grid.cells();
  cells.for_each([&](const Int3& target) {
    cells.for_each([&](const Int3& source) {
      add_m2l(order, kernels[classes.index(grid.wrapped(target - source))],
              std::span(sources).subspan(cells.index(source) * stride),
              &locals[cells.index(target) * stride]);
    });
  });
  return locals;
}

template <class Real>
constexpr double rounding = bound<Real>(3e-6, 1e-13);

TEMPLATE_TEST_CASE("an open top grid gives the sum of M2L over far cells", "", float, double) {
  const auto [grid, order] = GENERATE(table<Grid, int>({{Grid::cubic({4, 3, 5}, open), 5},
                                                        {Grid::skewed({3, 6, 2}, open), 4},
                                                        {Grid::cubic({5, 1, 4}, open, 2), 1},
                                                        {Grid::cubic({1, 1, 60}, open), 0},
                                                        {Grid::cubic({1, 1, 1}, open), 2},
                                                        {Grid::skewed({1, 4, 1}, open), 16}}));
  INFO(grid.name());
  const auto multipoles = random_multipoles<TestType>(grid, order);
  CHECK(error_by_degree(order, grid.locals(order, multipoles),
                        direct_locals(grid, order, multipoles)) < rounding<TestType>);
}

TEST_CASE("the highest degrees of the lattice sums equal plain sums over images") {
  constexpr int order = max_order<double>;
  const Grid grid = GENERATE(Grid::skewed({1, 1, 1}, bulk), Grid::cubic({1, 1, 1}, bulk, 2),
                             Grid::skewed({2, 1, 1}, {false, true, true}),
                             Grid::skewed({1, 1, 2}, {false, true, false}));
  INFO(grid.name());
  const auto multipoles = random_multipoles<double>(grid, order, 28);
  CHECK(error_by_degree(order, grid.locals(order, multipoles),
                        direct_locals(grid, order, multipoles, 10)) < rounding<double>);
}

TEMPLATE_TEST_CASE("a replica of the box has the same local expansions", "", float, double) {
  constexpr int order = 10;
  const auto [small, copies] =
      GENERATE(table<Grid, Int3>({{Grid::skewed({1, 2, 3}, bulk), {9, 4, 4}},
                                  {Grid::cubic({1, 1, 2}, bulk), {1, 1, 100}},
                                  {Grid::skewed({2, 4, 1}, {true, false, true}), {5, 1, 7}},
                                  {Grid::skewed({3, 2, 2}, {false, false, true}), {1, 1, 50}}}));
  Grid large = small;
  large.shape = {small.shape.x * copies.x, small.shape.y * copies.y, small.shape.z * copies.z};
  INFO(large.name());
  const int stride = expansion_stride<TestType>(order);
  const auto tiled = [&, &grid = small](const std::vector<TestType>& rows) {
    std::vector<TestType> result;
    large.cells().for_each([&](const Int3& c) {
      const auto row = rows.begin() + grid.cells().index(grid.wrapped(c)) * stride;
      result.insert(result.end(), row, row + stride);
    });
    return result;
  };
  const auto multipoles = random_multipoles<TestType>(small, order);
  // In a long box rounding leaks into long waves, whose potentials are large.
  const double tolerance = 5 * rounding<TestType>;
  CHECK(error_by_degree(order, large.locals(order, tiled(multipoles)),
                        tiled(small.locals(order, multipoles))) < tolerance);
}

TEST_CASE("float holds the highest order") {
  constexpr int order = max_order<float>;
  const Grid grid = Grid::cubic({4, 3, 5}, bulk);
  const auto multipoles = random_multipoles<double>(grid, order);
  const auto narrowed = [&](const std::vector<double>& rows) {
    std::vector<float> result;
    for (auto row = rows.begin(); row != rows.end(); row += expansion_stride<double>(order)) {
      result.insert(result.end(), row, row + coefficient_count(order));
      result.resize(round_up(result.size(), line_size<float>));
    }
    return result;
  };
  CHECK(error_by_degree(order, grid.locals(order, narrowed(multipoles)),
                        narrowed(grid.locals(order, multipoles))) < rounding<float>);
}

TEMPLATE_TEST_CASE("one table serves every lower order", "", float, double) {
  const Grid grid = Grid::skewed({3, 4, 5}, {true, true, false});
  auto top = grid.top<TestType>(9);
  for (const int order : {4, 9, 0, 7}) {
    const auto multipoles = random_multipoles<TestType>(grid, order);
    std::vector locals(multipoles.size(), std::numeric_limits<TestType>::quiet_NaN());
    top.apply(order, multipoles, grid.cells(), locals);
    CHECK(error_by_degree(order, locals, grid.locals(order, multipoles)) < rounding<TestType>);
    CHECK(std::ranges::all_of(locals, [](TestType x) { return std::isfinite(x); }));
  }
}

TEMPLATE_TEST_CASE("targets and threads do not change a bit", "", float, double) {
  using Real = TestType;
  constexpr int order = 5;
  constexpr int stride = expansion_stride<Real>(order);
  const Grid grid = GENERATE(Grid::cubic({8, 10, 3}, bulk), Grid::skewed({2, 4, 9}, open),
                             Grid::cubic({1, 2, 1}, bulk));
  INFO(grid.name());
  const auto multipoles = random_multipoles<Real>(grid, order);
  const auto all = grid.locals(order, multipoles);
  const CellBox targets{grid.shape / 3, grid.shape - grid.shape / 4};
  std::vector<Real> expected;
  targets.for_each([&](const Int3& c) {
    const auto row = all.begin() + grid.cells().index(c) * stride;
    expected.insert(expected.end(), row, row + stride);
  });
  std::vector<Real> locals(expected.size());

  const int before = thread_count();
  const Mat3 virial = grid.top<Real>(order).virial(2, multipoles, stride);
  for (const int threads : {1, 3}) {
    omp_set_num_threads(threads);
    auto top = grid.top<Real>(order);
    top.apply(order, multipoles, targets, locals);
    CHECK((locals == expected));
    CHECK((top.virial(2, multipoles, stride) == virial));
  }
  omp_set_num_threads(before);
}

TEST_CASE("the top grid refuses what it cannot do") {
  Grid grid = Grid::skewed({2, 2, 2}, bulk);
  CHECK_THROWS_WITH(grid.top<float>(max_order<float> + 1), Contains("order"));
  auto top = grid.top<float>(2);
  std::vector<float> rows = random_multipoles<float>(grid, 2);
  std::vector<float> locals(rows.size());
  CHECK_THROWS_WITH(top.apply(3, rows, grid.cells(), locals), Contains("order"));
  CHECK_THROWS_WITH(top.apply(2, {}, grid.cells(), locals), Contains("multipoles"));
  CHECK_THROWS_WITH(top.apply(2, rows, grid.cells(), {}), Contains("room"));
  CHECK_THROWS_WITH(top.apply(2, rows, {{1, 1, 1}, {3, 2, 2}}, locals), Contains("outside"));
  grid.periodic[2] = false;
  CHECK_THROWS_WITH(grid.top<float>(2), Contains("not normal"));
  grid.shape.x = 0;
  CHECK_THROWS_WITH(grid.top<float>(2), Contains("empty"));
}

}  // namespace
}  // namespace cellfmm::test
