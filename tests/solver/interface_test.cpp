#include <array>
#include <cstdint>
#include <numeric>

#include "solver/harness.hpp"

namespace cellfmm::test {
namespace {

TEST_CASE("arrays may be interleaved or in columns, and of either precision", "[mpi]") {
  Charges charges = liquid(skewed_box, 100, 1);
  for (int i = 0; i < charges.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {  // Multiples that float holds exactly.
      charges.positions[i][axis] = std::round(charges.positions[i][axis] * 0x1p16) * 0x1p-16;
    }
    charges.values[i] = i % 3 == 0 ? -1 : 0.5;
  }
  CoulombSolver solver{world(), charges.box, {.tolerance = 1e-5}};
  const Answer answer = solve_all(solver, charges);
  const std::span<const Vec3d> expected = part(answer.forces);

  std::array<std::vector<float>, 3> xyz;
  std::vector<float> records;  // x, y, z, q
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      xyz[axis].push_back(static_cast<float>(part(charges.positions)[i][axis]));
      records.push_back(xyz[axis].back());
    }
    records.push_back(static_cast<float>(part(charges.values)[i]));
  }
  records.resize(records.size() + 4);
  std::vector<std::array<float, 3>> a(expected.size());
  std::array<std::vector<double>, 3> b;
  b.fill(std::vector<double>(expected.size()));
  const SolverResult bare = solver.solve({columns(xyz[0], xyz[1], xyz[2]), part(charges.values)},
                                         {.forces = interleaved(a)});
  solver.solve({interleaved(records.data(), expected.size(), 4), {&records[3], expected.size(), 4}},
               {.forces = columns(b[0], b[1], b[2])});
  CHECK(bare.energy == 0);
  const double margin = 2e-5 * answer.report.force_scale;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    CHECK(norm(Vec3d{b[0][i], b[1][i], b[2][i]} - expected[i]) < margin);
    CHECK(a[i][1] == static_cast<float>(b[1][i]));
  }
}

TEST_CASE("pairs are scaled or excluded by id, at zero distance too", "[mpi]") {
  Charges charges = liquid(skewed_box, 150, 4);
  charges.positions[1] = charges.positions[0];
  charges.positions[4] = charges.positions[3] + Vec3d{1e-9, 0, 0};
  charges.positions[8] += skewed_box.vectors[1];
  reference::Options options;
  for (int i = 0; i < charges.size(); i += 3) {
    options.scaled_pairs.insert(options.scaled_pairs.end(), {{i, i + 1, 0}, {i + 2, i, 0.5}});
  }
  options.scaled_pairs.push_back({2, charges.size() - 1, 1.5});
  // The reference subtracts a pair from its sums, so it takes the second one as coincident too.
  Charges coincident = charges;
  coincident.positions[4] = coincident.positions[3];
  const reference::Result expected = exact(coincident, options);

  for (const bool named : {false, true}) {
    const auto id = [&](std::int64_t i) { return named ? (std::int64_t{1} << 40) - 7 * i : i; };
    std::vector<std::int64_t> ids;
    for (int i = 0; named && i < charges.size(); ++i) {
      ids.push_back(id(i));
    }
    std::vector<ScaledCharges> pairs;
    for (const auto& [i, j, scale] : options.scaled_pairs) {
      pairs.insert(pairs.begin(), {id(i), id(j), scale});
    }
    pairs.push_back(pairs.front());  // More than one rank may list a pair.
    const SolverInput extra{.ids = part(ids), .pairs = part(pairs)};
    CoulombSolver solver{world(), charges.box, {.tolerance = 1e-7}};
    check_answer(coincident, solve_all(solver, charges, extra), expected, 1e-7);
    check_answer(coincident, solve_all<float>(charges, {}, extra), expected, 1e-4);

    // The solver keeps the pairs, and must see a change that only one rank makes.
    check_answer(coincident, solve_all(solver, charges, extra), expected, 1e-7);
    const auto agrees_with_new_solver = [&] {
      return solve_all(solver, charges, extra).forces ==
             solve_all(charges, {.tolerance = 1e-7}, extra).forces;
    };
    pairs[1].scale = 0.25;
    CHECK(agrees_with_new_solver());
    if (named) {
      std::swap(ids[9], ids[12]);
      CHECK(agrees_with_new_solver());
    }
  }
}

