#include <cstdlib>
#include <string_view>

#include "solver/harness.hpp"

namespace cellfmm::test {
namespace {

enum class Pattern { liquid, gas, crystal, one_sign, clusters, plane, line, one_ion, count };

Box random_box(Random& random) {
  Mat3 vectors = Mat3::diagonal(Vec3d{1, 1, 1} + uniform_vector(random));
  if (random.uniform() < 0.15) {
    vectors[static_cast<int>(random.uniform() * 3) % 3] *= 12;
  }
  if (random.uniform() < 0.4) {
    vectors[1] += (random.uniform() - 0.5) * vectors[0] * (norm(vectors[1]) / norm(vectors[0]));
    vectors[2] += Vec3d{random.uniform() - 0.5, random.uniform() - 0.5, 0};
  }
  Box box = Box::triclinic(vectors * std::pow(10, 6 * random.uniform() - 3));
  if (random.uniform() < 0.65) {
    for (bool& periodic : box.is_periodic) {
      periodic = random.uniform() < 0.45;
    }
  }
  return box;
}

Charges random_charges(const Box& box, Pattern pattern, int count, Random& random) {
  const auto seed = static_cast<std::uint64_t>(random.uniform() * 1e9);
  if (pattern == Pattern::liquid) {
    return liquid(box, 100 + count / 3, seed);
  }
  Charges charges = gas(box, count, seed);
  if (pattern == Pattern::crystal) {  // With ions on the faces and corners of many grids of cells.
    const int n = 2 * std::max(1, static_cast<int>(std::cbrt(count) / 1.5));
    const Vec3d shift = random.uniform() < 0.5 ? Vec3d{} : uniform_vector(random);
    charges = {box};
    CellBox{{0, 0, 0}, {n, n, n}}.for_each([&](const Int3& site) {
      charges.add((vec_cast<double>(site) + shift) / n * box.vectors,
                  parity(site.x + site.y + site.z));
    });
  }
  const Vec3d centre = uniform_vector(random);
  for (int i = 0; i < charges.size(); ++i) {
    Vec3d f = uniform_vector(random);
    if (pattern == Pattern::one_sign) {
      charges.values[i] = 0.5 + f.x;
    } else if (pattern == Pattern::one_ion) {
      charges.values[i] *= i == 0 ? 1 : 0.01;
    } else if (pattern == Pattern::clusters) {
      f = (i % 3 == 0 ? Vec3d{} : centre) + 0.1 * std::pow(f.x, 2) * random.normal_vector();
      charges.positions[i] = f * box.vectors;
    } else if (pattern == Pattern::plane || pattern == Pattern::line) {
      f = {(i + f.x / 2) / charges.size(), pattern == Pattern::plane ? f.y : 0.5, 0};
      charges.positions[i] = f * box.vectors;
    }
  }
  if (box.periodic_axes() % 3 != 0 && charges.size() > 0) {
    double net = 0;
    for (const double value : charges.values) {
      net += value;
    }
    charges.values.back() -= net;
  }
  return charges;
}

TEST_CASE("random boxes, boundaries, counts and patterns meet the tolerance", "[mpi]") {
  // Each number of ranks draws cases of its own. The variable is for a longer hunt by hand.
  const char* more = std::getenv("CELLFMM_PROPERTY_CASES");
  const int cases = more != nullptr ? std::stoi(more) : 64 / world().size();
  for (int k = 0; k < cases; ++k) {
    Random random({.seed = static_cast<std::uint64_t>(world().size()), .id = k});
    const auto pattern = static_cast<Pattern>(k % static_cast<int>(Pattern::count));
    const int count = random.uniform() < 0.3
                          ? static_cast<int>(6 * random.uniform())
                          : static_cast<int>(20 * std::pow(60, random.uniform()));
    const Charges charges = random_charges(random_box(random), pattern, count, random);
    const bool single = random.uniform() < 0.3;
    const double tolerance = std::pow(10, -3 - random.uniform() * (single ? 2 : 8));
    INFO("case " << k << ": pattern " << static_cast<int>(pattern) << ", " << charges.size()
                 << " charges, " << charges.box.periodic_axes() << " periodic axes, tolerance "
                 << tolerance << (single ? ", single" : ""));
    const Answer answer = single ? solve_all<float>(charges, {.tolerance = tolerance})
                                 : solve_all<double>(charges, {.tolerance = tolerance});
    const FmmLayout& layout = answer.report.layout;
    INFO("cells " << layout.cells << ", depth " << layout.depth << ", order " << layout.order
                  << ", " << answer.report.near_cells << " near");
    check_answer(charges, answer, exact(charges, {.accuracy = std::max(1e-15, tolerance / 1e4)}),
                 tolerance);
  }
}

TEST_CASE("on liquids the error is not far below the tolerance") {
  Random random({.seed = 7});
  for (const Box& box : {Box::periodic({3, 3, 3}), skewed_box}) {
    const Charges charges = liquid(box, 1000, 3);
    const reference::Result expected = exact(charges);
    for (int digits = 3; digits <= 10; ++digits) {
      const double tolerance = std::pow(10, -digits - random.uniform() / 2);
      INFO("tolerance " << tolerance);
      CHECK(check_answer(charges, solve_all(charges, {.tolerance = tolerance}), expected,
                         tolerance) > 1.0 / 30);
    }
  }
}

TEST_CASE("many charges meet the tolerance, spread evenly or clumped in corners") {
  const Box box = Box::periodic({8, 8, 8});
  Charges clumped = gas(box, 12000, 2);
  for (int i = 0; i < clumped.size() / 4; ++i) {
    const Int3 corner = CellBox{{0, 0, 0}, {8, 8, 8}}.cell(i % 500);
    clumped.positions[i] = vec_cast<double>(corner) + 0.01 * clumped.positions[i];
    clumped.values[i] *= 0.2;
  }
  for (const Charges& charges : {liquid(box, 4000, 1), clumped}) {
    CoulombSolver<float> solver{
        world(), box, {.force_error = 2e-3, .layout = {.cells = Int3{8, 8, 8}}}};
    const double bound = solve_all(solver, charges).report.error_bound;
    CHECK(solver.measure_error(1500) < bound);
    CHECK(bound <= 2e-3);
  }
}

TEST_CASE("a crystal with an ion at the origin needs no higher order than one moved off it",
          "[mpi]") {
  constexpr double tolerance = 1e-6;
  const auto rock_salt = [](double offset) {
    Charges charges{Box::periodic({10, 10, 10})};
    CellBox{{0, 0, 0}, {10, 10, 10}}.for_each([&](const Int3& site) {
      charges.add(vec_cast<double>(site) + Vec3d{offset, offset, offset},
                  parity(site.x + site.y + site.z));
    });
    return charges;
  };
  const Answer at_origin = solve_all(rock_salt(0), {.tolerance = tolerance});
  const Answer moved = solve_all(rock_salt(0.5), {.tolerance = tolerance});
  CHECK(at_origin.report.layout == moved.report.layout);
  CHECK(at_origin.energy == Approx(-500 * 1.747564594633).epsilon(tolerance));
  CHECK(reference::rms(at_origin.forces) < 0.1 * tolerance);
}

TEST_CASE("in float a crystal meets the default tolerance, and the least or is refused", "[mpi]") {
  Random random({.seed = 3});
  for (const int n : {2, 3, 6}) {
    Charges charges{Box::periodic(Vec3d{1.1, 1.1, 1.1} * n)};
    const Vec3d origin = uniform_vector(random);
    CellBox{{0, 0, 0}, {n, n, n}}.for_each(
        [&](const Int3& site) { charges.add(1.1 * (vec_cast<double>(site) + origin), 1); });
    const double scale = force_scale(charges, {});
    CAPTURE(n);
    CHECK(reference::rms(solve_all<float>(charges, {}).forces) <= 1e-4 * scale);
    try {
      const Answer answer = solve_all<float>(charges, {.tolerance = 1e-5});
      CHECK(reference::rms(answer.forces) <= 1e-5 * scale);
    } catch (const Error& error) {
      CHECK(std::string_view{error.what()}.ends_with("use double precision"));
    }
  }
}

TEST_CASE("a box that drifts in shape keeps its cells and its accuracy", "[mpi]") {
  constexpr double tolerance = 1e-7;
  Charges charges = liquid(Box::periodic({2, 2, 2}), 200, 4);
  CoulombSolver solver{world(), charges.box, {.tolerance = tolerance}};
  const Int3 cells = solve_all(solver, charges).report.layout.cells;
  for (const Mat3& strain :
       {Mat3::diagonal({1e-3, -1e-3, 0}), outer(Vec3d{0, 1e-3, 0}, Vec3d{1, 0, 0})}) {
    charges.box.vectors += charges.box.vectors * strain;
    for (Vec3d& position : charges.positions) {
      position += position * strain;
    }
    solver.set_box(charges.box);
    const Answer answer = solve_all(solver, charges);
    CHECK(answer.report.layout.cells == cells);
    check_answer(charges, answer, exact(charges, {.accuracy = 1e-11}), tolerance);
  }
}

TEST_CASE("the virial matches finite strain in all six components") {
  Box slab = skewed_box;
  slab.is_periodic[1] = false;
  for (const Box& box : {skewed_box, slab}) {
    for (const bool vacuum : {false, true}) {
      Charges charges = liquid(box, 60, 5);
      charges.values[0] += box.periodic_axes() == 3 ? 1 : 0;
      CoulombSolver solver{world(), box, {.tolerance = 1e-10, .vacuum = vacuum}};
      const Mat3 virial = solve_all(solver, charges).virial;
      for (int a = 0; a < 3; ++a) {
        for (int b = a; b < 3; ++b) {
          const auto energy = [&](double strain) {
            Mat3 map = Mat3::identity();
            map[a][b] += strain;
            Charges strained = charges;
            strained.box.vectors = box.vectors * map;
            for (Vec3d& position : strained.positions) {
              position = position * map;
            }
            solver.set_box(strained.box);
            return solver
                .solve({interleaved(strained.positions), strained.values}, {.energy = true})
                .energy;
          };
          CHECK(virial[a][b] == Approx((energy(-1e-4) - energy(1e-4)) / 2e-4).margin(2e-4));
        }
      }
    }
  }
}

TEST_CASE("translation, replication and a change of basis change nothing") {
  const Charges charges = liquid(skewed_box, 50, 2);
  const SolverOptions options{.tolerance = 1e-8};
  const Answer original = solve_all(charges, options);

  Charges moved = charges;
  moved.box.vectors[2] += 7 * moved.box.vectors[0] - 3 * moved.box.vectors[1];
  for (int i = 0; i < moved.size(); ++i) {
    moved.positions[i] +=
        Vec3d{0.3, -1e-17, 2} + Vec3d{i % 3 - 1.0, i % 5 * 250.0, 0} * skewed_box.vectors;
  }
  check_answer(charges, solve_all(moved, options), original, 2e-8);

  Charges tiled{Box::triclinic(skewed_box.vectors * 2)};
  CellBox{{0, 0, 0}, {2, 2, 2}}.for_each([&](const Int3& tile) {
    for (int i = 0; i < charges.size(); ++i) {
      tiled.add(charges.positions[i] + vec_cast<double>(tile) * skewed_box.vectors,
                charges.values[i]);
    }
  });
  CHECK(solve_all(tiled, options).energy == Approx(8 * original.energy).epsilon(1e-8));
}

TEST_CASE("the virial of droplets far apart keeps its accuracy") {
  Charges charges = liquid(Box::periodic({2.5, 2.5, 2.5}), 500, 9);
  charges.box = Box::open();
  for (int i = 0, n = charges.size(); i < n; ++i) {
    charges.add(Vec3d{1e5, 7e4, 0} - charges.positions[i], charges.values[i]);
  }
  const Answer answer = solve_all<float>(charges, {.tolerance = 1e-3});
  CHECK(answer.report.refinements > 10);
  check_answer(charges, answer, exact(charges), 1e-3);
}

TEST_CASE("crowded cells are split, and the answer holds", "[mpi]") {
  Random random({.seed = 11});
  for (const Box& box : {Box::open(), Box::periodic({40, 40, 40})}) {
    Charges charges{box};
    for (int i = 0; i < 4000; ++i) {  // A Plummer sphere on a corner of the box, and a far clump.
      const double radius = 1 / std::sqrt(std::pow(0.99 * random.uniform(), -2.0 / 3) - 1);
      charges.add(i % 2 == 0 ? Vec3d{17, 9, 13} + 0.01 * random.normal_vector()
                             : radius * random.direction(),
                  i % 2 == 0 ? 0.01 : 1);
    }
    const reference::Result expected = exact(charges, {.accuracy = 1e-8});
    for (const CrossRank cross_rank : {CrossRank::returned, CrossRank::recomputed}) {
      const Answer answer = solve_all<float>(
          charges, {.tolerance = 1e-4,
                    .layout = {.cells = Int3{4, 4, 4}, .depth = 1, .cross_rank = cross_rank}});
      CHECK(answer.report.refinements > 3);
      check_answer(charges, answer, expected, 1e-4);
    }
  }
}

}  // namespace
}  // namespace cellfmm::test
