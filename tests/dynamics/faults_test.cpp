#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "cellfmm/md/overlap.hpp"
#include "dynamics/rig.hpp"

namespace cellfmm::test {
namespace {

/// Ions of alternating charge.
System ions(const Box& box, const std::vector<Vec3d>& positions) {
  System system;
  system.force_field = chain_parts::force_field();
  system.box = box;
  for (const Vec3d& position : positions) {
    chain_parts::add_atom(system, chain_parts::anion, system.size() % 2 == 0 ? 1 : -1, position);
  }
  return system;
}

/// Changes the position of an atom on the one rank that owns it.
template <class Change>
void tamper(Atoms& atoms, std::int64_t id, const Change& change) {
  if (const auto found = std::ranges::find(atoms.id, id); found != atoms.id.end()) {
    change(atoms.position[found - atoms.id.begin()]);
  }
}

}  // namespace

TEST_CASE("No, one and two atoms give the exact answer", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  const Box box = GENERATE(Box::periodic({2, 2, 2}), Box::open());
  const int count = GENERATE(0, 1, 2);
  CAPTURE(box.periodic_axes(), count);
  std::vector<Vec3d> positions{{-1e-17, 0, 1}, {0.3, 1.8, 1.3}};
  positions.resize(count);
  const System system = ions(box, positions);
  const Evaluation got = evaluate<double>(world(), system, {.step = {.force_error = 1e-3}});
  check_close(got, evaluate_plainly(system, box.periodic_axes() > 0 ? 1 : 0), 1e-3, 1e-3, 1e-2);
  if (count == 1 && box.periodic_axes() > 0) {
    CHECK(got.total().energy == Approx(-2.837297479 / 4 * units::coulomb).epsilon(1e-5));
  }
}

TEST_CASE("Two atoms across each face feel each other once", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  const Vec3d step = Mat3::identity()[GENERATE(0, 1, 2)] * 0.2;
  const System system = ions(Box::periodic({3, 3, 3}), {-step, step});
  // Their force is about 1000.
  check_close(evaluate<double>(world(), system, fixed({3, 3, 3}, 0, 8, 1)),
              evaluate_plainly(system, 1), 5, 1, 5);
}

TEST_CASE("A bad position on one rank is one error on all, and they can go on", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  Rig<float> rig(world(), tiny_solution(), fixed({3, 3, 3}, 0, 3, 0.7));
  const Evaluation before = rig.evaluate();
  const std::int64_t id = tiny_solution().size() - 3;
  const Vec3d good = rig.positions()[id];
  for (const double bad : {std::nan(""), good.x + 0.5, 1e30}) {
    CAPTURE(bad);
    tamper(rig.domain.atoms(), id, [&](Vec3d& position) { position.x = bad; });
    rig.domain.update();
    CHECK_THROWS_WITH(rig.compute_forces(), Contains(message("blown up: atom ", id + 1, ' ')));
    if (!(bad < 10)) {
      CHECK_THROWS_WITH(rig.domain.resort(), Contains(message("atom ", id + 1, " is at")));
    }
    tamper(rig.domain.atoms(), id, [&](Vec3d& position) { position = good; });
    rig.domain.resort();
    check_close(rig.evaluate(), before, 1e-3, 1e-2, 0.1);
  }
}

TEST_CASE("Overlapping atoms are named, across a corner too", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  const double gap = GENERATE(0.0, 0.01);
  const System system =
      ions(Box::periodic({3, 3, 3}), {{1, 1, 1}, {gap, -gap, gap}, {3 - gap, gap, -gap}});
  Rig<float> rig(world(), system, fixed({3, 3, 3}, 0, 2, 1));
  CHECK_THROWS_WITH(require_no_overlap(rig.domain), Contains("atoms 2 and 3 overlap"));
  if (gap == 0) {
    CHECK_THROWS_WITH(rig.evaluate(), Contains("not finite"));
  }
}

TEST_CASE("A molecule that is torn apart is an error", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  Setup setup = fixed({3, 3, 3}, 0, 2, 0.5);
  setup.step.layout.cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  System system = chain_in_vacuum();
  system.box = Box::periodic({6, 6, 6});
  Rig<float> rig(world(), system, setup);
  // A carbonyl oxygen, which is a group of its own.
  const auto id = std::ranges::find(system.charges, -0.5) - system.charges.begin();
  tamper(rig.domain.atoms(), id, [](Vec3d& position) { position += {3, 3, 3}; });
  rig.domain.resort();
  CHECK_THROWS_WITH(rig.evaluate(), Contains("torn away"));
}

TEST_CASE("Options that differ between ranks, or that cannot be met, are one error", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  const System system = ions(Box::periodic({3, 3, 3}), {{1, 1, 1}});
  const auto make = [&](const StepOptions& options) {
    make_domain<float>(world(), system, {options});
  };
  CHECK_THROWS_WITH(make({.force_error = 1e-4}), Contains("out of reach"));
  CHECK_THROWS_WITH(make({.cutoff = -1}), Contains("cutoff"));
  CHECK_THROWS_WITH(make({.layout = {.ranks = Int3{1, 1, world().size() + 1}}}), Contains("ranks"));
  if (world().size() > 1) {
    CHECK_THROWS_WITH(make({.cutoff = world().rank() == 1 ? 0.9 : 1}),
                      Contains("same on all ranks"));
  }
}

}  // namespace cellfmm::test
