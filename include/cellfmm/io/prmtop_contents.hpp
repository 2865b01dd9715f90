#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/prmtop_sections.hpp"

/// What a prmtop file says that it holds, and whether all of that can be computed.
namespace cellfmm::detail::prmtop {

/// Terms are listed in two sections each, with and without hydrogen.
struct TermCounts {
  std::int64_t with_hydrogen = 0;
  std::int64_t without_hydrogen = 0;
  std::int64_t types = 0;
};

/// The section POINTERS. Each count fits an int.
struct Counts {
  std::int64_t atoms = 0;
  std::int64_t residues = 0;
  std::int64_t exclusions = 0;
  std::int64_t lj_types = 0;
  std::int64_t hbond_types = 0;
  TermCounts bonds;
  TermCounts angles;
  TermCounts torsions;
  bool periodic = false;
  bool perturbed = false;
  bool capped = false;
  bool has_copies = false;
};

inline Counts read_counts(const Sections& sections) {
  constexpr std::int64_t fewest = 30;  // Later versions of the format add one or two.
  const auto p =
      sections.read<std::int64_t>("POINTERS", std::max(fewest, sections.size("POINTERS")));
  for (std::size_t i = 0; i < p.size(); ++i) {
    if (p[i] < 0 || p[i] > std::numeric_limits<int>::max()) {
      sections.fail("POINTERS", "value ", i + 1, i == 0 ? " (the number of atoms)" : "", " is ",
                    p[i], ", outside 0 to ", std::numeric_limits<int>::max());
    }
  }
  if (p[0] == 0) {
    sections.fail("POINTERS", "there are no atoms");
  }
  return {.atoms = p[0],
          .residues = p[11],
          .exclusions = p[10],
          .lj_types = p[1],
          .hbond_types = p[19],
          .bonds = {p[2], p[12], p[15]},
          .angles = {p[4], p[13], p[16]},
          .torsions = {p[6], p[14], p[17]},
          .periodic = p[27] != 0,
          .perturbed = p[20] != 0,
          .capped = p[29] != 0,
          .has_copies = p[9] == 1};
}

inline constexpr auto used_sections =
    std::to_array<std::string_view>({"POINTERS",
                                     "ATOM_NAME",
                                     "AMBER_ATOM_TYPE",
                                     "CHARGE",
                                     "ATOMIC_NUMBER",
                                     "MASS",
                                     "IPOL",
                                     "ATOM_TYPE_INDEX",
                                     "NONBONDED_PARM_INDEX",
                                     "LENNARD_JONES_ACOEF",
                                     "LENNARD_JONES_BCOEF",
                                     "HBOND_ACOEF",
                                     "HBOND_BCOEF",
                                     "NUMBER_EXCLUDED_ATOMS",
                                     "EXCLUDED_ATOMS_LIST",
                                     "BOND_FORCE_CONSTANT",
                                     "BOND_EQUIL_VALUE",
                                     "BONDS_INC_HYDROGEN",
                                     "BONDS_WITHOUT_HYDROGEN",
                                     "ANGLE_FORCE_CONSTANT",
                                     "ANGLE_EQUIL_VALUE",
                                     "ANGLES_INC_HYDROGEN",
                                     "ANGLES_WITHOUT_HYDROGEN",
                                     "DIHEDRAL_FORCE_CONSTANT",
                                     "DIHEDRAL_PERIODICITY",
                                     "DIHEDRAL_PHASE",
                                     "SCEE_SCALE_FACTOR",
                                     "SCNB_SCALE_FACTOR",
                                     "DIHEDRALS_INC_HYDROGEN",
                                     "DIHEDRALS_WITHOUT_HYDROGEN",
                                     "CTITLE",
                                     "FORCE_FIELD_TYPE",
                                     "LENNARD_JONES_14_ACOEF",
                                     "LENNARD_JONES_14_BCOEF",
                                     "CHARMM_UREY_BRADLEY_COUNT",
                                     "CHARMM_UREY_BRADLEY",
                                     "CHARMM_UREY_BRADLEY_FORCE_CONSTANT",
                                     "CHARMM_UREY_BRADLEY_EQUIL_VALUE",
                                     "CHARMM_NUM_IMPROPERS",
                                     "CHARMM_IMPROPERS",
                                     "CHARMM_NUM_IMPR_TYPES",
                                     "CHARMM_IMPROPER_FORCE_CONSTANT",
                                     "CHARMM_IMPROPER_PHASE"});

inline bool is_cmap_section(std::string_view name) {
  name.remove_prefix(name.starts_with("CHARMM_") ? 7 : 0);
  return name == "CMAP_COUNT" || name == "CMAP_RESOLUTION" || name == "CMAP_INDEX" ||
         name.starts_with("CMAP_PARAMETER_");
}

/// Labels, obsolete fields, a box that may be stale, and radii that only implicit solvent uses.
inline constexpr auto harmless_sections =
    std::to_array<std::string_view>({"TITLE",
                                     "RESIDUE_LABEL",
                                     "RESIDUE_POINTER",
                                     "SOLTY",
                                     "HBCUT",
                                     "TREE_CHAIN_CLASSIFICATION",
                                     "JOIN_ARRAY",
                                     "IROTAT",
                                     "SOLVENT_POINTERS",
                                     "ATOMS_PER_MOLECULE",
                                     "BOX_DIMENSIONS",
                                     "RADIUS_SET",
                                     "RADII",
                                     "SCREEN",
                                     "RESIDUE_NUMBER",
                                     "RESIDUE_CHAINID",
                                     "RESIDUE_ICODE",
                                     "ATOM_NUMBER",
                                     "ATOM_ELEMENT",
                                     "ATOM_ALTLOC",
                                     "ATOM_OCCUPANCY",
                                     "ATOM_BFACTOR"});

/// The feature that a section stands for, which is neither used nor harmless.
inline std::string_view feature_of(std::string_view section) {
  // By a part of the section's name; the first match counts.
  constexpr auto features = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"AMOEBA", "polarisable terms"},
      {"LENNARD_JONES_CCOEF", "12-6-4 Lennard-Jones terms"},
      {"LENNARD_JONES_D", "12-6-4 Lennard-Jones terms"},
      {"PERT", "perturbation"},
      {"POLARIZABILITY", "polarisable terms"},
      {"DIPOLE_DAMP", "polarisable terms"},
      {"CAP_INFO", "cap water"},
      {"VIRTUAL_SITE", "extra points with frames of their own"},
  });
  for (const auto& [part, feature] : features) {
    if (section.find(part) != std::string_view::npos) {
      return feature;
    }
  }
  return section.starts_with("LES_") ? "locally enhanced sampling" : "an unknown section";
}

