#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/constraints.hpp"
#include "cellfmm/md/group_sweep.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// Energy minimisation under the constraints by FIRE, of Bitzek and others (2006): dynamics that is
/// steered downhill, and stopped whenever it climbs. It needs no energies, whose digits a clash or
/// a sort would spoil, and it limits each group's force and speed, so that clashes come apart
/// gently. Atoms that coincide have no force at all: see `separate_overlaps`.
///
/// The positions must meet the constraints. The velocities are its own from the first step on.
class Minimiser {
 public:
  explicit Minimiser(const Topology& topology)
      : constraints_(topology), longest_(topology.constraint_count > 0 ? 0.004 : 0.001) {}

  /// Moves the atoms by at most 0.01 nm, given their forces. Returns the RMS of those forces, as
  /// limited and without what the constraints bear, in kJ/mol/nm. Collective: one global sum.
  double step(const Topology& topology, Atoms& atoms, const Communicator& comm) {
    if (std::exchange(is_first_, false)) {
      std::ranges::fill(atoms.velocity, Vec3d{});
    }
    limit(topology, atoms, atoms.force, most_force);
    find_accelerations(atoms);
    const Sums all = comm.sum_members(detail::sum_over_atoms<Sums>(atoms, [&](int i) {
      const double m = atoms.mass(i);
      const Vec3d &v = atoms.velocity[i], &a = acceleration_[i];
      return Sums{m * dot(a, v), m * norm2(v), m * norm2(a), m * m * norm2(a)};
    }));
    const bool climbs = all.power < 0;
    adapt(climbs);
    const double keep = climbs ? 0 : 1 - steering_;
    const double turn = climbs || all.slope2 == 0 ? 0 : std::sqrt(all.speed2 / all.slope2);
    detail::for_each_atom(atoms, [&](int i) {
      atoms.velocity[i] = atoms.velocity[i] * keep + acceleration_[i] * (steering_ * turn + dt_);
    });
    limit(topology, atoms, atoms.velocity, most_move / dt_);
    constraints_.drift(atoms, dt_);
    constraints_.project_velocities(atoms);
    return std::sqrt(all.force2 / std::max(1.0, static_cast<double>(topology.atom_count)));
  }

 private:
  static constexpr double most_force = 5000;
  static constexpr double most_move = 0.01;
  static constexpr double first_steering = 0.2;

  struct Sums {
    double power = 0;
    double speed2 = 0;
    double slope2 = 0;
    double force2 = 0;

    Sums& operator+=(const Sums& b) {
      return *this = {power + b.power, speed2 + b.speed2, slope2 + b.slope2, force2 + b.force2};
    }
  };

  /// Scales all of a group's vectors alike, which keeps their direction and the constraints.
  static void limit(const Topology& topology, const Atoms& atoms, std::vector<Vec3d>& vectors,
                    double most) {
    parallel([&](Worker worker) {
      for_each_group(topology, atoms, worker, [&](Range group) {
        double largest2 = 0;
        for (int i = group.begin; i < group.end; ++i) {
          largest2 = std::max(largest2, norm2(vectors[i]));
        }
        for (int i = group.begin; largest2 > most * most && i < group.end; ++i) {
          vectors[i] *= most / std::sqrt(largest2);
        }
      });
    });
  }

  void find_accelerations(Atoms& atoms) {
    acceleration_.assign(atoms.size(), {});
    std::swap(atoms.velocity, acceleration_);
    kick(atoms, 1);
    constraints_.project_velocities(atoms);
    std::swap(atoms.velocity, acceleration_);
  }

  void adapt(bool climbs) {
    descents_ = climbs ? 0 : descents_ + 1;
    if (climbs) {
      dt_ = std::max(dt_ / 2, longest_ / 100);
      steering_ = first_steering;
    } else if (descents_ > 5) {
      dt_ = std::min(dt_ * 1.1, longest_);
      steering_ *= 0.99;
    }
  }

  Constraints constraints_;
  double longest_;  ///< Of a time step: about what the fastest vibration allows.
  double dt_ = longest_ / 4;
  double steering_ = first_steering;
  int descents_ = 0;
  bool is_first_ = true;
  std::vector<Vec3d> acceleration_;
};

}  // namespace cellfmm::inline CELLFMM_ISA
