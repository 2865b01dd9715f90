#pragma once

#include <string>

namespace cellfmm {

/// What a LAMMPS data file leaves to the input script. Each member holds the arguments of the
/// command of its name. One that is empty is taken from the file's hints, never guessed.
struct LammpsStyles {
  std::string units{};
  std::string atom_style{};
  std::string pair_style{};  ///< Such as "lj/charmm/coul/long 8.0 10.0".
  std::string pair_modify{};
  std::string bond_style{};
  std::string angle_style{};
  std::string dihedral_style{};
  std::string improper_style{};
  std::string special_bonds{};

  friend bool operator==(const LammpsStyles&, const LammpsStyles&) = default;
};

}  // namespace cellfmm
