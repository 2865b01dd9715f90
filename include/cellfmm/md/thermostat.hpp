#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/random.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/constraints.hpp"
#include "cellfmm/md/integrator.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {

/// Three for each atom with a mass, less the constraints, and less three if the centre of mass is
/// held still.
inline std::int64_t degrees_of_freedom(const Topology& topology, bool centre_at_rest = true) {
  return std::max<std::int64_t>(0, 3 * (topology.atom_count - topology.site_count) -
                                       topology.constraint_count - (centre_at_rest ? 3 : 0));
}

/// The temperature in K at a kinetic energy in kJ/mol; 0 if nothing can move.
inline double temperature_of(double kinetic, std::int64_t degrees) {
  return degrees > 0 ? 2 * kinetic / (units::boltzmann * static_cast<double>(degrees)) : 0;
}

/// Sums over atoms. It holds nothing but doubles, so `Communicator::sum_members` adds it up.
struct Movement {
  double mass = 0;
  Vec3d momentum{};
  double kinetic = 0;

  Movement& operator+=(const Movement& other) {
    mass += other.mass;
    momentum += other.momentum;
    kinetic += other.kinetic;
    return *this;
  }
};

/// This rank's share.
inline Movement movement_of(const Atoms& atoms) {
  return detail::sum_over_atoms<Movement>(atoms, [&](int i) {
    const double mass = atoms.mass(i);
    const Vec3d momentum = mass * atoms.velocity[i];
    return Movement{mass, momentum, dot(momentum, atoms.velocity[i]) / 2};
  });
}

namespace detail {

/// Stops the centre of mass if asked, then scales the velocities by `factor(the kinetic energy that
/// is left)`. Returns the change in the kinetic energy of all ranks, whose movement is `all`.
template <class Factor>
double rescale(Atoms& atoms, const Movement& all, bool stop_centre, const Factor& factor) {
  const Vec3d centre = stop_centre && all.mass > 0 ? all.momentum / all.mass : Vec3d{};
  const double left = all.kinetic - dot(centre, all.momentum) / 2;
  // Rounding error is not to be scaled up into motion.
  const double scale = left > 1e-12 * all.kinetic ? factor(left) : 1;
  for_each_atom(atoms, [=, v = atoms.velocity.data(), w = atoms.inverse_mass.data()](int i) {
    v[i] = (v[i] - centre) * (w[i] > 0 ? scale : 0);
  });
  return scale * scale * left - all.kinetic;
}

inline void require_temperature(double temperature) {
  require(temperature >= 0 && std::isfinite(temperature), "the temperature is ", temperature,
          " K; it must be finite and not negative");
}

}  // namespace detail

/// Takes the velocity of the centre of mass off all atoms, as a run without a thermostat should now
/// and then: the multipole forces do not sum to zero exactly. Returns the change in the kinetic
/// energy of all ranks. `all` is the sum of `movement_of` over the ranks; nothing is sent.
inline double stop_centre_of_mass(Atoms& atoms, const Movement& all) {
  return detail::rescale(atoms, all, true, [](double /*kinetic*/) { return 1.0; });
}

/// The same, with a global sum of its own. Collective.
inline double stop_centre_of_mass(Atoms& atoms, const Communicator& comm) {
  return stop_centre_of_mass(atoms, comm.sum_members(movement_of(atoms)));
}

struct ThermostatOptions {
  double temperature = 300;    ///< K
  double coupling_time = 0.1;  ///< ps. With infinity, only `stop_centre` acts.
  std::uint64_t seed = 1;
  bool stop_centre = true;  ///< Also does `stop_centre_of_mass`, in the same global sum.
};

/// Stochastic velocity rescaling, of Bussi, Donadio and Parrinello (2007), which samples the
/// canonical ensemble. Its equation is solved exactly, so it may be applied at any interval.
class Thermostat {
 public:
  /// `heat` is for a run that resumes: it is all the state there is.
  Thermostat(const Topology& topology, const ThermostatOptions& options, double heat = 0)
      : options_(options),
        degrees_(cellfmm::degrees_of_freedom(topology, options.stop_centre)),
        heat_(heat) {
    detail::require_temperature(options.temperature);
    require(options.coupling_time > 0, "the thermostat's coupling time must be positive");
  }

  /// Couples the atoms to the bath for `elapsed` ps. `step` keys the random numbers, so it must
  /// differ from call to call. Atoms that are all at rest stay so. Collective: one global sum.
  void apply(Atoms& atoms, const Communicator& comm, std::int64_t step, double elapsed) {
    apply(atoms, comm.sum_members(movement_of(atoms)), step, elapsed);
  }

  /// The same, given the sum of `movement_of` over the ranks. It sends nothing.
  void apply(Atoms& atoms, const Movement& all, std::int64_t step, double elapsed) {
    heat_ += detail::rescale(atoms, all, options_.stop_centre, [&](double kinetic) {
      Random random({.seed = options_.seed, .step = step, .stream = RandomStream::thermostat});
      const double memory = std::exp(-elapsed / options_.coupling_time);
      const double bath = (1 - memory) * units::boltzmann * options_.temperature / (2 * kinetic);
      // The noise along the present velocities, and in all the directions across them.
      const double along = std::sqrt(memory) + std::sqrt(bath) * random.normal();
      const double across = bath * random.chi_squared(static_cast<double>(degrees_ - 1));
      return std::copysign(std::sqrt(along * along + across), along);
    });
  }

  /// The energy added so far on all ranks, in kJ/mol. The total energy less this is conserved.
  [[nodiscard]] double heat() const { return heat_; }
  [[nodiscard]] std::int64_t degrees_of_freedom() const { return degrees_; }

 private:
  ThermostatOptions options_;
  std::int64_t degrees_;
  double heat_;
};

inline namespace CELLFMM_ISA {

/// Overwrites the velocities with a draw from the Maxwell-Boltzmann distribution that keeps the
/// constraints, has no momentum and is at exactly `temperature`. To rounding it does not depend on
/// how the atoms are spread over ranks. The positions must meet the constraints. Collective.
inline void draw_velocities(Atoms& atoms, const Topology& topology, const Communicator& comm,
                            double temperature, std::uint64_t seed) {
  detail::require_temperature(temperature);
  detail::for_each_atom(atoms, [&](int i) {
    Random random({.seed = seed, .id = atoms.id[i], .stream = RandomStream::velocities});
    atoms.velocity[i] =
        random.normal_vector() * std::sqrt(units::boltzmann * temperature * atoms.inverse_mass[i]);
  });
  Constraints(topology).project_velocities(atoms);
  detail::rescale(atoms, comm.sum_members(movement_of(atoms)), true, [&](double kinetic) {
    return std::sqrt(temperature / temperature_of(kinetic, degrees_of_freedom(topology)));
  });
}

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
