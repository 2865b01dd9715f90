#include "cellfmm/io/lammps.hpp"

#include <numbers>
#include <string>
#include <vector>

#include "helpers.hpp"
#include "support/force_fields.hpp"
#include "support/scratch_folder.hpp"

namespace cellfmm::test::lammps {

using Pairs = std::vector<std::array<std::int64_t, 2>>;
constexpr double pi = std::numbers::pi;

LammpsData parsed(const std::string& text, const LammpsStyles& styles = {}) {
  static const ScratchFolder folder;
  return read_lammps(folder.write("a.data", text), styles);
}

void check_well(const LjCoefficients& lj, double epsilon, double sigma) {
  CHECK(lj.c6 == Approx(4 * epsilon * std::pow(sigma, 6)).epsilon(1e-9));
  CHECK(lj.c12 == Approx(4 * epsilon * std::pow(sigma, 12)).epsilon(1e-9));
}

void check_near(const Vec3d& a, const Vec3d& b) { CHECK(norm(a - b) < 1e-12); }

TEST_CASE("A LAMMPS file in the CHARMM styles is converted from real units") {
  const auto [system, cutoff, lj] =
      parsed(lammps_charmm_text, {.pair_style = "lj/charmm/coul/long 8 10 12"});
  const ForceField& field = system.force_field;
  CHECK(cutoff == 1.0);
  CHECK(lj.switch_from == 0.8);
  CHECK(lj.end == LjEnd::switch_energy);
  CHECK_FALSE(lj.dispersion_correction);
  check_near(Vec3d{1, 1, 1} * system.box.vectors, {2, 2.1, 2.2});
  check_near(system.positions[1], {1.501, 0.1, 1.2});
  check_near(system.positions[4], {0.5, 0.5, -2.4});
  check_near(system.velocities[6], {0, 0, 2});
  CHECK(system.elements == std::vector<std::string>{"H", "O", "O", "H", "O", "H", "H"});
  CHECK(system.charges[4] == -0.8);
  check_well(field.lj[1], 0.08 * 4.184, 0.175);

  CHECK(system.bonds == std::vector<Term<2>>{{{1, 2}, 1}});
  CHECK(field.bonds[1].k == Approx(300 * 836.8));
  CHECK(field.angles[1].k == Approx(55 * 8.368));
  CHECK(field.angles[1].rest == Approx(pi / 2));
  REQUIRE(system.urey_bradleys.size() == 2);
  CHECK(system.urey_bradleys[1].atoms == std::array<std::int64_t, 2>{1, 3});
  CHECK(field.bonds[system.urey_bradleys[1].type].rest == Approx(0.19));
  CHECK(field.torsions[0].k == Approx(1.5 * 4.184));
  CHECK(field.torsions[0].periodicity == 2);
  CHECK(field.torsions[0].phase == Approx(pi));
  CHECK(field.impropers[0].rest == Approx(35 * pi / 180));
  CHECK(field.impropers[0].either_hand);

  // Each dihedral adds its weight, with the 1-4 coefficients.
  CHECK(system.exclusions ==
        Pairs{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}, {4, 5}, {4, 6}, {5, 6}});
  REQUIRE(system.scaled_pairs.size() == 2);
  CHECK(field.scaled_pairs[system.scaled_pairs[0].type].coulomb_scale == 0.5);
  check_well(field.scaled_pairs[system.scaled_pairs[1].type].lj, 0.25 * 0.04184, 0.1);

  // Only the water is closed into a triangle, by a bond that has no force.
  REQUIRE(system.bonds_to_hydrogen.size() == 5);
  const auto& [ends, type] = system.bonds_to_hydrogen.back();
  CHECK(ends == std::array<std::int64_t, 2>{5, 6});
  CHECK(field.bonds[type].k == 0);
  CHECK(field.bonds[type].rest == Approx(0.1 * std::numbers::sqrt2));
}

