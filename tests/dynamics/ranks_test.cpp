#include <cstdint>
#include <string>
#include <vector>

#include "dynamics/rig.hpp"
#include "md/helpers.hpp"

namespace cellfmm::test {
namespace {

/// Checks that all ranks, with forces returned and recomputed, get what rank 0 gets alone.
void check_against_one_rank(const System& system, Setup setup) {
  const bool judges = world().rank() == 0;
  Setup single = setup;
  single.step.layout.ranks.reset();
  const Evaluation expected = judges ? evaluate<double>(alone(), system, single) : Evaluation{};
  for (const CrossRank cross_rank : {CrossRank::returned, CrossRank::recomputed}) {
    CAPTURE(cross_rank);
    setup.step.layout.cross_rank = cross_rank;
    Rig<double> rig(world(), system, setup);
    for (const int threads : {1, 2}) {
      CAPTURE(threads);
      const WithThreads with(threads);
      if (const Evaluation got = rig.evaluate(); judges) {
        check_same_to_rounding(got, expected);
      }
    }
  }
}

/// What all ranks together send during `work()`. Collective.
template <class Work>
Traffic traffic_of(const Work& work) {
  const Traffic before = world().traffic();
  work();
  const Traffic after = world().traffic();
  return {world().sum(after.messages - before.messages), world().sum(after.bytes - before.bytes),
          world().max(after.collectives - before.collectives)};
}

}  // namespace

TEST_CASE("Forces do not depend on the ranks, the threads or who computes a pair", "[mpi]") {
  const int depth = GENERATE(0, 1, 2);
  CAPTURE(depth);
  // In the 2 nm box, 7 ranks in a row have 4 cells among them.
  if (depth == 1 || few_ranks(8)) {
    check_against_one_rank(solution(), fixed({4, 4, 4}, depth, 4, 1));
  }
}

TEST_CASE("Nor do they in other boxes and layouts", "[mpi]") {
  if (!few_ranks(7)) {
    return;
  }
  Setup setup = fixed({2, 4, 6}, 1, 3, 0.7);
  System system = tiny_solution();
  SECTION("with two layers of near cells, and ranks in a row along x") {
    setup.step.layout.separation = 2;
    setup.step.layout.ranks = Int3{world().size(), 1, 1};
  }
  SECTION("triclinic") { system = in_triclinic_box(system); }
  SECTION("no box") {
    system = without_box(system);
    setup.step.cutoff = 0;
  }
  check_against_one_rank(system, setup);
}

TEST_CASE("A chain over a corner keeps all its terms with a tiny cutoff", "[mpi]") {
  if (!few_ranks(8)) {
    return;
  }
  // The cells are so small that torsions reach beyond the near ones.
  System system = chain_in_vacuum({.backbone = 9});
  system.box = Box::periodic({1.6, 1.6, 1.6});
  std::ranges::fill(system.charges, 0);
  Setup setup = fixed({12, 12, 12}, 0, 1, 0.01);
  setup.step.layout.cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  check_close(evaluate<double>(world(), system, setup), Plain(system).add_bonded().result(), 1e-6,
              1e-9, 1e-6);
}

TEST_CASE("Recomputed forces, and the way down the tree, send nothing", "[mpi]") {
  if (!few_ranks(8)) {
    return;
  }
  const CrossRank cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  Setup setup = fixed({4, 4, 4}, 2, 2, 0.7);
  setup.step.layout.cross_rank = cross_rank;
  Rig<float> rig(world(), tiny_solution(), setup);
  Particles<float>& particles = rig.domain.particles();
  const bool several = world().size() > 1;

  const Traffic positions = traffic_of([&] { rig.domain.update(); });
  const Traffic up = traffic_of([&] {
    rig.fmm.upward(particles);
    rig.fmm.across(particles);
  });
  const Traffic down = traffic_of([&] {
    rig.fmm.downward(particles);
    rig.fmm.evaluate(particles, particles.forces.total());
    rig.pairs.add_forces(rig.domain);
    rig.bonded.add_forces(rig.domain);
  });
  const Traffic forces = traffic_of([&] { rig.domain.collect_forces(); });
  CHECK((positions.messages > 0) == several);
  CHECK((up.messages > 0) == several);
  CHECK(down.messages == 0);
  CHECK(forces.messages == (cross_rank == CrossRank::returned ? positions.messages : 0));
  CHECK(positions.collectives + down.collectives + forces.collectives == 0);
  CHECK(up.collectives <= (rig.fmm.layout().share_top ? 2 : 1));
}

TEST_CASE("A run takes the same course on any ranks, while atoms migrate", "[mpi]") {
  if (!few_ranks(4)) {
    return;
  }
  Setup setup = fixed({3, 3, 3}, 0, 5, 0.7);
  setup.assembly.constrain_hydrogens = true;
  const auto course = [&](const Communicator& comm) {
    Rig<double> rig(comm, tiny_solution(), setup);
    rig.start();
    const std::int64_t first = rig.domain.generation();
    rig.advance(30);
    CHECK(rig.domain.generation() > first);
    return rig.positions();
  };
  if (const std::vector<Vec3d> got = course(world()); world().rank() == 0) {
    CHECK(reference::rms_difference(got, course(alone())) < 1e-11);
  }
}

}  // namespace cellfmm::test
