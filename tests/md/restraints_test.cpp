#include "cellfmm/md/restraints.hpp"

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/solvent.hpp"
#include "helpers.hpp"
#include "support/force_fields.hpp"

namespace cellfmm::test::restraints {

TEST_CASE("Restraints pull the chosen atoms of every tile back, with the virial of a strain",
          "[mpi]") {
  const Communicator comm(MPI_COMM_WORLD);
  System system = chain_in_vacuum();
  const bool periodic = GENERATE(true, false);
  system.box = periodic ? Box::from_angles({1.8, 1.9, 2}, {80, 95, 100}) : Box::open();
  const Int3 copies = periodic ? Int3{2, 1, 3} : Int3{1, 1, 1};
  Model model = assemble(system, {.replicate = copies}, comm.worker());
  PositionRestraints restraints(system, {7, 2, 7, 11}, 500, copies);
  CHECK(restraints.size() == 3 * product(copies));

  Atoms& atoms = model.atoms;
  const Vec3d shift{0.1, -0.05, 0.02};
  const auto check_forces = [&] {
    std::vector<Vec3d> expected(atoms.size(), Vec3d{1, 1, 1});
    atoms.force = expected;
    for (int i = 0; i < atoms.size(); ++i) {
      const std::int64_t id = atoms.id[i] % system.size();
      expected[i] -= (id == 2 || id == 7 || id == 11 ? 500 : 0) * shift;
    }
    restraints.add_forces(atoms, model.box);
    CHECK(largest_difference(atoms.force, expected) < 1e-9);
  };
  std::ranges::for_each(atoms.position, [&](Vec3d& x) { x += shift; });
  check_forces();
  atoms.for_each_array([](auto& array) { std::ranges::reverse(array); });
  ++atoms.generation;
  check_forces();

  const auto tally_at = [&](const Mat3& strain) {
    Atoms strained = atoms;
    std::ranges::for_each(strained.position, [&](Vec3d& x) { x += x * strain; });
    Tally tally;
    restraints.add_forces(
        strained, {model.box.vectors + model.box.vectors * strain, model.box.is_periodic}, &tally);
    return comm.sum_members(tally);
  };
  const Tally tally = tally_at({});
  CHECK(tally.energy == Approx(static_cast<double>(restraints.size()) * 250 * norm2(shift)));
  for (int k = 0; periodic && k < 9; ++k) {
    Mat3 strain;
    strain[k / 3][k % 3] = 1e-3;
    const double slope = (tally_at(strain).energy - tally_at(strain * -1).energy) / 2e-3;
    CHECK(tally.virial[k / 3][k % 3] == Approx(-slope).epsilon(1e-7));
  }
}

TEST_CASE("The solute is what is not water, an ion or a site") {
  System system = small_solution();
  add_water_sites(system);
  std::vector<std::int64_t> chain(chain_in_vacuum({.backbone = 9}).size());
  std::iota(chain.begin(), chain.end(), 0);
  CHECK(solute_atoms(system) == chain);
  CHECK(find_waters(system).size() == system.sites.size());

  CHECK(PositionRestraints(system, {system.size() - 1}, 1).empty());
  CHECK_THROWS_WITH(PositionRestraints(system, {system.size()}, 1),
                    Contains("cannot restrain atom"));
  CHECK_THROWS_WITH(PositionRestraints(system, {0}, -1), Contains("force constant is -1"));
}

}  // namespace cellfmm::test::restraints
