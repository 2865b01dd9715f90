// Sweep plans and cuts, checked in one process.

#include <random>
#include <set>

#include "cellfmm/cells/balance.hpp"
#include "cellfmm/fmm/tree_plan.hpp"
#include "cellfmm/md/water_box.hpp"
#include "support/catch.hpp"

namespace cellfmm::test::plans {

Int3 wrapped(const Int3& c, const Int3& n) {
  return {floor_mod(c.x, n.x), floor_mod(c.y, n.y), floor_mod(c.z, n.z)};
}

/// Runs the plans of all ranks, on values that are the index of their cell.
struct Machine {
  Machine(const Sweeps& sweeps, const Int3& cells)
      : grid{{}, cells},
        ranks{{}, {sweeps[0].positions(), sweeps[1].positions(), sweeps[2].positions()}},
        sent(ranks.size()) {
    ranks.for_each([&](const Int3& position) {
      const SweepPlan& plan = plans.emplace_back(sweeps, position);
      CellField<int>& field = fields.emplace_back(plan.extent, -1);
      plan.block.for_each([&](const Int3& cell) { field[cell] = grid.index(cell); });
    });
    for (std::size_t stage = 0; stage < plans[0].stages.size(); ++stage) {
      for (int rank = 0; rank < ranks.size(); ++rank) {
        unmatched += static_cast<int>(plans[rank].stages[stage].receives.size());
        for (const SweepPlan::Transfer& send : plans[rank].stages[stage].sends) {
          deliver(stage, rank, send);
        }
      }
    }
  }

  void deliver(std::size_t stage, int rank, const SweepPlan::Transfer& send) {
    const int peer = ranks.index(send.peer);
    ++sent[rank];
    const auto& receives = plans[peer].stages[stage].receives;
    const auto receive = std::ranges::find_if(receives, [&](const SweepPlan::Transfer& r) {
      return ranks.index(r.peer) == rank && r.side == send.side &&
             r.cells.shape() == send.cells.shape();
    });
    if (receive == receives.end()) {
      ++wrong;
      return;
    }
    --unmatched;
    const Int3 shift = receive->cells.lo - send.cells.lo;
    send.cells.for_each([&](const Int3& cell) {
      wrong += std::exchange(fields[peer][cell + shift], fields[rank][cell]) != -1 ? 1 : 0;
    });
  }

  /// Whether each message has its receiver, and each halo cell got its owner's value once.
  [[nodiscard]] bool sound() const {
    bool all = wrong == 0 && unmatched == 0;
    for (const CellField<int>& field : fields) {
      field.extent().for_each(
          [&](const Int3& c) { all = all && field[c] == grid.index(wrapped(c, grid.hi)); });
    }
    return all;
  }

