#include "cellfmm/io/prmtop.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "helpers.hpp"
#include "support/amber_files.hpp"
#include "support/catch.hpp"
#include "support/force_fields.hpp"
#include "support/molecules.hpp"
#include "support/scratch_folder.hpp"

namespace cellfmm::test::prmtop {

using amber_parts::body;
using amber_parts::Integers;
using amber_parts::Names;
using amber_parts::Reals;

/// H-O-O-H, with one torsion.
std::string peroxide() {
  System s;
  s.force_field = {.bonds = {{4e5, 0.1}, {2e5, 0.15}},
                   .angles = {{400, 1.7}},
                   .torsions = {{5, 2, 0.5}},
                   .impropers = {},
                   .cmaps = {},
                   .sites = {},
                   .scaled_pairs = {{0.5, {1e-7, 1e-4}}},
                   .lj_types = 2,
                   .lj = {{4e-7, 4e-4}, {1e-6, 1e-3}, {1e-6, 1e-3}, {2e-6, 2e-3}}};
  s.elements = {"H", "O", "O", "H"};
  s.masses = {1.008, 16, 16, 1.008};
  s.charges = {0.4, -0.4, -0.4, 0.4};
  s.lj_types = {0, 1, 1, 0};
  s.bonds_to_hydrogen = {{{0, 1}, 0}, {{2, 3}, 0}};
  s.bonds = {{{1, 2}, 1}};
  s.angles = {{{0, 1, 2}, 0}, {{1, 2, 3}, 0}};
  s.torsions = {{{0, 1, 2, 3}, 0}};
  s.scaled_pairs = {{{0, 3}, 0}};
  s.exclusions = {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}};
  return prmtop_text(s);
}

System parsed(const std::string& text) {
  static const ScratchFolder folder;
  return read_prmtop(folder.write("a.prmtop", text));
}

template <class Values>
std::string with(const std::string& name, const Values& values,
                 const std::string& text = peroxide()) {
  return with_section(text, name, body(values));
}

std::string with_pointer(int index, int value, std::string text = peroxide()) {
  const std::size_t first = text.find("(10I8)\n") + 7;
  const std::string field = amber_parts::rows(Integers{value}, 1, "%8lld");
  return text.replace(first + 8 * index + index / 10, 8, field, 0, 8);
}

TEST_CASE("A topology gives back the system that it was written from") {
  System original = solvated_chain({.edge = 1.5});
  const System read = parsed(prmtop_text(original));
  CHECK(read.elements == original.elements);
  CHECK(read.masses == original.masses);
  CHECK(read.lj_types == original.lj_types);
  CHECK(read.bonds == original.bonds);
  CHECK(read.bonds_to_hydrogen == original.bonds_to_hydrogen);
  CHECK(read.angles == original.angles);
  CHECK(read.torsions.size() == original.torsions.size());

  for (auto& pair : original.exclusions) {
    std::sort(pair.begin(), pair.end());
  }
  std::sort(original.exclusions.begin(), original.exclusions.end());
  CHECK(read.exclusions == original.exclusions);

  REQUIRE(read.scaled_pairs.size() == original.scaled_pairs.size());
  CHECK(read.force_field.scaled_pairs.size() < read.scaled_pairs.size() / 2);
  for (Term<2> pair : original.scaled_pairs) {
    std::sort(pair.atoms.begin(), pair.atoms.end());
    const auto found = std::find_if(read.scaled_pairs.begin(), read.scaled_pairs.end(),
                                    [&](const Term<2>& p) { return p.atoms == pair.atoms; });
    REQUIRE(found != read.scaled_pairs.end());
    const ScaledPair& got = read.force_field.scaled_pairs[found->type];
    const ScaledPair& wanted = original.force_field.scaled_pairs[pair.type];
    CHECK(got.coulomb_scale == Approx(wanted.coulomb_scale));
    CHECK(got.lj.c12 == Approx(wanted.lj.c12));
    CHECK(got.lj.c6 == Approx(wanted.lj.c6));
  }
}

