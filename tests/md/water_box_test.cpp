#include "cellfmm/md/water_box.hpp"

#include "cellfmm/reference/ewald.hpp"
#include "helpers.hpp"

namespace cellfmm::test {
namespace {

/// Calls `visit(distance)` for each pair of oxygens.
void for_each_oxygen_pair(const System& water, const auto& visit) {
  const MinimumImage nearest(water.box);
  for (std::int64_t i = 0; i < water.size(); i += 3) {
    for (std::int64_t j = 0; j < i; j += 3) {
      visit(norm(nearest(water.positions[i] - water.positions[j])));
    }
  }
}

}  // namespace

TEST_CASE("A water box has the size, density and shape asked for, and no clashes") {
  const std::int64_t atoms = GENERATE(2, 7, 27, 100, 3011);
  const System water = water_box(atoms);
  CHECK(water.size() == 3 * std::llround(atoms / 3.0));
  CHECK(water.size() / 3.0 * 18.016 * 1.66053907e-3 / water.box.volume() == Approx(0.99));

  double strain = 0, closest = 1;
  for (const auto& [ends, type] : water.bonds_to_hydrogen) {
    strain = worse(strain, std::abs(norm(water.positions[ends[0]] - water.positions[ends[1]]) -
                                    water.force_field.bonds[type].rest));
  }
  for_each_oxygen_pair(water, [&](double r) { closest = std::min(closest, r); });
  CHECK(strain < 1e-13);
  CHECK(closest > 0.235);
}

TEST_CASE("A water box has about the energy of the liquid") {
  const System water = water_box(750, 3);
  reference::Options options{.accuracy = 1e-4};
  for (const auto& [i, j] : water.exclusions) {
    options.scaled_pairs.push_back({i, j, 0});
  }
  double energy = units::coulomb *
                  reference::coulomb(water.box, water.positions, water.charges, options).energy;
  for_each_oxygen_pair(water, [&](double r) {
    energy += tip3p::c12 / std::pow(r, 12) - tip3p::c6 / std::pow(r, 6);
  });
  CHECK(energy / 250 == Approx(-39.6).margin(1.5));  // 1 kJ/mol is worth 13 K.
}

TEST_CASE("A water box depends on its seed alone, and must hold a molecule") {
  CHECK(water_box(30, 1).positions == water_box(30, 1).positions);
  CHECK(water_box(30, 1).positions != water_box(30, 2).positions);
  CHECK_THROWS_WITH(water_box(1), Contains("no molecule"));
  CHECK_THROWS_WITH(water_box(std::int64_t{1} << 40), Contains("too large"));
}

}  // namespace cellfmm::test
