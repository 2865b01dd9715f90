#include "cellfmm/cells/sweep_plan.hpp"

#include <algorithm>
#include <vector>

#include "cellfmm/cells/cell_field.hpp"
#include "cellfmm/fmm/tree_plan.hpp"
#include "support/catch.hpp"
#include "support/cells.hpp"

namespace cellfmm::test {
namespace {

/// The plans of all ranks, run in one process on cells that hold their own index.
class Replay {
 public:
  Replay(const Sweeps& sweeps, const Int3& ranks, const Int3& cells)
      : ranks_{{0, 0, 0}, ranks}, cells_(cells), plans_(ranks_), fields_(ranks_) {
    ranks_.for_each([&](const Int3& at) {
      plans_[at] = {sweeps, at};
      fields_[at].assign(plans_[at].extent, unknown);
      plans_[at].block.for_each([&](const Int3& c) { fields_[at][c] = original_of(c, cells); });
    });
    for (std::size_t stage = 0; stage < plans_[ranks_.lo].stages.size(); ++stage) {
      run(stage);
    }
  }

  [[nodiscard]] const SweepPlan& plan(const Int3& at) const { return plans_[at]; }

  /// Counts messages without a partner, cells sent too early or twice, and cells left wrong.
  [[nodiscard]] int faults() const {
    int wrong = 0;
    for (const CellField<int>& field : fields_.values()) {
      field.extent().for_each([&](const Int3& c) { wrong += field[c] != original_of(c, cells_); });
    }
    return faults_ + wrong;
  }

 private:
  static constexpr int unknown = -1;

  void run(std::size_t stage) {
    const CellField<CellField<int>> before = fields_;
    int unmatched = 0;
    ranks_.for_each([&](const Int3& at) {
      unmatched += static_cast<int>(plans_[at].stages.at(stage).sends.size());
      for (const SweepPlan::Transfer& in : plans_[at].stages[stage].receives) {
        for (const SweepPlan::Transfer& out : plans_[in.peer].stages.at(stage).sends) {
          if (out.peer == at && out.side == in.side && out.cells.shape() == in.cells.shape()) {
            --unmatched;
            copy(before[in.peer], out.cells, fields_[at], in.cells);
          }
        }
      }
    });
    faults_ += std::abs(unmatched);
  }

  void copy(const CellField<int>& from, const CellBox& out, CellField<int>& to, const CellBox& in) {
    for (int k = 0; k < in.size(); ++k) {
      const Int3 source = out.cell(k), target = in.cell(k);
      if (from.extent().contains(source) && to.extent().contains(target) && to[target] == unknown) {
        to[target] = from[source];
      } else {
        ++faults_;
      }
    }
  }

  CellBox ranks_;
  Int3 cells_;
  CellField<SweepPlan> plans_;
  CellField<CellField<int>> fields_;
  int faults_ = 0;
};

/// Whether an extent holds a range of cells along an axis, as far as there are any.
bool holds(const CellBox& extent, int axis, Range wanted, int cells, bool periodic) {
  if (periodic) {
    return hull(extent.along(axis), wanted) == extent.along(axis);
  }
  return 0 <= extent.lo[axis] && extent.lo[axis] <= std::max(wanted.begin, 0) &&
         std::min(wanted.end, cells) <= extent.hi[axis] && extent.hi[axis] <= cells;
}

}  // namespace

TEST_CASE("Sweeps fill any halo of any blocks") {
  const int trial = GENERATE(range(0, 200));
  CAPTURE(trial);
  Random random({.seed = 3, .id = trial});
  const Int3 ranks = Int3{1, 1, 1} + random_below(random, {4, 4, 4});
  const Decomposition decomposition = random_decomposition(random, ranks, 6);
  // Halos may be deeper than a block, and than the whole grid.
  const HaloWidths widths{random_below(random, {8, 4, 4}), random_below(random, {4, 4, 8})};
  const Replay replay(make_sweeps(decomposition, widths), ranks, decomposition.cells());
  CHECK(replay.faults() == 0);
  int lacking = 0;
  CellBox{{0, 0, 0}, ranks}.for_each([&](const Int3& at) {
    const CellBox block = decomposition.block(at);
    lacking += replay.plan(at).block != block;
    for (int axis = 0; axis < 3 && !block.empty(); ++axis) {
      lacking += !holds(replay.plan(at).extent, axis,
                        {block.lo[axis] - widths.below[axis], block.hi[axis] + widths.above[axis]},
                        decomposition.cells()[axis], decomposition.periodic()[axis]);
    }
  });
  CHECK(lacking == 0);
}

TEST_CASE("Sweeps fill the halo of coarse cells that several ranks hold") {
  const int trial = GENERATE(range(0, 60));
  CAPTURE(trial);
  Random random({.seed = 4, .id = trial});
  const int coarsening = 1 << trial % 3;
  const Int3 ranks = Int3{1, 1, 1} + random_below(random, {9, 3, 3});
  const Int3 cells = 2 * (Int3{1, 1, 1} + random_below(random, {3, 2, 2}));
  const Periodicity periodic{trial % 4 > 0, true, trial % 5 > 0};
  const Decomposition decomposition{coarsening * cells, ranks, periodic};
  const Int3 reach{1 + trial % 2, 1, 1};
  const Replay replay(multipole_sweeps(decomposition, coarsening, reach), ranks, cells);
  CHECK(replay.faults() == 0);
  int lacking = 0;
  CellBox{{0, 0, 0}, ranks}.for_each([&](const Int3& at) {
    decomposition.block(at).for_each([&](const Int3& leaf) {
      for (int axis = 0; axis < 3; ++axis) {
        const int parent = leaf[axis] / coarsening / 2;
        lacking += !holds(replay.plan(at).extent, axis,
                          {2 * (parent - reach[axis]), 2 * (parent + reach[axis] + 1)}, cells[axis],
                          periodic[axis]);
      }
    });
  });
  CHECK(lacking == 0);
}

TEST_CASE("Each hop of a halo is one message to a face neighbour") {
  const Decomposition decomposition{{10, 10, 10}, {5, 5, 5}};
  const auto [widths, messages] = GENERATE(table<HaloWidths, int>(
      {{{0, 0}, 0}, {{2, 2}, 6}, {{0, 1}, 3}, {{3, 3}, 12}, {{{5, 0, 0}, {0, 0, 1}}, 4}}));
  const Int3 at{2, 2, 2};
  int sent = 0;
  for (const SweepPlan::Stage& stage : SweepPlan(make_sweeps(decomposition, widths), at).stages) {
    for (const SweepPlan::Transfer& transfer : stage.sends) {
      CHECK(norm2(transfer.peer - at) == 1);
      ++sent;
    }
  }
  CHECK(sent == messages);
  CHECK_THROWS_WITH(make_sweeps(decomposition, {-1, 1}), Contains("negative"));
}

}  // namespace cellfmm::test
