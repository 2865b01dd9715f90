#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>

#include "cellfmm/io/xyz_reader.hpp"
#include "cellfmm/reference/rms.hpp"
#include "support/programs.hpp"
#include "support/shared.hpp"

namespace cellfmm::test {

/// Checks that cellfmm-md gives the forces of a stored case, such as "amber/water", at its default
/// accuracy, and in double precision the energy of each term too.
inline void check_stored_case(const std::string& name, int ranks, const std::string& options) {
  const std::filesystem::path source = shared_path("reference/" + name);
  const bool is_lammps = name.starts_with("lammps");
  const Words input = is_lammps ? Words{"--topology", source / "system.data"}
                                : Words{"--topology", source / "system.prmtop", "--coordinates",
                                        source / "system.inpcrd"};
  const XyzFrame expected = read_xyz(source / "expected.xyz");
  for (const bool exact : {false, true}) {
    CAPTURE(name, exact);
    const ScratchFolder folder;
    const std::filesystem::path output = folder.path() / "forces.xyz";
    require_success(run_program("cellfmm-md", ranks,
                                input + Words{"--forces", output} +
                                    words("--steps 0 --constraints none " + options) +
                                    words(exact ? "--precision double --force-error 1e-5" : "")));
    XyzFrame got = read_xyz(output);
    REQUIRE(got.species == expected.species);
    // LAMMPS's stored positions are wrapped into the box.
    const MinimumImage nearest(expected.box);
    for (std::size_t i = 0; is_lammps && i < got.size(); ++i) {
      got.positions[i] = expected.positions[i] + nearest(got.positions[i] - expected.positions[i]);
    }
    CHECK(reference::rms_difference(got.positions, expected.positions) < 1e-9);
    for (const char* column : {"forces", "coulomb_forces"}) {
      CAPTURE(column);
      CHECK(reference::rms_difference(got.vectors(column), expected.vectors(column)) <=
            (exact ? 1e-5 : 0.4));
    }
    for (const std::string& term :
         words(exact ? "bond angle dihedral improper cmap lj coulomb" : "")) {
      CAPTURE(term);
      CHECK(std::abs(got.number(term) - expected.number(term)) <=
            std::max(1e-7 * std::abs(expected.number(term)), 1e-4));
    }
  }
}

}  // namespace cellfmm::test