TEST_CASE("groups are placed whole, and change no answer beyond the tolerance", "[mpi]") {
  Charges charges = liquid(Box::periodic({3, 3, 3}), 700, 6);
  std::vector<std::int64_t> groups(charges.size());
  for (int i = 0; i < charges.size(); ++i) {
    groups[i] = i < 300 ? 0 : i < 330 ? -1 : i / 3;  // One is too large to keep together.
    charges.positions[i].x += 3 * (i % 2);
  }
  const SolverOptions options{.tolerance = 1e-4, .layout = {.cells = Int3{5, 5, 5}}};
  const Answer grouped = solve_all(charges, options, {.groups = part(groups)});
  check_answer(charges, grouped, exact(charges, {.accuracy = 1e-8}), 1e-4);

  // Neutral molecules leave no cell with a charge, so far less of the energy is in the far part.
  CoulombSolver solver{world(), charges.box, options};
  const auto far_energy = [&](std::span<const std::int64_t> ids) {
    solver.near({interleaved(part(charges.positions)), part(charges.values), ids},
                {.energy = true});
    return std::abs(solver.far({.energy = true}).energy);
  };
  CHECK(far_energy(part(groups)) < far_energy({}) / 2);
}

TEST_CASE("probes get the potential and the field, and near and far parts add up", "[mpi]") {
  Box wire = skewed_box;
  wire.is_periodic = {false, true, false};
  for (const Box& box : {skewed_box, wire, Box{skewed_box.vectors, {}}}) {
    const Charges charges = gas(box, 600, 8);
    std::vector<Vec3d> points = gas(Box::periodic({5, 5, 5}), 90, 9).positions;
    points.push_back(charges.positions[5]);
    points.push_back(points.front());
    const SolverInput input{.positions = interleaved(part(charges.positions)),
                            .charges = part(charges.values),
                            .probes = interleaved(part(points))};
    std::array<std::vector<Vec3d>, 3> fields;
    std::array<std::vector<double>, 3> potentials;
    const auto output = [&](int k) {
      fields[k].resize(input.probes.size());
      potentials[k].resize(input.probes.size());
      return SolverOutput{.probe_fields = interleaved(fields[k]),
                          .probe_potentials = potentials[k],
                          .virial = true};
    };
    CoulombSolver solver{world(), box, {.tolerance = 1e-6, .vacuum = true}};
    const SolverResult whole = solver.solve(input, output(0));
    const reference::Fields expected = reference::coulomb_at(
        box, charges.positions, charges.values, points, {.accuracy = 1e-10, .vacuum = true});
    CHECK(reference::rms_difference(joined(fields[0]), expected.fields) < 1e-6 * whole.force_scale);
    CHECK(reference::rms_difference(joined(potentials[0]), expected.potentials) <
          1e-5 * reference::rms(expected.potentials));

    const SolverResult near = solver.near(input, output(1));
    const SolverResult far = solver.far(output(2));
    CHECK(near.energy + far.energy == whole.energy);
    CHECK(near.virial[0].y + far.virial[0].y == Approx(whole.virial[0].y));
    for (std::size_t i = 0; i < fields[0].size(); ++i) {
      CHECK(fields[1][i] + fields[2][i] == fields[0][i]);
      CHECK(potentials[1][i] + potentials[2][i] == potentials[0][i]);
    }
  }
}

TEST_CASE("a used solver gives a new solver's answer", "[mpi]") {
  const SolverOptions options{.tolerance = 1e-5};
  CoulombSolver solver{world(), Box::open(), options};
  const Box cube = Box::periodic({3, 3, 3});
  for (const Charges& charges :
       {gas(cube, 900, 1), gas(cube, 900, 2), gas(Box::periodic({3.1, 3.1, 3.1}), 900, 2),
        gas(Box::periodic({3.1, 3.1, 3.2}), 900, 2), gas(cube, 0, 1),
        gas({cube.vectors, {true, true, false}}, 900, 1), gas(skewed_box, 301, 3),
        gas(cube, 900, 1)}) {
    solver.set_box(charges.box);
    const Answer used = solve_all(solver, charges);
    const Answer fresh = solve_all(charges, options);
    CHECK(used.report.layout == fresh.report.layout);
    CHECK(reference::rms_difference(used.forces, fresh.forces) <= 1e-13 * fresh.report.force_scale);
  }
}