  CellBox grid;
  CellBox ranks;
  std::vector<SweepPlan> plans;
  std::vector<CellField<int>> fields;
  std::vector<int> sent;
  int wrong = 0;
  int unmatched = 0;
};

TEST_CASE("The multipole halo takes 27 messages where direct exchange takes 882") {
  const Int3 n{10, 10, 10};
  const Decomposition decomposition{n, n};
  const NearList near{Mat3::identity(), 2};
  const Machine machine{multipole_sweeps(decomposition, 1, near.reach()), n};
  CHECK(machine.sound());
  CHECK(std::ranges::min(machine.sent) == 27);
  CHECK(std::ranges::max(machine.sent) == 27);
  CHECK(machine.fields[machine.ranks.index({4, 4, 5})].extent() == CellBox{{0, 0, 0}, n});

  // Directly, a rank asks the owners for what M2L reads, and for its siblings, which M2M reads.
  std::set<std::size_t> message_counts;
  int differences = 0;
  machine.ranks.for_each([&](const Int3& cell) {
    std::set<int> peers;
    for (const Int3& uncle : near.offsets()) {
      for (int octant = 0; octant < 8; ++octant) {
        const Int3 source = 2 * (cell / 2 + uncle) + octant_corner(octant);
        if (source != cell && (uncle == Int3{} || !near.contains(source - cell))) {
          const int owner = machine.ranks.index(decomposition.owner(wrapped(source, n)));
          peers.insert(owner);
          differences += machine.fields[owner][wrapped(source, n)] !=
                         machine.fields[machine.ranks.index(cell)][source];
        }
      }
    }
    message_counts.insert(peers.size());
  });
  CHECK(message_counts == std::set<std::size_t>{882});
  CHECK(differences == 0);
}

TEST_CASE("Sweep plans deliver every halo on 32,768 ranks") {
  const Int3 ranks{32, 32, 32};
  SECTION("of atoms, with blocks that are uneven or empty") {
    const Int3 cells{48, 32, 24};
    const Machine machine{make_sweeps({cells, ranks}, {{2, 2, 0}, 2}), cells};
    CHECK(machine.sound());
    CHECK(std::ranges::max(machine.sent) <= 10);
  }
  SECTION("of multipoles, on levels where a cell is one rank wide, or many") {
    const Int3 cells{64, 64, 64};
    for (const int coarsening : {2, 16}) {
      const Machine machine{multipole_sweeps({cells, ranks}, coarsening, {1, 1, 1}),
                            cells / coarsening};
      CHECK(machine.sound());
      CHECK(std::ranges::max(machine.sent) == 15);
    }
  }
}

TEST_CASE("Cuts give the busiest part the least work that is possible") {
  std::mt19937 random{5};
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::int64_t> work(1 + random() % 9);
    for (std::int64_t& w : work) {
      w = random() % 3 == 0 ? 0 : random() % 50;
    }
    const int n = static_cast<int>(work.size());
    std::int64_t least = std::reduce(work.begin(), work.end());
    CellBox{{}, {n + 1, n + 1, n + 1}}.for_each([&](const Int3& c) {
      if (c.x <= c.y && c.y <= c.z) {
        least = std::min(least, busiest_part(work, std::array{0, c.x, c.y, c.z, n}));
      }
    });
    const std::vector<int> cuts = cuts_by_work(work, 4);
    REQUIRE((std::ranges::is_sorted(cuts) && cuts.front() == 0 && cuts.back() == n));
    REQUIRE(busiest_part(work, cuts) == least);
  }
}

TEST_CASE("Cuts and the shape of the ranks change for a clear gain, and not for a small one") {
  const Decomposition even{{100, 4, 4}, {2, 2, 1}};
  WorkProfile work;
  work.reset(even.cells(), 10);
  work.add({0, 0, 0}, 400);
  CHECK(cuts_by_work(work.planes[0], 2) == std::vector{0, 49, 100});
  CHECK(balanced(even, work) == even);
  work.add({0, 0, 0}, 2800);
  const Decomposition moved = balanced(even, work);
  CHECK(moved.cuts()[0] == std::vector{0, 40, 100});
  CHECK(balanced(moved, work) == moved);

  work.reset({8, 8, 8}, 1);
  CHECK(balanced_rank_shape({2, 2, 2}, work) == Int3{2, 2, 2});
  CellBox{{0, 0, 3}, {8, 8, 4}}.for_each([&](const Int3& cell) { work.add(cell, 100); });
  CHECK(balanced_rank_shape({2, 2, 2}, work).z == 1);
}

TEST_CASE("A rank's share of a water box is made without the rest") {
  const AssembleOptions options{.constrain_hydrogens = GENERATE(true, false),
                                .replicate = {1, 2, 3}};
  const Model expected = assemble(water_box(3011, 4), options, {3, 7});
  const Model model = water_model(3011, 4, options, {3, 7});
  CHECK(model.topology.kinds == expected.topology.kinds);
  CHECK(model.topology.atom_count == expected.topology.atom_count);
  CHECK(model.topology.constraint_count == expected.topology.constraint_count);
  CHECK(model.box.vectors == expected.box.vectors);
  CHECK(model.atoms.kind == expected.atoms.kind);
  CHECK(model.atoms.inverse_mass == expected.atoms.inverse_mass);
  REQUIRE(model.atoms.id == expected.atoms.id);
  double apart = 0;
  for (int i = 0; i < model.atoms.size(); ++i) {
    apart += norm(model.atoms.position[i] - expected.atoms.position[i]);
  }
  CHECK(apart < 1e-11);
}

TEST_CASE("The last of a million ranks gets the end of three billion atoms of water") {
  const Model model = water_model(3'000'000'000, 1, {}, {999'999, 1'000'000});
  CHECK(model.atoms.size() == 3000);
  CHECK(model.atoms.id.back() == 2'999'999'999);
  CHECK_THROWS_WITH(water_model(6'000'000'000), Contains("too large for 1 rank"));
}

}  // namespace cellfmm::test::plans