TEST_CASE("A topology is sliced by its formats and converted from AMBER's units") {
  std::string text = peroxide();
  text = with_section(text, "CHARGE",
                      "%COMMENT e\n%FORMAT(8(F9.5))\n 18.22230-18.22230-36.44460 +9.11115\n");
  text = with_section(text, "BOND_FORCE_CONSTANT", "%FORMAT(1P1E8.1)\n 1.0D+02\n 2.0E+02\n");
  text = with_section(text, "ATOM_TYPE_INDEX", "%FORMAT(4i1)\n1221\n");
  text = with("LENNARD_JONES_ACOEF", Reals{1e6, 2e6, 3e6}, text);
  text = with("LENNARD_JONES_BCOEF", Reals{100, 200, 300}, text);
  text = with("DIHEDRAL_PERIODICITY", Reals{-3}, text);
  const System system = parsed(text);
  const ForceField& field = system.force_field;
  CHECK(system.charges == std::vector{1.0, -1.0, -2.0, 0.5});
  CHECK(system.lj_types == std::vector{0, 1, 1, 0});
  CHECK(field.bonds[0].k == Approx(83680));
  CHECK(field.bonds[1].rest == Approx(0.15));
  CHECK(field.angles[0].k == Approx(400));
  CHECK(field.angles[0].rest == 1.7);
  CHECK(field.torsions[0].k == Approx(5));
  CHECK(field.torsions[0].periodicity == 3);
  CHECK(field.torsions[0].phase == 0.5);
  CHECK(field.lj[2].c12 == Approx(8.368e-6));
  CHECK(field.lj[3].c6 == Approx(1.2552e-3));
}

TEST_CASE("A topology reads the same however it was saved") {
  const std::string clean = peroxide();
  const std::string expected = prmtop_text(parsed(clean));
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, replaced(clean, "\n", "\r\n"), replaced(clean, "\n", "\r"),
        replaced(clean, "\n", "   \n"), clean + "\n  \n\n", clean.substr(0, clean.size() - 1),
        replaced(clean, "test", "%5 salt"), replaced(clean, "%FORMAT", "%COMMENT why\n%FORMAT"),
        with("IPOL", Integers{0})}) {
    CAPTURE(text);
    CHECK(prmtop_text(parsed(text)) == expected);
  }
}

TEST_CASE("1-4 pairs come from the torsions") {
  const std::string two_torsions = with_pointer(14, 2);
  const auto listed = [](const Integers& list, const std::string& text) {
    return with("DIHEDRALS_WITHOUT_HYDROGEN", list, text);
  };
  SECTION("with the usual factors if the file has none") {
    const std::string text =
        with_section(with_section(peroxide(), "SCEE_SCALE_FACTOR", ""), "SCNB_SCALE_FACTOR", "");
    const ScaledPair pair = parsed(text).force_field.scaled_pairs.at(0);
    CHECK(pair.coulomb_scale == Approx(1 / 1.2));
    CHECK(pair.lj.c6 == Approx(2e-4));
  }
  SECTION("once for each pair") {
    const System system = parsed(listed({0, 3, 6, 9, 1, 9, 6, 3, 0, 1}, two_torsions));
    CHECK(system.torsions.size() == 2);
    CHECK(system.scaled_pairs == std::vector<Term<2>>{{{0, 3}, 0}});
  }
  SECTION("but not from those with a minus sign, whose factors may be 0") {
    const std::string text = with("SCEE_SCALE_FACTOR", Reals{0}, two_torsions);
    const System system = parsed(listed({0, 3, -6, 9, 1, 0, 3, 6, -9, 1}, text));
    CHECK(system.torsions == std::vector<Term<4>>(2, {{0, 1, 2, 3}, 0}));
    CHECK(system.scaled_pairs.empty());
  }
  SECTION("and are excluded even if the list leaves them out") {
    const System system = parsed(with("EXCLUDED_ATOMS_LIST", Integers{2, 3, 0, 3, 4, 4, 0}));
    CHECK(system.exclusions == parsed(peroxide()).exclusions);
  }
  SECTION("which must agree on the factors") {
    std::string text = listed({0, 3, 6, 9, 1, 0, 3, 6, 9, 2}, with_pointer(17, 2, two_torsions));
    for (const char* name : {"DIHEDRAL_FORCE_CONSTANT", "DIHEDRAL_PERIODICITY", "DIHEDRAL_PHASE",
                             "SCEE_SCALE_FACTOR", "SCNB_SCALE_FACTOR"}) {
      text = with(name, Reals{1, 2}, text);
    }
    CHECK_THROWS_WITH(parsed(text), Contains("atoms 1 and 4 different factors"));
  }
}

