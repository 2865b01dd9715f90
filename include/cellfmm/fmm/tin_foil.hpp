#pragma once

#include <cmath>
#include <numbers>
#include <span>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/expansion/leaf_operators.hpp"
#include "cellfmm/fmm/top_sums.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// With three periodic axes the potential has a part that is not harmonic, and so not in the
/// expansions: (2 pi / 3V) sum q_j |w - w_j|^2, with each w taken from the centre of its top cell.
///
/// `leaves` are this rank's. Overwrites `tally` with this rank's share. Collective only
/// `with_constant`.
template <class Real>
QuadraticPotential tin_foil_term(const Communicator& comm, const Particles<Real>& particles,
                                 std::span<const Leaf> leaves, int depth, const TopSums& top,
                                 bool with_constant, Tally* tally) {
  const CellGrid& grid = particles.grid;
  if (grid.periodic() != Periodicity{true, true, true}) {
    return {};
  }
  const double charge = top.charge;
  const Vec3d dipole = top.dipole * std::ldexp(grid.scale(), depth);
  double spread = 0;
  for (const Leaf& leaf : leaves.first(with_constant || tally != nullptr ? leaves.size() : 0)) {
    for (int slot = leaf.slots.begin; slot < leaf.slots.end; ++slot) {
      spread += particles.charge[slot] *
                norm2(leaf.centre * grid.scale() + vec_cast<double>(particles.offset(slot)));
    }
  }
  const double volume = std::pow(grid.scale(), 3) * static_cast<double>(product(grid.shape()));
  const double k = 2 * std::numbers::pi / (3 * volume);
  if (tally != nullptr) {
    tally->energy = k * (charge * spread - (comm.rank() == 0 ? norm2(dipole) : 0));
    tally->virial = Mat3::identity() * tally->energy;
  }
  return {k * charge, -2 * k * dipole, with_constant ? k * comm.sum(spread) : 0};
}

}  // namespace cellfmm::detail::inline CELLFMM_ISA