TEST_CASE("A LAMMPS file may have labels, gaps, comments, tilts and any order") {
  const auto [system, cutoff, lj] =
      parsed(lammps_harmonic_text, {.pair_modify = "shift yes tail yes", .special_bonds = "amber"});
  const ForceField& field = system.force_field;
  constexpr double ev = 96.485332123;
  CHECK(cutoff == 0.9);
  CHECK(lj.end == LjEnd::shift);
  CHECK(lj.dispersion_correction);
  check_near(system.box.vectors[1], {0.15, 2.1, 0});
  check_near(system.box.vectors[2], {-0.2, 0.3, 2.2});
  check_near(system.positions[3], {0.4, 0.22, 0.05});
  CHECK(system.velocities.empty());
  CHECK(system.masses == std::vector{15.035, 14.027, 14.027, 15.035});
  CHECK(system.bonds == std::vector<Term<2>>{{{3, 2}, 0}, {{0, 1}, 0}, {{2, 1}, 0}});
  CHECK(field.bonds[0].k == Approx(2000 * ev));
  CHECK(field.torsions[0].periodicity == 3);
  CHECK(field.torsions[0].phase == Approx(pi));
  check_well(field.lj[1], 0.002 * ev, 0.3);
  CHECK(system.scaled_pairs == std::vector<Term<2>>{{{0, 3}, 0}});
  CHECK(field.scaled_pairs[0].coulomb_scale == Approx(1 / 1.2));
  check_well(field.scaled_pairs[0].lj, 0.0005 * ev, 0.4);

  const System free =
      parsed(lammps_harmonic_text, {.special_bonds = "lj 0 1 1 coul 0 0.3 1"}).system;
  CHECK(free.exclusions == Pairs{{0, 1}, {0, 2}, {1, 2}, {1, 3}, {2, 3}});
  CHECK(free.scaled_pairs.size() == 2);
  CHECK(free.force_field.scaled_pairs[0].coulomb_scale == 0.3);

  const std::string by_vectors =
      replaced(lammps_harmonic_text, "1.5 -2 3 xy xz yz\n0 22 zlo zhi\n0 21 ylo yhi\n0 2e1 xlo xhi",
               "20 0 0 avec\n1.5 21 0 bvec\n-2 3 22 cvec\n1 2 3 abc origin");
  CHECK(parsed(by_vectors, {.special_bonds = "amber"}).system.box == system.box);
}

TEST_CASE("What a LAMMPS file does not say is asked for, never guessed") {
  const std::string bare =
      "two\n2 atoms\n2 atom types\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n0 0 0 xy xz yz\n"
      "Masses\n1 23\n2 35.5\nPair Coeffs\n1 0.1 2\n2 0.4 8\nAtoms\n1 2 1 0 0 0\n2 1 2 3 0 0\n";
  CHECK_THROWS_WITH(parsed(bare), Contains(": units, atom_style, pair_style"));
  LammpsStyles styles{.units = "real", .atom_style = "charge", .pair_style = "lj/cut/coul/long 4"};
  CHECK_THROWS_WITH(parsed(bare, styles), Contains("give pair_modify mix"));
  CHECK_THROWS_WITH(parsed(lammps_harmonic_text), Contains("give special_bonds"));

  styles.pair_modify = "mix geometric";
  const System charged = parsed(bare, styles).system;
  CHECK(is_rectangular(charged.box.vectors));
  CHECK(charged.charges == std::vector{1.0, 2.0});
  CHECK(charged.lj_types == std::vector{1, 0});
  check_well(charged.force_field.lj[1], 0.2 * 4.184, 0.4);

  styles.atom_style = "molecular";
  styles.pair_modify = "table 0 mix sixthpower";
  const System neutral = parsed(bare, styles).system;
  CHECK(neutral.charges == std::vector{0.0, 0.0});
  CHECK(neutral.lj_types == std::vector{0, 1});
  check_well(neutral.force_field.lj[1], 0.2 * 4.184 * 4096 / 131104,
             0.1 * std::pow(131104, 1.0 / 6));
}

