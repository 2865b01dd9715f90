#include <string>

#include "cellfmm/io/xyz.hpp"
#include "support/programs.hpp"
#include "support/scratch_folder.hpp"

namespace cellfmm::test::coulomb_program {
namespace {

const std::string name = "cellfmm-coulomb";

/// Caesium chloride, as a spreadsheet might save it.
const std::string crystal =
    "2\r\nLattice=\"0.4 0 0 0 0.4 0 0 0 0.4\" "
    "Properties=species:S:1:pos:R:3:initial_charges:R:1\r\n"
    "Cs\t0\t0\t0\t1\r\nCl\t0.2\t0.2\t0.6\t-1\r\n\r\n";

TEST_CASE("cellfmm-coulomb writes all results in input order") {
  const ScratchFolder folder;
  const std::string input = folder.write("in.xyz", crystal);
  const std::string output = folder.path() / "out.xyz";
  require_success(
      run_program(name, GENERATE(1, 3),
                  Words{input, "--output", output} + words("--tolerance 1e-8 --repeat 2")));
  const XyzFrame frame = read_xyz(std::filesystem::path{output});
  const double energy = -1.762674773071 / (0.2 * std::sqrt(3.0));
  CHECK(frame.species == Words{"Cs", "Cl"});
  CHECK(frame.positions[1] == Vec3d{0.2, 0.2, 0.6});
  CHECK(frame.charges() == std::vector<double>{1, -1});
  CHECK(frame.number("energy") == Approx(energy).epsilon(1e-8));
  CHECK(frame.scalars("potential")[1] == Approx(-energy).epsilon(1e-7));
  CHECK(frame.matrix("virial")[2].z == Approx(energy / 3).epsilon(1e-7));
  CHECK(norm(frame.vectors("forces")[0]) < 1e-8);
  CHECK(frame.number("ms_per_solve") > 0);
  CHECK(frame.number("setup_s") > 0);
}

TEST_CASE("cellfmm-coulomb refuses bad input with one message") {
  const ScratchFolder folder;
  const std::string input = folder.write("in.xyz", crystal);
  const auto refused = [&](const Words& arguments, const char* text) {
    check_one_error(run_program(name, 3, arguments), name, text);
  };
  refused({folder.path() / "missing.xyz"}, "missing.xyz");
  refused({input, "--precision", "single"}, "out of reach");
  refused({input, "--output", input}, "would replace the input");
  refused({folder.write("same.xyz",
                        "2\nProperties=species:S:1:pos:R:3:charge:R:1\nX 1 1 1 1\nX 1 1 1 2\n")},
          "at one point");
  CHECK(contents_of(input) == crystal);
}

}  // namespace
}  // namespace cellfmm::test::coulomb_program
