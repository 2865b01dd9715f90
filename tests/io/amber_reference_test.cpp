#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string>

#include "cellfmm/core/units.hpp"
#include "cellfmm/io/amber.hpp"
#include "cellfmm/io/xyz.hpp"
#include "support/catch.hpp"
#include "support/shared.hpp"

namespace cellfmm::test::amber_reference {

System read_case(const std::string& name) {
  const std::filesystem::path folder = shared_path("reference/amber") / name;
  return read_amber(folder / "system.prmtop", folder / "system.inpcrd");
}

struct Energies {
  double bond = 0, angle = 0, dihedral = 0, lj = 0, coulomb = 0;
};

/// Molecules are whole in these files, so no image is needed.
Vec3d between(const System& s, std::int64_t from, std::int64_t to) {
  return s.positions[to] - s.positions[from];
}

void add_bonded(const System& s, Energies& sum) {
  const auto harmonic = [](const Harmonic& h, double x) {
    return h.k / 2 * std::pow(x - h.rest, 2);
  };
  for (const auto* bonds : {&s.bonds, &s.bonds_to_hydrogen}) {
    for (const auto& [a, type] : *bonds) {
      sum.bond += harmonic(s.force_field.bonds[type], norm(between(s, a[0], a[1])));
    }
  }
  for (const auto& [a, type] : s.angles) {
    const Vec3d u = between(s, a[1], a[0]), v = between(s, a[1], a[2]);
    sum.angle += harmonic(s.force_field.angles[type], std::atan2(norm(cross(u, v)), dot(u, v)));
  }
  for (const auto& [a, type] : s.torsions) {
    const Vec3d u = between(s, a[0], a[1]), v = between(s, a[1], a[2]), w = between(s, a[2], a[3]);
    const double phi = std::atan2(norm(v) * dot(u, cross(v, w)), dot(cross(u, v), cross(v, w)));
    const Torsion& t = s.force_field.torsions[type];
    sum.dihedral += t.k * (1 + std::cos(t.periodicity * phi - t.phase));
  }
}

/// The Coulomb energy is right only without a box.
void add_pairs(const System& s, double cutoff, Energies& sum) {
  const ForceField& field = s.force_field;
  const auto add = [&](std::int64_t i, std::int64_t j, double r, const ScaledPair& pair) {
    sum.lj += pair.lj.c12 / std::pow(r, 12) - pair.lj.c6 / std::pow(r, 6);
    sum.coulomb += units::coulomb * pair.coulomb_scale * s.charges[i] * s.charges[j] / r;
  };
  for (const auto& [a, type] : s.scaled_pairs) {
    add(a[0], a[1], norm(between(s, a[0], a[1])), field.scaled_pairs[type]);
  }
  const MinimumImage nearest(s.box);
  for (std::int64_t i = 0; i < s.size(); ++i) {
    for (std::int64_t j = i + 1; j < s.size(); ++j) {
      const double r = norm(nearest(between(s, i, j)));
      if ((cutoff == 0 || r < cutoff) &&
          !std::binary_search(s.exclusions.begin(), s.exclusions.end(), std::array{i, j})) {
        add(i, j, r, {.lj = field.lj[s.lj_types[i] * field.lj_types + s.lj_types[j]]});
      }
    }
  }
}

TEST_CASE("The AMBER reference cases are read with their elements, boxes and energies",
          "[shared]") {
  const std::string name = GENERATE(as<std::string>{}, "alanine_dipeptide", "dhfr", "water",
                                    "octahedron", "net_charge", "nbfix", "vacuum");
  CAPTURE(name);
  const System system = read_case(name);
  const XyzFrame expected = read_xyz(shared_path("reference/amber") / name / "expected.xyz");
  const auto energy = [&](const char* key) {
    return Approx(expected.number(key)).epsilon(1e-9).margin(1e-9);
  };

  REQUIRE(system.positions.size() == expected.size());
  CHECK(system.elements == expected.species);
  CHECK(system.velocities.empty() == (name != "dhfr" && name != "water"));
  CHECK(system.box.is_periodic == expected.box.is_periodic);
  double largest = 0;
  for (int axis = 0; axis < system.box.periodic_axes(); ++axis) {
    largest = std::max(largest, norm(system.box.vectors[axis] - expected.box.vectors[axis]));
  }
  for (std::int64_t i = 0; i < system.size(); ++i) {
    largest = std::max(largest, norm(system.positions[i] - expected.positions[i]));
  }
  CHECK(largest < 1e-10);

  Energies sum;
  add_bonded(system, sum);
  CHECK(sum.bond == energy("bond"));
  CHECK(sum.angle == energy("angle"));
  CHECK(sum.dihedral == energy("dihedral"));
  if (system.size() < 3000) {
    add_pairs(system, expected.number("cutoff"), sum);
    CHECK(sum.lj == energy("lj"));
  }
  if (system.box == Box::open()) {
    CHECK(sum.coulomb == energy("coulomb"));
  }
}

}  // namespace cellfmm::test::amber_reference
