#pragma once

#include <array>

#include "cellfmm/core/threads.hpp"
#include "cellfmm/core/vec.hpp"
#include "cellfmm/md/atoms.hpp"

// The parts of velocity Verlet. None of them communicates.
namespace cellfmm {
namespace detail {

/// Calls `visit(i)` for each atom, on all threads.
template <class Visit>
void for_each_atom(const Atoms& atoms, const Visit& visit) {
  parallel([&](Worker thread) {
    const Visit own = visit;  // A copy that stores cannot alias, so its captures stay in registers.
    const Range share = thread.share(atoms.size());
    for (int i = share.begin; i < share.end; ++i) {
      own(i);
    }
  });
}

/// The sum of `term(i)` for i below `count`, in an order that the number of threads does not
/// change.
template <class Sum, class Summand>
Sum ordered_sum(int count, const Summand& term) {
  constexpr int pieces = 128;
  std::array<Sum, pieces> parts;
  parallel([&](Worker thread) {
    const Range mine = thread.share(pieces);
    for (int piece = mine.begin; piece < mine.end; ++piece) {
      const Range share = Worker{piece, pieces}.share(count);
      Sum part{};
      for (int i = share.begin; i < share.end; ++i) {
        part += term(i);
      }
      parts[piece] = part;
    }
  });
  Sum total{};
  for (const Sum& part : parts) {
    total += part;
  }
  return total;
}

template <class Sum, class Summand>
Sum sum_over_atoms(const Atoms& atoms, const Summand& term) {
  return ordered_sum<Sum>(atoms.size(), term);
}

}  // namespace detail

/// Advances the velocities by `dt` ps under the present forces.
inline void kick(Atoms& atoms, double dt) {
  detail::for_each_atom(atoms,
                        [dt, v = atoms.velocity.data(), f = atoms.force.data(),
                         w = atoms.inverse_mass.data()](int i) { v[i] += f[i] * (dt * w[i]); });
}

/// Advances the positions by `dt` ps at the present velocities, with no regard for constraints.
inline void drift(Atoms& atoms, double dt) {
  detail::for_each_atom(atoms, [dt, x = atoms.position.data(), v = atoms.velocity.data()](int i) {
    x[i] += v[i] * dt;
  });
}

/// This rank's share of the kinetic energy, in kJ/mol.
inline double kinetic_energy(const Atoms& atoms) {
  return 0.5 * detail::sum_over_atoms<double>(
                   atoms, [&](int i) { return norm2(atoms.velocity[i]) * atoms.mass(i); });
}

}  // namespace cellfmm
