#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>
#include <string>
#include <string_view>

#include "lammps/instance.hpp"

// The settings of LAMMPS with which a run would go ahead, and be wrong.
namespace cellfmm::lammps {

/// Fixes act in the order of their definition, and `shake`, `setforce` and others must see the
/// Coulomb forces. Only those that LAMMPS makes itself, or needs before the atoms, may be earlier.
inline void require_first_fix(Instance& lammps, const std::string& own_id) {
  std::istringstream lines{lammps.info("fixes")};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("Fix[")) {  // Fix[  0]:  ID,  style = STYLE,  group = GROUP
      std::replace(line.begin(), line.end(), ',', ' ');
      std::istringstream words{line.substr(line.find(':') + 1)};
      std::string id;
      std::string style;
      words >> id >> style >> style >> style;
      if (id == own_id) {
        return;
      }
      require(std::isupper(style[0]) != 0 || style == "property/atom" || style == "cmap",
              "the cellfmm line must come before fix ", id, " (", style,
              "), which would not see its forces: put it right after the atoms are read");
    }
  }
}

/// Whether the name of the pair style, or of a part of a hybrid one, contains this.
inline bool has_pair_style(const Instance& lammps, const char* part) {
  const std::string_view style = lammps.global<char>("pair_style");
  if (!style.starts_with("hybrid")) {
    return style.find(part) != std::string_view::npos;
  }
  // The C interface shows the parts only to this search, which records an error if it finds none.
  lammps_find_pair_neighlist(lammps.handle(), part, 0, 1, 0);
  return lammps_get_last_error_message(lammps.handle(), nullptr, 0) == 0;
}

/// Throws unless LAMMPS leaves all of Coulomb's law to the fix, and will call it on every step.
inline void require_fit_to_run(const Instance& lammps) {
  require(lammps.setting("q_flag") != 0, "the atom style has no charges");
  require(lammps.setting("dimension") == 3, "the simulation must have 3 dimensions");
  require(lammps.global<int>("respa_levels") == nullptr,
          "run_style respa does not apply the forces of fix external: use run_style verlet");

  const std::string_view kspace = lammps.global<char>("kspace_style");
  require(kspace == "none" || kspace == "zero", "kspace_style ", kspace,
          " would count Coulomb twice: remove it, or make it kspace_style zero 1e-4");

  const std::string_view pair = lammps.global<char>("pair_style");
  if (pair == "none") {
    return;
  }
  const auto has = [&](const char* part) { return has_pair_style(lammps, part); };
  constexpr std::array beyond_charges{"tip4p", "dipole", "thole", "reaxff",
                                      "comb",  "amoeba", "hippo"};
  require(std::none_of(beyond_charges.begin(), beyond_charges.end(), has), "pair_style ", pair,
          " has electrostatics of its own, beyond point charges on the atoms");
  const auto* cutoff = static_cast<double*>(lammps_extract_pair(lammps.handle(), "cut_coul"));
  const bool switched_off = cutoff != nullptr && has("coul/long") && !has("coul/c") &&
                            lammps_extract_pair_dimension(lammps.handle(), "cut_coul") == 0 &&
                            *cutoff <= 0.01 * *lammps.global<double>("angstrom");
  require(switched_off || (cutoff == nullptr && !has("coul")), "pair_style ", pair,
          " would count Coulomb twice: take the style without it, such as lj/cut, or a coul/long "
          "style with a Coulomb cutoff of 0.001 and kspace_style zero 1e-4");
}

}  // namespace cellfmm::lammps