TEST_CASE("LAMMPS styles that are not computed are refused by name") {
  const auto refused = [](const LammpsStyles& styles, const char* what) {
    CHECK_THROWS_WITH(parsed(lammps_charmm_text, styles), Contains(what));
  };
  refused({.units = "lj"}, "not supported: units 'lj'");
  refused({.units = "metal"}, "the file says real");
  refused({.atom_style = "charge"}, "the file says full");
  refused({.pair_style = "lj/cut/tip4p/long 1 2 1 1 0.15 10"},
          "not supported: pair_style 'lj/cut/tip4p/long'");
  refused({.pair_style = "lj/charmm/coul/long 10 8"}, "a larger outer cutoff");
  refused({.pair_style = "lj/cut 10"}, "a charge with pair_style lj/cut");
  refused({.pair_modify = "compute no"}, "not supported: pair_modify 'compute no'");
  refused({.dihedral_style = "opls"}, "not supported: dihedral_style 'opls'");
  refused({.special_bonds = "amber"}, "those of special_bonds must be 0");
  refused({.special_bonds = "lj 0 0"}, "three weights");
}

TEST_CASE("A damaged LAMMPS file is refused with the place and the cause") {
  const auto refused = [](const char* from, const char* to, const char* what) {
    CHECK_THROWS_WITH(parsed(replaced(lammps_charmm_text, from, to)),
                      Contains("a.data: ") && Contains(what));
  };
  refused("7 atoms", "2147483648 atoms", "line 3: the number of 'atoms' is 2147483648");
  refused("7 atoms", "2147483647 atoms", "section Atoms has 7 rows");
  refused("3 bond types", "2147483647 bond types", "section Bond Coeffs has 3 rows");
  refused("7 atoms", "7 atoms\n1 crossterms", "not supported: crossterms (fix cmap)");
  refused("Improper Coeffs", "BondBond Coeffs", "not supported: the section 'BondBond Coeffs'");
  refused("Coeffs # harmonic", "Coeffs # class2", "bond_style 'class2' (the file's hint)");
  refused("1 impropers\n", "", "section Impropers has 1 rows");
  refused("0 21 ylo yhi\n", "", "no line ylo yhi");
  refused("Velocities", "Bonds", "Bonds appears twice");
  refused("7 2 1 0.4", "6 2 1 0.4", "the id 6 twice");
  refused("7 2 1 0.4", "7 2 4 0.4", "section Atoms: the type '4'");
  refused("7 2 1 0.4", "7 2 1 nan", "column 4 is 'nan'");
  refused("5 6 20 0 0 -2", "5 6 20", "some atoms have image flags");
  refused("5 3 5 7", "5 3 5 8", "no atom with the id 8");
  refused("5 3 5 7", "5 3 5 5", "atom 5 twice");
  refused("3 450 1", "2 450 1", "type 2 has a row already");
  refused("2 55 90 0 0", "2 55 90", "type K theta0 K_ub r_ub");
  refused("2 2 1 2 3 4", "2 2 1 2 3 5", "their bonds do not exclude them");

  const std::string whole = lammps_charmm_text;
  for (std::size_t size = 1; size + 1 < whole.size(); size += 5) {
    CHECK_THROWS_AS(parsed(whole.substr(0, size)), Error);
  }
}

TEST_CASE("The contents tell a LAMMPS data file from a topology") {
  const ScratchFolder folder;
  CHECK(is_lammps_data(folder.write("a.prmtop", replaced(lammps_harmonic_text, "\n", "\r\n"))));
  CHECK_FALSE(
      is_lammps_data(folder.write("a.data", "%VERSION\n%FLAG TITLE\n%FORMAT(20a4)\n3 atoms\n")));
}

}  // namespace cellfmm::test::lammps
