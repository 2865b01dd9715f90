#include "cellfmm/io/xyz.hpp"

#include <filesystem>
#include <limits>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/shared.hpp"

namespace cellfmm::test::xyz {

const std::string sample =
    "2\n"
    "Lattice=\"3 0 0 -1 2.5 0 0 0 4\" Properties=species:S:1:pos:R:3:charge:R:1 pbc=\"T T F\" "
    "energy=-1.5\n"
    "Na 0.25 -1 1500 1\n"
    "Cl 2 0.001 0 -1\n";

using Edit = std::pair<std::string, std::string>;

/// The sample with one text replaced by another throughout.
std::string edited(const Edit& edit, std::string text = sample) {
  const auto& [from, to] = edit;
  REQUIRE(text.find(from) != text.npos);
  for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

XyzFrame parsed(const std::string& text) {
  std::istringstream in(text);
  return read_xyz(in, "sample.xyz");
}

std::string written(const XyzFrame& frame) {
  std::ostringstream out;
  write_xyz(out, frame);
  return out.str();
}

TEST_CASE("XYZ reads the same however it was saved") {
  const std::string text = GENERATE(values({
      sample,
      "\xEF\xBB\xBF" + sample,
      "\n" + sample + "\n \t\n",
      sample.substr(0, sample.size() - 1),
      edited({"\n", "\r\n"}),
      edited({"\n", "\r"}),
      edited({"\n", " \n  "}),
      edited({" ", "\t"}),
      edited({"=", " = "}),
      edited({"\"", "'"}),
      edited({"Lattice", "LATTICE"}),
      edited({"Properties=species:S:1:pos:R", "properties=Species:s:1:Pos:r"}),
      edited({"T T F", "True true FALSE"}),
      edited({"\"T T F\"", "[T, T, F]"}),
      edited({"\"3 0 0 -1 2.5 0 0 0 4\"", "[[3, 0, 0], [-1, 2.5, 0], [0, 0, 4]]"}),
      edited({"energy", "Bob's run note=\"a \\\" pbc=b\" energy"}),
      edited({"Na", "\"Na\""}),
      edited({"1500", "+1.5D+03"}),
      edited({"0.001", ".1d-2"}),
      edited({"charge:R", "charges:I"}),
      edited({"charge", "initial_charges"}),
  }));
  CAPTURE(text);
  const XyzFrame frame = parsed(text);
  CHECK(frame.box == Box{{{{{3, 0, 0}, {-1, 2.5, 0}, {0, 0, 4}}}}, {true, true, false}});
  CHECK(frame.species == std::vector<std::string>{"Na", "Cl"});
  CHECK(frame.positions == std::vector<Vec3d>{{0.25, -1, 1500}, {2, 0.001, 0}});
  CHECK(frame.charges() == std::vector{1.0, -1.0});
  CHECK(frame.number("energy") == -1.5);
}

TEST_CASE("XYZ has ASE's defaults") {
  CHECK(parsed(edited({"pbc=\"T T F\"", ""})).box.periodic_axes() == 3);
  const XyzFrame plain = parsed("1\n\nH 1 2 3\n");
  CHECK(plain.box == Box::open());
  CHECK(plain.positions == std::vector<Vec3d>{{1, 2, 3}});
  CHECK(parsed("0\nnothing\n").size() == 0);
}

TEST_CASE("XYZ errors name the line and the cause") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"", "line 1: the file is empty"},
      {"title\n" + sample, "line 1: an XYZ file starts with the number of atoms, not 'title'"},
      {std::string("\xFF\xFE\x32\0\n\0", 6), "line 1: the file is binary or UTF-16"},
      {edited({"2\nL", "2147483648\nL"}), "line 1: 2147483648 atoms are more than"},
      {edited({"2\nL", "2147483647\nL"}), "line 4: the file is cut off: it ends after 2 of"},
      {edited({"2\nL", "1\nL"}), "line 4: there is more after the 1 atoms"},
      {"2\n", "line 1: the file is cut off"},
      {sample.substr(0, 20), "line 2: the \" that opens"},
      {sample.substr(0, sample.size() - 4), "needs 5; the file may be cut off"},
      {sample + sample, "line 5: a second frame"},
      {edited({"0.001", "NaN"}), "line 4: the column pos holds 'NaN'"},
      {edited({"0.25", "0,25"}), "line 3: the column pos holds '0,25'"},
      {edited({"1500 1", "1500 1e999"}), "line 3: the column charge holds '1e999'"},
      {edited({"1500", "1500 7"}), "line 3: the row has 6"},
      {edited({"2.5", "inf"}), "line 2: Lattice holds 'inf'"},
      {edited({" 0 0 4", ""}), "line 2: Lattice must hold 9 numbers"},
      {edited({"Lattice", "Cell"}), "line 2: pbc has a T but there is no Lattice"},
      {edited({"\"T T F\"", "T T F"}), "line 2: pbc must be three flags"},
      {edited({"energy=-1.5", "PBC=\"T T T\""}), "line 2: the key 'PBC' has two values"},
      {edited({"pos:", "place:"}), "line 2: Properties needs one column pos"},
      {edited({"charge:R:1", "charge:R"}), "line 2: Properties must be triples"},
      {edited({"charge:R:1", "charge:R:2000000000"}), "line 3: the row has 5"},
  }));
  CHECK_THROWS_WITH(parsed(text), Contains("sample.xyz, line") && Contains(expected));
}

