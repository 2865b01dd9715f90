#include "cellfmm/md/constraints.hpp"

#include "helpers.hpp"

namespace cellfmm::test {
namespace {

/// The solution, with one water of each irregular sort and a methane, all in thermal motion.
System constraint_zoo() {
  System system = small_solution();
  const std::int64_t last = system.size() - 1;
  system.bonds_to_hydrogen.pop_back();  // No H-H bond.
  system.masses[last - 3] = 2.014;
  const int carbon = chain_parts::add_atom(system, chain_parts::carbon, 0, {});
  for (const Vec3d& arm : {Vec3d{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}}) {
    const int hydrogen = chain_parts::add_atom(system, chain_parts::hydrogen, 0, 0.06 * arm);
    system.bonds_to_hydrogen.push_back({{carbon, hydrogen}, chain_parts::carbon_hydrogen});
  }
  Random random({.seed = 2});
  for (std::int64_t i = 0; i < system.size(); ++i) {
    system.positions[i] += 0.003 * random.normal_vector();
    system.velocities.push_back(random.normal_vector() * std::sqrt(2.5 / system.masses[i]));
  }
  return system;
}

struct Constrained {
  System system = constraint_zoo();
  Model model = assemble(system);
  Atoms& atoms = model.atoms;
  Constraints constraints{model.topology};

  Constrained() { constraints.enforce(atoms); }

  void coast(double dt) {
    constraints.drift(atoms, dt);
    constraints.project_velocities(atoms);
  }

  [[nodiscard]] std::vector<Vec3d> by_id(const std::vector<Vec3d>& values) const {
    std::vector<Vec3d> sorted(values.size());
    for (int i = 0; i < atoms.size(); ++i) {
      sorted[atoms.id[i]] = values[i];
    }
    return sorted;
  }