TEST_CASE("the solver measures its own error, and its bound holds") {
  const Charges charges = liquid(skewed_box, 400, 3);
  const std::vector<ScaledCharges> pairs{{0, 1, 0}, {3, 5, 0.5}};
  const reference::Result expected = exact(charges, {.scaled_pairs = {{0, 1, 0}, {3, 5, 0.5}}});
  CoulombSolver solver{world(), charges.box, {.force_error = 1e-3}};
  const Answer answer = solve_all(solver, charges, {.pairs = pairs});
  const double error = reference::rms_difference(answer.forces, expected.forces);
  CHECK(solver.measure_error(charges.size()) == Approx(error).epsilon(1e-3));
  CHECK(error < answer.report.error_bound);
  CHECK(answer.report.error_bound <= 1e-3);
}

TEST_CASE("tiny systems and any units give the exact answer", "[mpi]") {
  for (const double length : {2.0, 1e-9, 1e12}) {
    const double charge = length < 1 ? 1.6e-19 : 1;
    const Charges one{
        Box::periodic({length, length, length}), {Vec3d{0.15, -1e-17, 1000} * length}, {charge}};
    const double expected = -2.837297479481 * charge * charge / (2 * length);
    CHECK(solve_all(one, {.tolerance = 1e-10}).energy / expected == Approx(1).epsilon(1e-10));
    CHECK(solve_all<float>(one, {}).energy / expected == Approx(1).epsilon(1e-4));
  }
  const Answer two = solve_all({Box::open(), {{0, 0, 0}, {0, 0, 2}}, {1, -3}}, {});
  CHECK(two.energy == Approx(-1.5).epsilon(1e-12));
  CHECK(two.forces[0].z == Approx(0.75).epsilon(1e-12));
  CHECK(solve_all({Box::open(), {{1, 2, 3}}, {1}}, {}).forces[0] == Vec3d{});
  Charges nothing = gas(skewed_box, 500, 1);
  std::fill(nothing.values.begin(), nothing.values.end(), 0);
  CHECK(reference::rms(solve_all(nothing, {.force_error = 1e-3}).potentials) == 0);
}

TEST_CASE("bad input throws on every rank, and the solver works afterwards", "[mpi]") {
  const Charges good = gas(Box::periodic({2, 2, 2}), 200, 1);
  CoulombSolver solver{world(), good.box, {.tolerance = 1e-4}};
  const Answer before = solve_all(solver, good);
  const auto refused = [&](const Charges& bad, const char* words, const SolverInput& extra = {}) {
    CHECK_THROWS_WITH((solver.set_box(bad.box), solve_all(solver, bad, extra)), Contains(words));
    solver.set_box(good.box);
    CHECK(solve_all(solver, good).forces == before.forces);
  };
  Charges bad = good;
  bad.positions[199] = bad.positions[3];
  refused(bad, "at one point");
  bad.positions[199].y += 2;
  refused(bad, "at one point");
  bad.positions[199].x = std::nan("");
  refused(bad, "not finite");
  refused({good.box, std::vector<Vec3d>(5000), std::vector<double>(5000, 1)}, "at one point");
  refused({Box::triclinic({{{{1, 0, 0}, {0, 1, 0}, {1, 1, 0}}}}), good.positions, good.values},
          "flat");
  refused(gas({good.box.vectors, {true, true, false}}, 3, 1), "charged slab diverges");
  refused(gas({good.box.vectors, {false, true, false}}, 3, 1), "charged wire diverges");
  const std::vector<ScaledCharges> unknown{{0, 200, 0}};
  refused(good, "no particle has", {.pairs = unknown});
  const std::vector<ScaledCharges> twice{{0, 1, 0}, {1, 0, 0.5}};
  refused(good, "two scales", {.pairs = twice});
  std::vector<std::int64_t> ids(200);
  std::iota(ids.begin(), ids.end(), 0);
  ids.back() = 5;
  refused(good, "two particles have the id 5",
          {.ids = part(ids), .pairs = std::span{twice}.first(1)});

  std::vector<double> wrong(world().rank() == 0 ? 1 : 0);
  CHECK_THROWS_WITH(solver.solve({}, {.potentials = wrong}), Contains("length"));
  CHECK_THROWS_WITH(solver.far({}), Contains("must follow"));
  CHECK_THROWS_WITH(solve_all<double>(good, {.tolerance = 1e-13}), Contains("out of reach"));
  CHECK_THROWS_WITH(solve_all<float>(good, {.tolerance = 1e-6}), Contains("out of reach"));
  CHECK_THROWS_WITH(solve_all<float>(good, {.force_error = 1e-9}), Contains("out of reach"));
  if (world().size() > 1) {
    CHECK_THROWS_WITH(solve_all(good, {.tolerance = 1e-4 * (1 + world().rank())}),
                      Contains("same on all ranks"));
  }
}

}  // namespace
}  // namespace cellfmm::test