/// Throws one error that names everything in the file that would change the forces and is not
/// computed, with the first sign of each.
inline void refuse_unsupported(const Sections& sections, const Counts& counts) {
  std::string found;
  const auto note_if = [&](bool present, std::string_view feature, std::string_view sign) {
    if (present && found.find(feature) == std::string::npos) {
      found += message(found.empty() ? "" : ", ", feature, " (", sign, ")");
    }
  };
  for (const std::string_view name : sections.names()) {
    const auto in = [&](const auto& list) {
      return std::count(list.begin(), list.end(), name) > 0;
    };
    note_if(!in(used_sections) && !in(harmless_sections) && !is_cmap_section(name),
            feature_of(name), name);
  }
  note_if(counts.perturbed, "perturbation", "IFPERT in POINTERS");
  note_if(counts.capped, "cap water", "IFCAP in POINTERS");
  note_if(counts.has_copies, "locally enhanced sampling", "NPARM in POINTERS");
  note_if(sections.has("IPOL") && sections.read<int>("IPOL", 1)[0] != 0, "polarisable terms",
          "IPOL");
  require(found.empty(), sections.file(), ": not supported: ", found);
}

/// Checks the sections that are not read but come last. Terms such as CMAP follow them, so a file
/// that ends among them may have lost a part of its force field.
inline void require_complete(const Sections& sections, const Counts& counts) {
  sections.expect("IROTAT", counts.atoms);
  if (counts.periodic) {
    sections.expect("BOX_DIMENSIONS", 4);
  }
  if (sections.has("RADIUS_SET") || sections.has("RADII")) {
    sections.expect("RADII", counts.atoms);
    sections.expect("SCREEN", counts.atoms);
  }
  for (const std::string_view name : {"ATOM_NUMBER", "ATOM_OCCUPANCY", "ATOM_BFACTOR"}) {
    if (sections.has(name)) {
      sections.expect(name, counts.atoms);
    }
  }
  for (const std::string_view name : {"RESIDUE_POINTER", "RESIDUE_NUMBER"}) {
    if (sections.has(name)) {
      sections.expect(name, counts.residues);
    }
  }
}

}  // namespace cellfmm::detail::prmtop
