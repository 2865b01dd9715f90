#pragma once

#include <cmath>
#include <cstdint>

#include "cellfmm/md/thermostat.hpp"

namespace cellfmm {

struct LangevinOptions {
  double temperature = 300;  ///< K
  double friction = 1;       ///< 1/ps
  std::uint64_t seed = 1;
};

inline namespace CELLFMM_ISA {

/// The Langevin thermostat: friction and noise on each atom for `elapsed` ps, solved exactly, and
/// then the constraints. It keeps the canonical distribution at any interval, and gives Langevin's
/// dynamics if the interval is short beside 1 / friction. It does not keep the momentum.
///
/// `step` keys the random numbers. Returns this rank's gain in kinetic energy, and sends nothing.
inline double apply_langevin(Atoms& atoms, Constraints& constraints, const LangevinOptions& options,
                             std::int64_t step, double elapsed) {
  detail::require_temperature(options.temperature);
  require(options.friction > 0, "the friction must be positive");
  const double before = kinetic_energy(atoms);
  const double memory = std::exp(-options.friction * elapsed);
  const double variance = (1 - memory * memory) * units::boltzmann * options.temperature;
  detail::for_each_atom(atoms, [&](int i) {
    Random random({options.seed, step, atoms.id[i], RandomStream::langevin});
    atoms.velocity[i] = atoms.velocity[i] * memory +
                        random.normal_vector() * std::sqrt(variance * atoms.inverse_mass[i]);
  });
  constraints.project_velocities(atoms);
  return kinetic_energy(atoms) - before;
}

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
