#include <string>

#include "cellfmm/io/xyz_reader.hpp"
#include "support/force_fields.hpp"
#include "support/md_reference.hpp"
#include "support/programs.hpp"

namespace cellfmm::test::force_field_program {

/// The last step of a run.
XyzFrame last_frame(const Words& input, int ranks, const std::string& options) {
  const ScratchFolder folder;
  const std::filesystem::path output = folder.path() / "forces.xyz";
  require_success(
      run_program("cellfmm-md", ranks, input + Words{"--forces", output} + words(options)));
  return read_xyz(output);
}

/// Writes a CHARMM chain in 4-site water.
Words write_solution(const ScratchFolder& folder) {
  System system = solvated_chain({.backbone = 7, .edge = 1.5});
  add_charmm_terms(system, {6, 8});
  add_water_sites(system);
  return {"--topology", folder.write("topology", full_prmtop_text(system)), "--coordinates",
          folder.write("coordinates", inpcrd_text(system))};
}

TEST_CASE("cellfmm-md gives CHARMM its own Lennard-Jones settings") {
  const ScratchFolder folder;
  const Words input = write_solution(folder);
  const XyzFrame told = last_frame(
      input, 1,
      "--steps 0 --cutoff 1.2 --lj force-switch --switch-from 1 --dispersion-correction off");
  CHECK(last_frame(input, 1, "--steps 0").number("lj") == Approx(told.number("lj")).epsilon(1e-7));
  CHECK(told.number("improper") > 0);
  CHECK(told.number("cmap") != 0);
}

TEST_CASE("cellfmm-md moves sites with their water, and holds restrained atoms") {
  const ScratchFolder folder;
  const Words input = write_solution(folder);
  const XyzFrame start = last_frame(input, 1, "--steps 0");
  const XyzFrame end = last_frame(
      input, 2,
      "--steps 60 --cutoff 0.7 --restrain heavy --restrain-atoms 1-2,3 --restraint-k 1e5");
  const auto moved = [&](std::size_t i) { return norm(end.positions[i] - start.positions[i]); };
  const auto chain = static_cast<std::size_t>(chain_in_vacuum({.backbone = 7}).size());
  double held = 0, free = 0;
  for (std::size_t i = 0; i < chain; ++i) {
    double& largest = i < 3 || end.species[i] != "H" ? held : free;
    largest = std::max(largest, moved(i));
  }
  CHECK(held < 0.02);  // Four times the thermal spread in such a spring.
  CHECK(free > 0.02);

  const std::size_t site = std::ranges::find(end.species, "X") - end.species.begin();
  REQUIRE(site < end.size());
  CHECK(moved(site) > 0.005);
  CHECK(norm(end.positions[site] - end.positions[chain + 1]) == Approx(site_distance));
  CHECK(end.vectors("forces")[site] == Vec3d{});
}

TEST_CASE("cellfmm-md runs a LAMMPS data file with rigid water") {
  const ScratchFolder folder;
  const Words input{"--topology", folder.write("topology", lammps_charmm_text)};
  const XyzFrame end =
      last_frame(input, 1, "--steps 10 --dt 0.001 --pair-style lj/charmm/coul/long 6 8");
  CHECK(end.number("cutoff") == Approx(0.8));
  CHECK(norm(end.positions[0] - end.positions[1]) == Approx(0.096));
  CHECK(norm(end.positions[5] - end.positions[6]) == Approx(std::sqrt(0.02)));

  const auto refuses = [&](const char* options, const char* text) {
    check_one_error(run_program("cellfmm-md", 2, input + words(options)), "cellfmm-md", text);
  };
  refuses("--dihedral-style opls", "not supported: dihedral_style 'opls'");
  refuses("--restrain-atoms 2-8", "from 1 to 7");
}

TEST_CASE("cellfmm-md matches the stored CHARMM, ff19SB and LAMMPS cases", "[shared]") {
  const std::string truncated = "--lj truncate --cutoff 0.9 --dispersion-correction off";
  check_stored_case("amber/chamber", 2, truncated + " --cross-rank recomputed");
  check_stored_case("amber/chamber_vacuum", 1, "");
  check_stored_case("amber/ff19sb_opc", 2, truncated + " --cross-rank returned");
  check_stored_case("lammps/peptide", 1,
                    "--units real --atom-style full --pair-style lj/charmm/coul/long 8.0 10.0 "
                    "--bond-style harmonic --angle-style charmm --dihedral-style charmm "
                    "--improper-style harmonic");
}

}  // namespace cellfmm::test::force_field_program
