#include <numbers>

#include "cellfmm/reference/ewald.hpp"
#include "kernels/grids.hpp"
#include "support/catch.hpp"

namespace cellfmm::test {
namespace {

struct Charge {
  Int3 cell;
  Vec3d offset;
  double q;
};

/// Close enough to the centres for this order to converge to rounding.
constexpr int converged_order = 14;
constexpr double spread = 0.12;

/// Neutral unless all axes are periodic, and with a dipole from corner to corner.
std::vector<Charge> random_charges(const Grid& grid) {
  std::mt19937 random(11);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<Charge> charges;
  double net = 0;
  for (int i = 0; i < 12; ++i) {
    const int last = grid.cells().size() - 1;
    const int cell = i < 2 ? i * last : static_cast<int>(random() % (last + 1));
    const Vec3d offset{uniform(random), uniform(random), uniform(random)};
    charges.push_back({grid.cells().cell(cell), offset * spread, uniform(random)});
    net += charges.back().q;
  }
  charges[0].q -= grid.periodic == bulk ? 0 : net;
  return charges;
}

template <class Real>
std::vector<Real> multipoles_of(const Grid& grid, const std::vector<Charge>& charges, int order) {
  const int stride = expansion_stride<Real>(order);
  std::vector<Real> rows(grid.cells().size() * stride);
  std::vector<double> harmonics(coefficient_count(order));
  for (const auto& [cell, offset, q] : charges) {
    regular_harmonics({offset.x, -offset.y, offset.z}, order, harmonics);  // The conjugate.
    for (std::size_t i = 0; i < harmonics.size(); ++i) {
      rows[grid.cells().index(cell) * stride + i] += static_cast<Real>(q * harmonics[i]);
    }
  }
  return rows;
}

std::vector<double> far_potentials(const Grid& grid, const std::vector<Charge>& charges) {
  constexpr int order = converged_order;
  const auto locals = grid.locals(order, multipoles_of<double>(grid, charges, order));
  std::vector<double> potentials;
  std::vector<double> harmonics(coefficient_count(order));
  for (const Charge& charge : charges) {
    regular_harmonics(charge.offset, order, harmonics);
    const double* local =
        &locals[grid.cells().index(charge.cell) * expansion_stride<double>(order)];
    double sum = 0;
    for (int n = 0; n <= order; ++n) {
      for (int i = 0; i <= 2 * n; ++i) {
        sum += (i == 0 ? 1 : 2) * local[n * n + i] * harmonics[n * n + i];
      }
    }
    potentials.push_back(sum);
  }
  return potentials;
}

/// What the top grid leaves to its caller: the near cells, and the tin-foil term.
double other_potential(const Grid& grid, const std::vector<Charge>& charges, const Charge& at) {
  const double volume = std::abs(determinant(grid.cell)) * grid.cells().size();
  double sum = 0;
  for (const Charge& source : charges) {
    const Vec3d between = at.offset - source.offset;
    if (grid.periodic == bulk) {
      sum += 2 * std::numbers::pi / (3 * volume) * source.q * norm2(between);
    }
    for (const Int3& d : grid.near.offsets()) {
      const double r = norm(vec_cast<double>(d) * grid.cell + between);
      sum += r > 0 && grid.wrapped(at.cell - d) == source.cell ? source.q / r : 0;
    }
  }
  return sum;
}

std::vector<double> exact_far_potentials(const Grid& grid, const std::vector<Charge>& charges) {
  std::vector<Vec3d> positions;
  std::vector<double> values;
  for (const auto& [cell, offset, q] : charges) {
    positions.push_back(vec_cast<double>(cell) * grid.cell + offset);
    values.push_back(q);
  }
  const Box box{Mat3::diagonal(vec_cast<double>(grid.shape)) * grid.cell, grid.periodic};
  auto potentials = reference::coulomb(box, positions, values, {.accuracy = 1e-15}).potentials;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    potentials[i] -= other_potential(grid, charges, charges[i]);
  }
  return potentials;
}

void check_potentials(const Grid& grid) {
  INFO(grid.name());
  const auto charges = random_charges(grid);
  const auto potentials = far_potentials(grid, charges);
  const auto exact = exact_far_potentials(grid, charges);
  double error = 0;
  double size = 1;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    error += std::pow(potentials[i] - exact[i], 2);
    size += exact[i] * exact[i];
  }
  CHECK(std::sqrt(error / size) < 3e-13);
}

