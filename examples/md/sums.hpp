#pragma once

#include <array>
#include <utility>

#include "cellfmm/md/pressure.hpp"
#include "cellfmm/md/thermostat.hpp"

namespace cellfmm::md {

/// In kJ/mol.
struct Energies {
  double bond = 0;
  double angle = 0;
  double dihedral = 0;
  double improper = 0;
  double cmap = 0;
  double lj = 0;
  double coulomb = 0;
  double restraint = 0;

  [[nodiscard]] double potential() const {
    return bond + angle + dihedral + improper + cmap + lj + coulomb + restraint;
  }

  [[nodiscard]] std::array<std::pair<const char*, double>, 8> terms() const {
    return {{{"bond", bond},
             {"angle", angle},
             {"dihedral", dihedral},
             {"improper", improper},
             {"cmap", cmap},
             {"lj", lj},
             {"coulomb", coulomb},
             {"restraint", restraint}}};
  }
};

/// All that a step adds up over the ranks, for one `Communicator::sum_members`.
struct Sums {
  Energies energies;
  Mat3 virial;  ///< Of all terms and of the constraints.
  Mat3 flux;
  Movement movement;
  double langevin_heat = 0;

  // Counts of ranks.
  double faults = 0;
  double stops = 0;

  // From rank 0's clock.
  double checkpoint_due = 0;
  double steps_to_next_sum = 0;

  /// In bar.
  [[nodiscard]] Mat3 pressure(const Box& box) const {
    return pressure_tensor(flux, virial, box.volume());
  }
};

}  // namespace cellfmm::md