  void check_met() const {
    const std::vector<Vec3d> x = by_id(atoms.position), v = by_id(atoms.velocity);
    double strain = 0, stretching = 0;
    for (const auto& [ends, type] : system.bonds_to_hydrogen) {
      const Vec3d bond = x[ends[1]] - x[ends[0]];
      strain = worse(strain, std::abs(norm(bond) / system.force_field.bonds[type].rest - 1));
      stretching = worse(stretching, std::abs(dot(bond, v[ends[1]] - v[ends[0]])));
    }
    CHECK(strain < 2e-11);
    CHECK(stretching < 1e-12);
  }
};

}  // namespace

TEST_CASE("Kick and drift integrate a constant force exactly") {
  Atoms atoms = assemble(constraint_zoo()).atoms;
  const Vec3d force{30, -20, 10};
  std::ranges::fill(atoms.force, force);
  const Atoms start = atoms;
  kick(atoms, 0.05);
  drift(atoms, 0.1);
  kick(atoms, 0.05);
  double error = 0, work = 0;
  for (int i = 0; i < atoms.size(); ++i) {
    const Vec3d path = 0.1 * start.velocity[i] + 0.005 * start.inverse_mass[i] * force;
    error = worse(error, norm(atoms.position[i] - start.position[i] - path));
    work += dot(force, path);
  }
  CHECK(error < 1e-14);
  CHECK(kinetic_energy(atoms) - kinetic_energy(start) == Approx(work).epsilon(1e-12));
}

TEST_CASE_METHOD(Constrained, "Constraints hold, and keep momentum and angular momentum") {
  check_met();
  const auto spin = [&] {
    Vec3d sum{};
    for (int i = 0; i < atoms.size(); ++i) {
      sum += cross(atoms.position[i], atoms.velocity[i]) / atoms.inverse_mass[i];
    }
    return sum;
  };
  const Vec3d momentum = momentum_of(atoms), spin_before = spin();
  const double kinetic = kinetic_energy(atoms);
  for (int step = 0; step < 100; ++step) {
    coast(0.002);
  }
  check_met();
  CHECK(norm(momentum_of(atoms) - momentum) < 1e-10);
  CHECK(norm(spin() - spin_before) < 1e-9);
  CHECK(kinetic_energy(atoms) == Approx(kinetic).epsilon(1e-4));
}

TEST_CASE_METHOD(Constrained, "Constrained steps can be retraced") {
  const Atoms start = atoms;
  for (const double dt : {0.004, -0.004}) {
    CHECK(largest_difference(atoms.position, start.position) >= (dt < 0 ? 0.1 : 0));
    for (int step = 0; step < 20; ++step) {
      coast(dt);
    }
  }
  CHECK(largest_difference(atoms.position, start.position) < 1e-9);
  CHECK(largest_difference(atoms.velocity, start.velocity) < 1e-7);
}

TEST_CASE_METHOD(Constrained, "SETTLE agrees with Newton's method") {
  Model general = model;
  for (ConstrainedGroup& group : general.topology.constrained_groups) {
    group.masses.back() *= 1 + 1e-15;
    REQUIRE_FALSE(detail::Settle::fits(group));
  }
  Constraints newton(general.topology);
  newton.drift(general.atoms, 0.004);
  newton.project_velocities(general.atoms);
  coast(0.004);
  CHECK(largest_difference(atoms.position, general.atoms.position) < 1e-11);
  CHECK(largest_difference(atoms.velocity, general.atoms.velocity) < 1e-8);
}

TEST_CASE_METHOD(Constrained, "The constraints' virial cancels the kinetic energy within groups") {
  double internal = 2 * kinetic_energy(atoms);
  for (int i = 0; i < atoms.size();) {
    Vec3d momentum{};
    double mass = 0;
    for (const int end = i + model.topology.kinds[atoms.kind[i]].group_size; i < end; ++i) {
      mass += 1 / atoms.inverse_mass[i];
      momentum += atoms.velocity[i] / atoms.inverse_mass[i];
    }
    internal -= norm2(momentum) / mass;
  }
  // The tensor, from what each half does to the velocities.
  constexpr double dt = 1e-4;
  const auto virial_since = [&](const Atoms& before) {
    Mat3 virial{};
    for (int i = 0; i < atoms.size(); ++i) {
      const Vec3d change = atoms.velocity[i] - before.velocity[i];
      virial += outer(before.position[i], change * (2 / dt / atoms.inverse_mass[i]));
    }
    return virial;
  };
  for (const bool first_half : {true, false}) {
    const Atoms before = atoms;
    Tally tally;
    if (first_half) {
      constraints.drift(atoms, dt, &tally);
    } else {
      constraints.project_velocities(atoms, dt, &tally);
    }
    CHECK(largest_difference(tally.virial.rows, virial_since(before).rows) < 1e-6);
    CHECK(trace(tally.virial) == Approx(-internal).epsilon(0.02));  // Not all groups are rigid.
  }
}

TEST_CASE_METHOD(Constrained, "Constraints depend on neither the threads nor the order of groups") {
  Constrained other;
  const int leading = model.topology.kinds[atoms.kind[0]].group_size;
  other.atoms.for_each_array(
      [&](auto& array) { std::rotate(array.begin(), array.begin() + leading, array.end()); });
  ++other.atoms.generation;
  coast(0.002);
  const WithThreads threads(3);
  other.coast(0.002);
  CHECK(by_id(atoms.position) == other.by_id(other.atoms.position));
  CHECK(by_id(atoms.velocity) == other.by_id(other.atoms.velocity));
}

TEST_CASE_METHOD(Constrained, "A group that cannot be constrained gets NaN, and harms no other") {
  const int leader = GENERATE(0, 99);
  int first = leader;
  while (model.topology.kinds[atoms.kind[first]].group_size == 0) {
    --first;
  }
  const Vec3d side = cross(atoms.position[first + 1] - atoms.position[first],
                           atoms.position[first + 2] - atoms.position[first]);
  atoms.velocity[first + 1] = side * (500 / norm(side));
  constraints.drift(atoms, 0.002);
  const Range group{first, first + model.topology.kinds[atoms.kind[first]].group_size};
  CHECK_FALSE(is_finite(atoms.position[first]));
  for (int i = 0; i < atoms.size(); ++i) {
    REQUIRE((group.contains(i) || is_finite(atoms.position[i])));
  }
}

TEST_CASE("With no constraints their drift is the plain one") {
  Model model = assemble(constraint_zoo(), {.constrain_hydrogens = false});
  Atoms plain = model.atoms;
  Constraints constraints(model.topology);
  constraints.enforce(model.atoms);
  constraints.drift(model.atoms, 0.002);
  drift(plain, 0.002);
  CHECK(model.atoms.position == plain.position);
  CHECK(model.atoms.velocity == plain.velocity);
}

}  // namespace cellfmm::test
