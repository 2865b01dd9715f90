#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "cellfmm/reference/rms.hpp"
#include "cellfmm/solver/coulomb_solver.hpp"
#include "support/catch.hpp"

namespace cellfmm::test {

/// The same on all ranks.
struct Charges {
  Box box;
  std::vector<Vec3d> positions{};
  std::vector<double> values{};

  void add(const Vec3d& position, double value) {
    positions.push_back(position);
    values.push_back(value);
  }
  [[nodiscard]] int size() const { return static_cast<int>(values.size()); }
};

inline const Communicator& world() {
  static const Communicator comm{MPI_COMM_WORLD};
  return comm;
}

/// This rank's part of an array. Of three ranks or more, the last has none.
template <class T>
std::span<const T> part(const std::vector<T>& all) {
  const int givers = world().size() > 2 ? world().size() - 1 : world().size();
  const Range mine =
      world().rank() < givers ? Worker{world().rank(), givers}.share(std::ssize(all)) : Range{};
  return std::span{all}.subspan(mine.begin, mine.size());
}

template <class T>
std::vector<T> joined(const std::vector<T>& mine) {
  std::vector<T> all = world().gather(std::span<const T>{mine});
  world().broadcast(all);
  return all;
}

struct Answer : reference::Result {
  SolverResult report;
};

/// Everything about the charges, on all ranks. `extra` supplies the optional parts of the input.
template <class Real>
Answer solve_all(CoulombSolver<Real>& solver, const Charges& charges, SolverInput extra = {}) {
  extra.positions = interleaved(part(charges.positions));
  extra.charges = part(charges.values);
  std::vector<Vec3d> forces(extra.charges.size());
  std::vector<double> potentials(forces.size());
  const SolverResult report = solver.solve(
      extra, {.forces = interleaved(forces), .potentials = potentials, .virial = true});
  return {{joined(potentials), joined(forces), report.energy, report.virial}, report};
}

template <class Real = double>
Answer solve_all(const Charges& charges, const SolverOptions& options,
                 const SolverInput& extra = {}) {
  CoulombSolver<Real> solver{world(), charges.box, options};
  return solve_all(solver, charges, extra);
}

/// Computed by one rank, since ranks share the cores.
inline reference::Result exact(const Charges& charges, const reference::Options& options = {}) {
  reference::Result result;
  world().together([&] {
    if (world().rank() == 0) {
      result = reference::coulomb(charges.box, charges.positions, charges.values, options);
    }
  });
  world().broadcast(result.forces);
  world().broadcast(result.potentials);
  result.energy = world().sum(result.energy);
  result.virial = world().sum_members(result.virial);
  return result;
}

/// What a tolerance is relative to, by its definition.
inline double force_scale(const Charges& charges, std::span<const Vec3d> forces) {
  const Box box = charges.box.reduced();
  double shortest = std::numeric_limits<double>::infinity();
  for (int axis = 0; axis < 3; ++axis) {
    shortest = box.is_periodic[axis] ? std::min(shortest, norm(box.vectors[axis])) : shortest;
  }
  const MinimumImage image{box};
  std::vector<double> nearest;
  for (int i = 0; i < charges.size(); i += 1 + charges.size() / 200) {
    nearest.push_back(shortest);
    for (int j = 0; j < charges.size(); ++j) {
      const double r = norm(image(charges.positions[j] - charges.positions[i]));
      nearest.back() = j == i ? nearest.back() : std::min(nearest.back(), r);
    }
  }
  if (nearest.empty()) {
    return 0;
  }
  std::sort(nearest.begin(), nearest.end());
  const double ratio = reference::rms(charges.values) / nearest[nearest.size() / 2];
  return std::max(reference::rms(forces), 0.1 * ratio * ratio);
}

/// Checks all that a tolerance promises. Returns the force error over what was allowed.
inline double check_answer(const Charges& charges, const reference::Result& answer,
                           const reference::Result& expected, double tolerance) {
  const double allowed = tolerance * force_scale(charges, expected.forces);
  const double error = reference::rms_difference(answer.forces, expected.forces);
  CHECK(error <= allowed);
  CHECK(reference::rms_difference(answer.potentials, expected.potentials) <=
        10 * tolerance * reference::rms(expected.potentials));
  double energy_scale = 0;
  for (int i = 0; i < charges.size(); ++i) {
    energy_scale += std::abs(charges.values[i] * expected.potentials[i]) / 2;
  }
  CHECK(std::abs(answer.energy - expected.energy) <= 10 * tolerance * energy_scale);
  for (const Vec3d& row : (answer.virial - expected.virial).rows) {
    CHECK(std::max({std::abs(row.x), std::abs(row.y), std::abs(row.z)}) <=
          10 * tolerance * energy_scale);
  }
  return allowed > 0 ? error / allowed : 0;
}

inline Vec3d uniform_vector(Random& random) {
  return {random.uniform(), random.uniform(), random.uniform()};
}

/// Neutral, if the count is even.
inline Charges gas(const Box& box, int count, std::uint64_t seed) {
  Random random({.seed = seed});
  Charges charges{box};
  for (int i = 0; i < count; ++i) {
    charges.add(uniform_vector(random) * box.vectors, i % 2 == 0 ? 1 : -1);
  }
  return charges;
}

/// Water-like molecules, turned at random, about the sites of a lattice that fills the box.
inline Charges liquid(const Box& box, int molecules, std::uint64_t seed) {
  Random random({.seed = seed});
  const double spacing = std::cbrt(box.volume() / molecules);
  Int3 sites{};
  for (int axis = 0; axis < 3; ++axis) {
    sites[axis] = std::max(1, static_cast<int>(std::lround(norm(box.vectors[axis]) / spacing)));
  }
  Charges charges{box};
  const Vec3d origin = uniform_vector(random);
  CellBox{{0, 0, 0}, sites}.for_each([&](const Int3& site) {
    const Vec3d f = vec_cast<double>(site) + origin + 0.3 * uniform_vector(random);
    const Vec3d oxygen = Vec3d{f.x / sites.x, f.y / sites.y, f.z / sites.z} * box.vectors;
    const Vec3d arm = random.direction();
    const Vec3d other = cross(arm, random.direction());
    charges.add(oxygen, -0.8);
    charges.add(oxygen + 0.3 * spacing * arm, 0.4);
    charges.add(oxygen + 0.3 * spacing / norm(other) * other, 0.4);
  });
  return charges;
}

inline const Box skewed_box =
    Box::triclinic({{{{3, 0.2, -0.1}, {0.9, 2.6, 0.3}, {-0.7, 0.8, 3.2}}}});

}  // namespace cellfmm::test
