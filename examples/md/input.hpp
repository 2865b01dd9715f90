#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/io/lammps_styles.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/restraints.hpp"
#include "cellfmm/pair/lennard_jones.hpp"

namespace cellfmm::md {

enum class Restrained { none, solute, heavy };

/// What the command line says about the system.
struct InputOptions {
  std::string topology{};
  std::string coordinates{};
  std::int64_t water = 0;
  AssembleOptions assembly{};
  LammpsStyles lammps{};

  Restrained restrain = Restrained::none;
  std::vector<std::string> restrain_atoms{};  ///< More atoms, counted from 1: "7" or "1-20".
  double restraint_k = 1000;                  ///< kJ/mol/nm^2
};

struct Input {
  Model model;
  bool has_velocities = false;
  std::vector<std::string> elements;  ///< On rank 0. The list repeats for later ids.
  PositionRestraints restraints;

  // The force field's own Lennard-Jones settings. With no box there is no cutoff.
  std::optional<double> cutoff;
  LjOptions lj;
};

/// Reads or makes the system, and keeps this rank's share. Collective.
Input read_input(const InputOptions& options, std::uint64_t seed, const Communicator& comm);

}  // namespace cellfmm::md
