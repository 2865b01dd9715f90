#include <string>

#include "cellfmm/io/xyz.hpp"
#include "solver/harness.hpp"
#include "support/shared.hpp"

namespace cellfmm::test {
namespace {

TEST_CASE("every reference case meets every tolerance", "[mpi][shared]") {
  for (const std::string name : {"caesium_chloride", "cloud_wall", "droplet", "net_charge",
                                 "plummer", "rock_salt", "single_charge", "slab", "water_1x2x5",
                                 "water_cubic", "water_octahedron", "water_unwrapped", "wire"}) {
    const XyzFrame frame = read_xyz(shared_path("reference/coulomb/" + name + ".xyz"));
    const Charges charges{frame.box, frame.positions, frame.charges()};
    const reference::Result expected{frame.scalars("potential"), frame.vectors("forces"),
                                     frame.number("energy"), frame.matrix("virial")};
    for (const double tolerance : {1e-3, 1e-6, 1e-9}) {
      INFO(name << " at " << tolerance);
      check_answer(charges, solve_all(charges, {.tolerance = tolerance}), expected, tolerance);
    }
    if (world().size() == 1) {
      INFO(name << " in single precision");
      check_answer(charges, solve_all<float>(charges, {.tolerance = 1e-5}), expected, 1e-5);
    }
  }
}

}  // namespace
}  // namespace cellfmm::test