TEST_CASE("A negative Lennard-Jones index is no interaction, unless it has 10-12 coefficients") {
  std::string text = with("NONBONDED_PARM_INDEX", Integers{1, -1, -1, 3}, with_pointer(19, 1));
  text = with("HBOND_BCOEF", Reals{0}, with("HBOND_ACOEF", Reals{0}, text));
  const ForceField field = parsed(text).force_field;
  CHECK(field.lj[1].c12 == 0);
  CHECK(field.lj[2].c6 == 0);
  CHECK(field.lj[3].c6 == Approx(2e-3));
  CHECK_THROWS_WITH(parsed(with("HBOND_BCOEF", Reals{7}, text)), Contains("non-zero 10-12 terms"));
}

TEST_CASE("Elements are stated, or follow from names, masses and bonds") {
  const auto elements = [](const Names& names, const Reals& masses) {
    return parsed(with("ATOM_NAME", names, with("MASS", masses))).elements;
  };
  CHECK(parsed(with("ATOMIC_NUMBER", Integers{1, 16, -1, 0})).elements ==
        Names{"H", "S", "O", "H"});
  CHECK(elements({"HG", "CA", "NA", "1HB"}, {3.024, 9.994, 11.994, 3.024}) ==
        Names{"H", "C", "N", "H"});
  CHECK(elements({"D1", "CA", "Ar", "D2"}, {2.014, 40.0, 40.0, 2.014}) ==
        Names{"H", "Ca", "Ar", "H"});
  CHECK(elements({"H1", "A", "B", "H2"}, {1.008, 35.45, 500, 1.008}) == Names{"H", "Cl", "X", "H"});
}

System charmm_chain() {
  System system = chain_in_vacuum();
  add_charmm_terms(system, {3, 4});
  return system;
}

TEST_CASE("A CHAMBER topology has its own charge unit, terms and 1-4 table") {
  const System original = charmm_chain();
  const std::string text = full_prmtop_text(original);
  const System read = parsed(GENERATE(true, false) ? text : replaced(text, "CHARMM_CMAP", "CMAP"));
  const ForceField& field = read.force_field;
  CHECK(field.is_charmm);
  CHECK(read.charges[0] == Approx(0.33).epsilon(1e-12));
  REQUIRE(read.urey_bradleys.size() == original.urey_bradleys.size());
  CHECK(read.urey_bradleys.back().atoms == original.urey_bradleys.back().atoms);
  CHECK(field.bonds[read.urey_bradleys.back().type].k == Approx(2e4));
  CHECK(field.bonds[read.urey_bradleys.back().type].rest == Approx(0.22));
  CHECK(read.impropers == original.impropers);
  CHECK(field.impropers[0].k == Approx(40));
  CHECK(field.impropers[0].rest == Approx(0.6));
  CHECK(read.cmaps == original.cmaps);
  CHECK(field.cmaps[1].resolution == 4);
  CHECK(field.cmaps[1].energies[7] == Approx(original.force_field.cmaps[1].energies[7]));

  const System other = parsed(
      with("LENNARD_JONES_14_ACOEF", Reals(28, 1e6), with_section(text, "SCNB_SCALE_FACTOR", "")));
  CHECK(other.force_field.scaled_pairs.back().lj.c12 == Approx(4.184e-6));
  CHECK(other.force_field.lj[0].c12 == field.lj[0].c12);
  const System in_degrees = parsed(with("CHARMM_IMPROPER_PHASE", Reals{5, 180}, text));
  CHECK(in_degrees.force_field.impropers[0].rest == Approx(std::numbers::pi / 36));
}

