#include <functional>
#include <limits>
#include <set>

#include "helpers.hpp"

namespace cellfmm::test {
namespace {

std::size_t count_listed(const Model& model, const auto list) {
  std::size_t count = 0;
  for (const int kind : model.atoms.kind) {
    count += (model.topology.kinds[kind].*list).size();
  }
  return count;
}

}  // namespace

TEST_CASE("Water has three kinds, and no terms unless it is flexible") {
  System system = water_box(90);
  system.force_field.angles = {{400, 1.8}};
  for (std::int64_t o = 0; o < system.size(); o += 3) {
    system.angles.push_back({{o + 1, o, o + 2}, 0});
  }
  const Model rigid = assemble(system);
  REQUIRE(rigid.topology.kinds.size() == 3);
  CHECK(rigid.topology.constraint_count == 90);
  CHECK(rigid.topology.reach == 0);
  for (int site = 0; site < 3; ++site) {
    const AtomKind& kind = rigid.topology.kinds[site];
    CHECK(kind.group_size == (site == 0 ? 3 : 0));
    CHECK(kind.skipped == 2 - site);
    CHECK(kind.excluded.size() == 2);
    CHECK_FALSE(kind.linked);
    CHECK(kind.bonds.size() + kind.angles.size() + kind.corrections.size() == 0);
  }

  const Model flexible = assemble(system, {.constrain_hydrogens = false});
  CHECK(flexible.topology.constraint_count == 0);
  CHECK(flexible.atoms.id == rigid.atoms.id);
  CHECK(count_listed(flexible, &AtomKind::bonds) == 90);
  CHECK(count_listed(flexible, &AtomKind::angles) == 30);

  std::erase_if(system.bonds_to_hydrogen, [](const Term<2>& bond) { return bond.type == 1; });
  const Model hinged = assemble(system);
  CHECK(hinged.topology.constraint_count == 60);
  CHECK(count_listed(hinged, &AtomKind::angles) == 30);
}

TEST_CASE("Each group is a heavy atom and then its hydrogens") {
  System system = small_solution();
  system.masses[3] = 0.9;  // Lighter than its hydrogens, which also come before it.
  const Model model = assemble(system);
  int left = 0;
  for (int i = 0; i < model.atoms.size(); ++i) {
    const int group_size = model.topology.kinds[model.atoms.kind[i]].group_size;
    REQUIRE((group_size > 0) == (left == 0));
    REQUIRE((system.elements[model.atoms.id[i]] == "H") == (left > 0));
    left += group_size - 1;
  }
  CHECK(left == 0);
  CHECK(model.topology.constraint_count == std::ssize(system.bonds_to_hydrogen));
}

TEST_CASE("Torsions on the same atoms are merged, and those with no force are dropped") {
  const System system = chain_in_vacuum();
  std::set<std::array<std::int64_t, 4>> distinct;
  for (const auto& [a, type] : system.torsions) {
    if (system.force_field.torsions[type].k != 0) {
      distinct.insert(std::min(a, {a[3], a[2], a[1], a[0]}));
    }
  }
  const Model model = assemble(system);
  CHECK(count_listed(model, &AtomKind::torsions) == distinct.size());
  CHECK(model.topology.torsion_series.size() == 3);
  CHECK(count_listed(model, &AtomKind::bonds) == system.bonds.size());
  CHECK(count_listed(model, &AtomKind::excluded) == 2 * system.exclusions.size());
}

TEST_CASE("Kinds repeat along a polymer, and the reach is that of three straight bonds") {
  const Topology shorter = assemble(chain_in_vacuum({.backbone = 30})).topology;
  const Topology longer = assemble(chain_in_vacuum({.backbone = 300})).topology;
  CHECK(longer.kinds.size() == shorter.kinds.size());
  CHECK(longer.reach > 3 * 0.152 + 0.03);
  CHECK(longer.reach < 3 * 0.152 + 0.07);

  System stretched = chain_in_vacuum();
  stretched.positions.back().x += 1;
  CHECK(assemble(stretched).topology.reach > 1);
}

TEST_CASE("Molecules that were wrapped atom by atom are made whole") {
  const System& whole = small_solution();
  const Model expected = assemble(whole);
  for (int i = 0; i < expected.atoms.size(); ++i) {
    REQUIRE(expected.atoms.position[i] == whole.positions[expected.atoms.id[i]]);
  }

  System wrapped = whole;
  const double edge = whole.box.vectors[0].x;
  for (Vec3d& x : wrapped.positions) {
    x -= edge * Vec3d{std::floor(x.x / edge), std::floor(x.y / edge), std::floor(x.z / edge)};
  }
  const Model model = assemble(wrapped);
  for (int i = 0; i < model.atoms.size(); ++i) {
    wrapped.positions[model.atoms.id[i]] = model.atoms.position[i];
  }
  double error = 0;
  for (const auto& [a, b] : whole.exclusions) {
    error = worse(error, norm(wrapped.positions[a] - wrapped.positions[b] -
                              (whole.positions[a] - whole.positions[b])));
  }
  CHECK(error < 1e-14);
}

TEST_CASE("The ranks' shares of a tiled system hold each atom once") {
  System system = small_solution();
  system.box.vectors[2].x = 0.3;
  system.velocities = system.positions;
  const int ranks = GENERATE(1, 7);
  std::vector<int> seen(6 * system.size());
  double error = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto [topology, box, atoms] = assemble(system, {.replicate = {2, 1, 3}}, {rank, ranks});
    CHECK(topology.atom_count == 6 * system.size());
    CHECK(topology.constraint_count == 6 * std::ssize(system.bonds_to_hydrogen));
    CHECK(box.vectors[2] == 3.0 * system.box.vectors[2]);
    CHECK(atoms.size() == Approx(6.0 * system.size() / ranks).epsilon(0.05));
    CHECK(topology.kinds[atoms.kind[0]].group_size > 0);
    for (int i = 0; i < atoms.size(); ++i) {
      const std::int64_t tile = atoms.id[i] / system.size(), index = atoms.id[i] % system.size();
      const Vec3d shift =
          vec_cast<double>(Vec3<std::int64_t>{tile / 3, 0, tile % 3}) * system.box.vectors;
      error =
          worse(error, norm(atoms.position[i] - system.positions[index] - shift) +
                           norm(atoms.velocity[i] - system.velocities[index]) +
                           std::abs(topology.kinds[atoms.kind[i]].charge - system.charges[index]));
      ++seen.at(atoms.id[i]);
    }
  }
  CHECK(error < 1e-14);
  CHECK(std::ranges::count(seen, 1) == std::ssize(seen));
}

