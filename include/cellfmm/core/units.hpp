#pragma once

/// The MD parts work in nm, ps, kJ/mol, e, K and atomic mass units.
namespace cellfmm::units {

inline constexpr double coulomb = 138.935457644;       ///< kJ/mol nm / e^2
inline constexpr double boltzmann = 0.00831446261815;  ///< kJ/mol / K
inline constexpr double kcal = 4.184;                  ///< kJ
inline constexpr double angstrom = 0.1;                ///< nm
inline constexpr double bar = 0.0602214076;            ///< kJ/mol / nm^3
inline constexpr double kg_per_m3 = 0.602214076;       ///< Atomic mass units / nm^3

}  // namespace cellfmm::units
