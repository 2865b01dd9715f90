// Writes small, valid files of each format into the folder that it is given.

#include <filesystem>
#include <fstream>
#include <string>

#include "support/force_fields.hpp"

int main(int argc, char** argv) {
  using namespace cellfmm;
  using namespace cellfmm::test;
  const std::filesystem::path folder = argc > 1 ? argv[1] : ".";
  const auto write = [&](const char* parser, const char* name, const std::string& text) {
    std::filesystem::create_directories(folder / parser);
    std::ofstream(folder / parser / name) << text;
  };

  System chain = chain_in_vacuum({.backbone = 6});
  write("inpcrd", "open", inpcrd_text(chain));
  add_charmm_terms(chain, {2, 3});
  write("prmtop", "chamber", full_prmtop_text(chain));
  write("prmtop", "amber", prmtop_text(chain_in_vacuum({.backbone = 2})));

  System water = water_box(6);
  add_water_sites(water);
  water.velocities = water.positions;
  write("prmtop", "four_site", full_prmtop_text(water));
  write("inpcrd", "restart", inpcrd_text(water, 2.5));

  write("lammps", "charmm", lammps_charmm_text);
  write("lammps", "harmonic", lammps_harmonic_text);
  write("xyz", "open", "1\nProperties=species:S:1:pos:R:3:charge:R:1\nX 0 1e-3 2 -1\n");
  write("xyz", "slab",
        "2\nLattice=\"2 0 0 0.5 2 0 0 0 9\" pbc=\"T T F\" m=[[1, 0], [0, 1]] flag "
        "Properties=species:S:1:pos:R:3:fixed:L:1:initial_charges:R:1:tag:I:2\n"
        "Na 0 0 0.25 T 1 1 2\nCl 1 1 1.5 F -1 3 4\n");
}