TEST_CASE("CMAP terms do not make a topology CHARMM's") {
  System original = charmm_chain();
  original.force_field.is_charmm = false;
  const System read = parsed(full_prmtop_text(original));
  CHECK_FALSE(read.force_field.is_charmm);
  CHECK(read.charges[0] == Approx(0.33).epsilon(1e-12));
  CHECK(read.cmaps == original.cmaps);
}

TEST_CASE("A CHAMBER topology that lacks a part is refused") {
  const std::string text = full_prmtop_text(charmm_chain());
  for (const char* name : {"LENNARD_JONES_14_BCOEF", "CHARMM_UREY_BRADLEY_COUNT",
                           "CHARMM_IMPROPERS", "CHARMM_CMAP_COUNT", "CHARMM_CMAP_PARAMETER_02"}) {
    CHECK_THROWS_WITH(parsed(with_section(text, name, "")), Contains("it is missing"));
  }
  CHECK_THROWS_WITH(parsed(with("CMAP_COUNT", Integers{0, 0}, text)), Contains("appears twice"));
  CHECK_THROWS_WITH(parsed(with("CHARMM_CMAP_RESOLUTION", Integers{3, 99999999}, text)),
                    Contains("16 values where"));
  CHECK_THROWS_WITH(parsed(with("CHARMM_IMPROPERS", Integers(10, 0), text)),
                    Contains("the index 0"));
}

TEST_CASE("The extra point of 4-site water becomes a site, and no other does") {
  System water = water_box(6);
  add_water_sites(water);
  if (GENERATE(false, true)) {  // An angle may stand in for the H-H bond.
    std::erase_if(water.bonds_to_hydrogen, [](const Term<2>& bond) { return bond.type == 1; });
    water.force_field.angles = {{400, 2 * std::asin(tip3p::hh_length / 2 / tip3p::oh_length)}};
    water.angles = {{{1, 0, 2}, 0}, {{4, 3, 5}, 0}, {{1, 0, 6}, 0}};
  }
  const System read = parsed(full_prmtop_text(water));
  CHECK(read.sites == water.sites);
  CHECK(read.elements == water.elements);
  CHECK(read.force_field.sites[0].first == Approx(water.force_field.sites[0].first).epsilon(1e-12));
  CHECK(read.force_field.sites[0].second == read.force_field.sites[0].first);

  water.sites[1].atoms[1] = 0;
  CHECK_THROWS_WITH(parsed(full_prmtop_text(water)),
                    Contains("not supported") && Contains("TIP5P"));
}

TEST_CASE("What would change the forces and is not computed is refused by name") {
  const auto refused = [](const std::string& text, const std::string& what) {
    CHECK_THROWS_WITH(parsed(text), Contains("a.prmtop: not supported: ") && Contains(what));
  };
  refused(with("LENNARD_JONES_CCOEF", Reals{0, 1, 0}), "12-6-4");
  refused(with("POLARIZABILITY", Reals(4, 1.0)), "polarisable");
  refused(with("IPOL", Integers{1}), "polarisable");
  refused(with("MASS", Reals{1, 16, 16, 0}),
          "extra points other than that of 4-site water (atom 4");
  refused(with("AMBER_ATOM_TYPE", Names{"H", "O", "O", "EP"}), "extra points");
  refused(with_pointer(20, 1), "perturbation");
  refused(with_pointer(29, 1), "cap water");
  refused(with_pointer(9, 1), "locally enhanced sampling");
  refused(with("NEW_TERM", Reals{1}), "an unknown section (NEW_TERM)");
}