TEST_CASE("the top grid gives Madelung's constants") {
  const auto total = [](const Grid& grid, const std::vector<Charge>& charges) {
    return far_potentials(grid, charges)[0] + other_potential(grid, charges, charges[0]);
  };
  const auto alternating = [&](Int3 shape, Periodicity periodic) {
    const Grid grid = Grid::cubic(shape, periodic);
    std::vector<Charge> charges;
    grid.cells().for_each([&](const Int3& c) {
      charges.push_back({c, {}, 1.0 * parity(c.x + c.y + c.z)});
    });
    return -total(grid, charges);
  };
  const auto exactly = [](double x) { return Approx(x).epsilon(2e-13); };
  CHECK(total(Grid::cubic({1, 1, 1}, bulk), {{{}, {}, 1}}) == exactly(-2.837297479480620));
  CHECK(alternating({2, 2, 2}, bulk) == exactly(1.747564594633182));
  CHECK(alternating({2, 1, 2}, {true, false, true}) == exactly(1.615542626712825));
  CHECK(alternating({2, 1, 1}, {true, false, false}) == exactly(2 * std::numbers::ln2));
}

TEST_CASE("the top grid gives Ewald's potentials in every boundary") {
  const Periodicity periodic = periodicity(GENERATE(range(0, 8)));
  check_potentials(Grid::skewed({3, 4, 2}, periodic));
  check_potentials(Grid::cubic({1, 1, 1}, periodic));
}

TEST_CASE("the top grid gives Ewald's potentials in long boxes") {
  check_potentials(Grid::cubic({1, 1, 200}, periodicity(GENERATE(1, 3, 4, 5, 7))));
}

/// The far cells' energy when strain moves the cells and leaves the offsets within them.
double strained_energy(Grid grid, const std::vector<Charge>& charges, const Mat3& strain) {
  grid.cell += grid.cell * strain;
  const auto potentials = exact_far_potentials(grid, charges);
  double energy = 0;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    energy += charges[i].q * potentials[i] / 2;
  }
  return energy;
}

TEST_CASE("the top grid's virial matches finite strain in every boundary") {
  // The lattice sums of rectangular cells are made from mirror images, unlike those once strained.
  const Periodicity periodic = periodicity(GENERATE(range(0, 8)));
  const Grid grid = GENERATE(false, true)
                        ? Grid{Mat3::diagonal({1, -1.1, 0.9}), {3, 2, 4}, periodic}
                        : Grid::skewed({3, 2, 4}, periodic);
  INFO(grid.name());
  const auto charges = random_charges(grid);
  const auto virial = [&]<class Real>(Real /*type*/, int order) {
    constexpr int stored = 11;
    auto top = grid.top<Real>(stored);
    const auto multipoles = multipoles_of<Real>(grid, charges, stored);
    top.virial(1, multipoles, expansion_stride<Real>(stored));  // Its tables must then grow.
    return top.virial(order, multipoles, expansion_stride<Real>(stored));
  };
  const Mat3 in_double = virial(0.0, 10);
  const Mat3 in_float = virial(0.0F, 6);
  for (int a = 0; a < 3; ++a) {
    for (int b = 0; b <= a; ++b) {
      const Mat3 unit = symmetrised(outer(Mat3::identity()[a], Mat3::identity()[b]));
      const auto difference = [&](double h) {
        return (strained_energy(grid, charges, unit * -h) -
                strained_energy(grid, charges, unit * h)) /
               (2 * h);
      };
      const double expected = (4 * difference(1e-3) - difference(2e-3)) / 3;
      INFO("component " << a << b);
      CHECK(in_double[a][b] == Approx(expected).epsilon(0).margin(1e-9));
      CHECK(in_float[b][a] == Approx(expected).epsilon(0).margin(1e-5));
    }
  }
}

}  // namespace
}  // namespace cellfmm::test