TEST_CASE("XYZ charges come from one column, or from several that agree") {
  const std::string two =
      "1\nProperties=pos:R:3:fixed:L:1:initial_charges:R:1:charge:R:1\n0 0 0 T 0.5 0.50\n";
  CHECK(parsed(two).charges() == std::vector{0.5});
  CHECK_THROWS_WITH(parsed(edited({"0.50", "0"}, two)).charges(),
                    Contains("charge and initial_charges disagree for atom 1"));
  CHECK_THROWS_WITH(parsed(edited({"charge", "q"})).charges(),
                    Contains("charge, charges or initial_charges"));
  CHECK_THROWS_WITH(parsed(sample).vectors("charge"), Contains("not 3"));
}

TEST_CASE("XYZ reads back exactly what was written") {
  XyzFrame frame = parsed(sample);
  CHECK(written(frame) == sample);

  const std::vector<Vec3d> forces{{1.0 / 3, -2e-300, 1e300}, {0.1 + 0.2, 0, -7}};
  frame.set_column("forces", forces);
  frame.set_info("energy", 2.0 / 3);
  frame.set_info("virial", outer(forces[1], {1, 2, 3}));
  frame.set_info("note", "say \"a=b\" \\");
  frame.box = Box::open();
  frame.species.clear();
  const XyzFrame again = parsed(written(frame));
  CHECK(again.box == Box::open());
  CHECK(again.species == std::vector<std::string>{"X", "X"});
  CHECK(again.vectors("forces") == forces);
  CHECK(again.number("energy") == 2.0 / 3);
  CHECK(again.matrix("virial") == outer(forces[1], {1, 2, 3}));
  CHECK(again.info == frame.info);
}

TEST_CASE("XYZ reports what it cannot open or write") {
  XyzFrame frame = parsed(sample);
  CHECK_THROWS_WITH(read_xyz("no/such.xyz"), Contains("cannot open no/such.xyz"));
  CHECK_THROWS_WITH(write_xyz("no/such.xyz", frame), Contains("cannot write no/such.xyz"));
  std::stringbuf read_only(std::ios::in);
  std::ostream full(&read_only);
  CHECK_THROWS_WITH(write_xyz(full, frame), Contains("cannot write"));
  frame.set_column("potential", std::vector{1.0});
  CHECK_THROWS_WITH(written(frame), Contains("potential has 1 numbers"));
  frame.set_column("potential", std::vector{1.0, std::numeric_limits<double>::infinity()});
  CHECK_THROWS_WITH(written(frame), Contains("potential is not finite for atom 2"));
}

TEST_CASE("XYZ holds the stored AMBER results", "[shared]") {
  const std::string name = GENERATE(as<std::string>{}, "vacuum", "octahedron");
  const XyzFrame frame = read_xyz(shared_path("reference/amber/" + name + "/expected.xyz"));
  CHECK(frame.box.periodic_axes() == (name == "vacuum" ? 0 : 3));
  CHECK(frame.number("cutoff") == (name == "vacuum" ? 0 : 0.9));
  const XyzFrame again = parsed(written(frame));
  CHECK(again.box == frame.box);
  CHECK(again.info == frame.info);
  CHECK(again.vectors("coulomb_forces") == frame.vectors("coulomb_forces"));
}

}  // namespace cellfmm::test::xyz