TEST_CASE("A damaged topology is refused with the place and the cause") {
  const auto refused = [](const std::string& text, const std::string& what) {
    CHECK_THROWS_WITH(parsed(text), Contains("a.prmtop: ") && Contains(what));
  };
  const auto raw = [](const char* name, const char* text) {
    return with_section(peroxide(), name, text);
  };
  refused("", "the file is empty");
  refused("ACE\n    4\n", "line 1: not an AMBER topology");
  refused({"\x1f\x8b\x08\0\0", 5}, "not plain text");
  refused(raw("MASS", ""), "section MASS: it is missing");
  refused(raw("MASS", "%FORMAT(4F4.0)\n  1. 16. NaN  1.\n"),
          "line 20, section MASS: field 3 is 'NaN'");
  refused(raw("MASS", "%FORMAT(4F4.0)\n  1.**** 16.  1.\n"), "too large");
  refused(raw("MASS", "%FORMAT(i2,a78)\n 1 a\n"), "%FORMAT is not understood");
  refused(raw("MASS", "  1. 16. 16.  1.\n"), "no %FORMAT line");
  refused(peroxide() + "%FLAG MASS\n", "appears twice");
  refused(with("MASS", Reals{1, 16, -16, 1}), "atom 3 has the negative mass");
  refused(with("CHARGE", Reals(5)), "section CHARGE: it has 5 values where 4 are expected");
  refused(with("ATOM_TYPE_INDEX", Integers{1, 2, 3, 1}),
          "value 3 gives the index 3, outside 1 to 2");
  refused(with("NONBONDED_PARM_INDEX", Integers{1, 2, 3, 3}), "not symmetric");
  refused(with("NONBONDED_PARM_INDEX", Integers{1, -1, -1, 3}), "gives the index -1");
  refused(with("BONDS_WITHOUT_HYDROGEN", Integers{3, 12, 1}), "value 2 is 12");
  refused(with("BONDS_WITHOUT_HYDROGEN", Integers{3, 7, 1}), "value 2 is 7");
  refused(with("BONDS_WITHOUT_HYDROGEN", Integers{3, -6, 1}), "value 2 is -6");
  refused(with("BONDS_WITHOUT_HYDROGEN", Integers{3, 3, 1}), "names atom 2 twice");
  refused(with("BONDS_WITHOUT_HYDROGEN", Integers{3, 6, 0}), "gives the index 0");
  refused(with("DIHEDRAL_PERIODICITY", Reals{2.5}), "not a small whole number");
  refused(with("SCNB_SCALE_FACTOR", Reals{0}), "is to be divided by it");
  refused(with("NUMBER_EXCLUDED_ATOMS", Integers{3, 2, 1, 2}), "must add up to 7");
  refused(with("NUMBER_EXCLUDED_ATOMS", Integers{9, -4, 1, 1}), "must not be negative");
  refused(with("EXCLUDED_ATOMS_LIST", Integers{2, 3, 5, 3, 4, 4, 0}), "gives the index 5");
  refused(with("EXCLUDED_ATOMS_LIST", Integers{1, 3, 4, 3, 4, 4, 0}), "atom 1 excludes itself");
  refused(with_pointer(0, 0), "there are no atoms");
  refused(with_pointer(2, -1), "value 3 is -1");
  refused(with_pointer(1, 99999999), "NONBONDED_PARM_INDEX: it has 4 values");
  for (const long long atoms : {2147483647LL, 2147483648LL}) {
    Integers pointers(31);
    pointers[0] = atoms;
    const std::string wide = message("%FORMAT(5I12)\n", amber_parts::rows(pointers, 5, "%12lld"));
    refused(with_section(peroxide(), "POINTERS", wide), std::to_string(atoms));
  }
}

TEST_CASE("A topology that is cut off at any byte is refused") {
  const std::string text = with("BOX_DIMENSIONS", Reals{90, 30, 30, 30}, with_pointer(27, 1));
  CHECK(parsed(text).size() == 4);
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    CAPTURE(size);
    CHECK_THROWS_AS(parsed(text.substr(0, size)), Error);
  }
}

}  // namespace cellfmm::test::prmtop
