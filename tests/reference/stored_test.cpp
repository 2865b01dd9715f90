#include <cmath>
#include <string>

#include "cellfmm/io/xyz.hpp"
#include "cellfmm/reference/ewald.hpp"
#include "support/catch.hpp"
#include "support/shared.hpp"

namespace cellfmm::test {

TEST_CASE("The reference sums match the stored Coulomb cases", "[shared]") {
  const std::string name =
      GENERATE(as<std::string>{}, "rock_salt", "caesium_chloride", "single_charge", "water_cubic",
               "water_unwrapped", "water_1x2x5", "water_octahedron", "net_charge", "cloud_wall",
               "slab", "wire", "droplet", "plummer");
  CAPTURE(name);
  const XyzFrame frame = read_xyz(shared_path("reference/coulomb/" + name + ".xyz"));
  const auto result = reference::coulomb(frame.box, frame.positions, frame.charges());

  constexpr double tolerance = 1e-11;  // the files have 12 digits
  const auto potentials = frame.scalars("potential");
  const auto forces = frame.vectors("forces");
  const double energy = frame.number("energy");
  CHECK(reference::rms_difference(result.potentials, potentials) <
        tolerance * reference::rms(potentials));
  CHECK(reference::rms_difference(result.forces, forces) <
        tolerance * (reference::rms(forces) + 1));
  CHECK(result.energy == Approx(energy).epsilon(tolerance));
  CHECK(reference::rms_difference(result.virial.rows, frame.matrix("virial").rows) <
        tolerance * std::abs(energy));
}

}  // namespace cellfmm::test