TEST_CASE("A system or a share may be empty") {
  CHECK(assemble(System{}).atoms.size() == 0);
  CHECK(assemble(water_box(3), {}, {0, 2}).atoms.size() == 0);
  CHECK(assemble(water_box(3), {}, {1, 2}).atoms.size() == 3);
}

TEST_CASE("A faulty system is refused with the reason") {
  const auto refuses = [](const char* reason, const std::function<void(System&)>& spoil) {
    System system = small_solution();
    spoil(system);
    CHECK_THROWS_WITH(assemble(system), Contains(reason));
  };
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  refuses("position of atom 5 is not finite", [](System& s) { s.positions[4].y = nan; });
  refuses("charge of atom 1 is not finite", [](System& s) { s.charges[0] = nan; });
  refuses("atom 3 has no mass", [](System& s) { s.masses[2] = 0; });
  refuses("mass of atom 3 is -1", [](System& s) { s.masses[2] = -1; });
  refuses("but 1 velocities", [](System& s) { s.velocities.resize(1); });
  refuses("Lennard-Jones type 100 of 7", [](System& s) { s.lj_types[0] = 99; });
  refuses("not symmetric in types 1 and 2", [](System& s) { s.force_field.lj[1].c6 = 1; });
  refuses("angle type 2 has a parameter", [](System& s) { s.force_field.angles[1].k = nan; });
  refuses("angle 1 names atom 10000 of", [](System& s) { s.angles[0].atoms[2] = 9999; });
  refuses("exclusion 1 names atom 2 twice", [](System& s) { s.exclusions[0] = {1, 1}; });
  refuses("bond 1 has type 0 of", [](System& s) { s.bonds[0].type = -1; });
  refuses("periodicity 7", [](System& s) { s.force_field.torsions[0].periodicity = 7; });
  refuses("the box is flat", [](System& s) { s.box.vectors[1] = {}; });
  refuses("more than half the box", [](System& s) { s.box = Box::periodic({3, 3, 0.3}); });
  refuses("make no triangle", [](System& s) { s.force_field.bonds[1].rest = 0.2; });
  refuses("given twice", [](System& s) { s.bonds_to_hydrogen.push_back({{0, 3}, 0}); });
  refuses("the most supported in one group", [](System& s) {
    s.bonds_to_hydrogen.insert(s.bonds_to_hydrogen.end(), s.bonds.begin(), s.bonds.end());
  });

  CHECK_THROWS_WITH(assemble(chain_in_vacuum(), {.replicate = {1, 2, 1}}), Contains("along y"));
  CHECK_THROWS_WITH(assemble(small_solution(), {.replicate = {1, 0, 1}}), Contains("at least 1"));
  CHECK_THROWS_WITH(assemble(small_solution(), {.replicate = {999, 999, 999}}),
                    Contains("too many"));
}

}  // namespace cellfmm::test
