#include <cmath>
#include <string>

#include "dynamics/rig.hpp"

namespace cellfmm::test {

TEST_CASE("Forces, energies and virials are those of a plain evaluation") {
  const auto [name, system, cutoff] = GENERATE(table<std::string, System, double>({
      {"cube", solution(), 0.9},
      {"box shorter than the cutoff's sphere", tiny_solution(), 1.6},
      {"triclinic", in_triclinic_box(tiny_solution()), 0.7},
      {"droplet", without_box(solution()), 0},
      {"droplet with a cutoff", without_box(solution()), 0.8},
      {"long chain in vacuum", chain_in_vacuum({.backbone = 60}), 0},
  }));
  CAPTURE(name);
  const Evaluation expected = evaluate_plainly(system, cutoff);
  check_close(evaluate<double>(alone(), system, {.step = {.force_error = 1e-5, .cutoff = cutoff}}),
              expected, 1e-5, 1e-4, 1e-2);
  check_close(evaluate<float>(alone(), system, {.step = {.cutoff = cutoff}}), expected, 0.4, 1, 10);
}

TEST_CASE("Each depth and separation meets the requested error") {
  static const System system = solvated_chain({.edge = 2.8});
  static const Evaluation expected = evaluate_plainly(system, 0.9);
  const int depth = GENERATE(0, 1, 2);
  const int separation = GENERATE(1, 2);
  CAPTURE(depth, separation);
  Setup setup{.step = {.cutoff = 0.9, .layout = {.depth = depth, .separation = separation}}};
  const auto error_of = [&](auto rig) {
    CHECK(rig.fmm.layout().depth == depth);
    CHECK(rig.domain.near_list().size() >= (separation == 1 ? 27 : 125));
    return reference::rms_difference(rig.evaluate().forces, expected.forces);
  };
  CHECK(error_of(Rig<float>(alone(), system, setup)) <= 0.4);
  setup.step.force_error = 5e-3;
  CHECK(error_of(Rig<double>(alone(), system, setup)) <= 5e-3);
}

TEST_CASE("Moving molecules by box vectors changes nothing") {
  const System system = in_triclinic_box(tiny_solution());
  System moved = system;
  for (std::int64_t i = 0; i < system.size(); ++i) {
    const std::int64_t molecule = (system.size() - 1 - i) / 3;  // The waters come last.
    const auto water = static_cast<double>(molecule);
    moved.positions[i] +=
        (water < 20 ? Vec3d{water, -3, 1000} : Vec3d{0, 1, 0}) * system.box.vectors;
  }
  const Setup setup = fixed({4, 2, 2}, 1, 6, 0.7);
  // Positions 1000 boxes away have lost three digits.
  check_close(evaluate<double>(alone(), moved, setup), evaluate<double>(alone(), system, setup),
              1e-6, 1e-6, 1e-6);
}

TEST_CASE("Moving all atoms against the cells changes only the error") {
  System moved = tiny_solution();
  for (Vec3d& position : moved.positions) {
    position += {0.31, -0.17, 0.23};
  }
  const Setup setup{.step = {.force_error = 1e-3}};
  check_close(evaluate<double>(alone(), moved, setup),
              evaluate<double>(alone(), tiny_solution(), setup), 2e-3, 1e-2, 0.1);
}

TEST_CASE("A 2 x 2 x 2 replica has the same forces and 8 times the energy") {
  System system = tiny_solution();
  system.charges[3] += 1;  // So that there is a background.
  const Evaluation one = evaluate<double>(alone(), system, fixed({2, 2, 2}, 0, 8, 1));
  Setup setup = fixed({4, 4, 4}, 0, 8, 1);
  setup.assembly.replicate = {2, 2, 2};
  Evaluation expected;
  for (int copy = 0; copy < 8; ++copy) {
    expected.forces.insert(expected.forces.end(), one.forces.begin(), one.forces.end());
    for (int part = 0; part < parts; ++part) {
      expected.tallies[part] += one.tallies[part];
    }
  }
  check_close(evaluate<double>(alone(), system, setup), expected, 1e-8, 1e-7, 1e-7);
}

TEST_CASE("Forces are the slope of the energy, even at a low order") {
  const int depth = GENERATE(0, 1);
  Rig<double> rig(alone(), tiny_solution(), fixed({4, 2, 2}, depth, 4, 0.7));
  const std::vector<Vec3d> forces = rig.evaluate().forces;
  Atoms& atoms = rig.domain.atoms();
  const std::vector<Vec3d> start = atoms.position;
  const auto direction = [](std::int64_t id) { return Random({.id = id}).direction(); };
  const auto energy = [&](double h) {
    for (int i = 0; i < atoms.size(); ++i) {
      atoms.position[i] = start[i] + h * direction(atoms.id[i]);
    }
    return rig.evaluate().total().energy;
  };
  double work = 0;
  for (int id = 0; id < atoms.size(); ++id) {
    work += dot(forces[id], direction(id));
  }
  CHECK(slope_of(energy, 1e-6) == Approx(-work).margin(1e-4).epsilon(0));
}

TEST_CASE("The virial is the slope of the energy under strain") {
  System system = tiny_solution();
  system.charges[3] += 1;
  Setup setup = fixed({2, 2, 2}, GENERATE(0, 1), 12, 0.7);
  setup.step.layout.separation = 2;
  const Mat3 virial = evaluate<double>(alone(), system, setup).total().virial;
  // The plain evaluation is the cheaper to repeat, and has no truncation error.
  for (const auto& [a, b] : {std::pair{0, 0}, {1, 1}, {2, 2}, {0, 1}, {1, 2}, {2, 0}}) {
    CAPTURE(a, b);
    const auto energy = [&, strain = outer(Mat3::identity()[a], Mat3::identity()[b])](double h) {
      return evaluate_plainly(strained(system, Mat3::identity() + strain * h), 0.7).total().energy;
    };
    CHECK(virial[a][b] == Approx((energy(-1e-6) - energy(1e-6)) / 2e-6).margin(0.1).epsilon(0));
  }
}

}  // namespace cellfmm::test
