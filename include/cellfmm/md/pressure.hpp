#pragma once

#include "cellfmm/core/units.hpp"
#include "cellfmm/md/constraints.hpp"
#include "cellfmm/md/group_sweep.hpp"

namespace cellfmm {

/// This rank's sum of m v (x) v, which adds to the virial in the pressure.
inline Mat3 momentum_flux(const Atoms& atoms) {
  return detail::sum_over_atoms<Mat3>(
      atoms, [&](int i) { return outer(atoms.velocity[i] * atoms.mass(i), atoms.velocity[i]); });
}

/// In bar, from the sums over all ranks. The virial is that of all terms and of the constraints.
inline Mat3 pressure_tensor(const Mat3& flux, const Mat3& virial, double volume) {
  return (flux + virial) * (1 / (volume * units::bar));
}

inline namespace CELLFMM_ISA {

/// This rank's virial of the constraint forces that go with the atoms' velocities and forces. It is
/// for a state that no step has led to: in a step, `Constraints` tallies it at no cost.
inline Mat3 constraint_virial(const Topology& topology, const Atoms& atoms) {
  constexpr double dt = 1e-4;
  constexpr int piece_size = 4096;
  Constraints constraints{topology};
  Tally tally;
  Atoms piece;
  for_each_group(topology, atoms, {}, [&](Range group) {
    for (int i = group.begin; i < group.end; ++i) {
      piece.id.push_back(atoms.id[i]);
      piece.kind.push_back(atoms.kind[i]);
      piece.inverse_mass.push_back(atoms.inverse_mass[i]);
      piece.position.push_back(atoms.position[i]);
      piece.velocity.push_back(atoms.velocity[i]);
      piece.force.push_back(atoms.force[i]);
    }
    if (piece.size() >= piece_size || group.end == atoms.size()) {
      constraints.enforce(piece);
      kick(piece, dt / 2);
      constraints.drift(piece, dt, &tally);
      piece.for_each_array([](auto& array) { array.clear(); });
      ++piece.generation;
    }
  });
  return tally.virial;
}

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
