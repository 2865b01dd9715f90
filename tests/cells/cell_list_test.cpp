#include "cellfmm/cells/cell_list.hpp"

#include <numeric>
#include <vector>

#include "support/catch.hpp"
#include "support/cells.hpp"

namespace cellfmm::test {

TEST_CASE("A cell list holds each atom once, by cell and then in its first order") {
  const CellBox block{{-1, 2, 0}, {3, 5, 2}};
  Random random({.seed = 1});
  CellList list;
  for (const int count : {200, 0, 1, 30}) {  // One list serves them all.
    CAPTURE(count);
    std::vector<Int3> cells(count);
    CellField<std::vector<int>> expected(block);
    for (int i = 0; i < count; ++i) {
      cells[i] = block.lo + random_below(random, block.shape());
      expected[cells[i]].push_back(i);
    }
    list.build(cells, block);
    std::vector<int> atoms(count);
    std::iota(atoms.begin(), atoms.end(), 0);
    const std::vector<int> sorted = list.arrange(atoms);
    REQUIRE(list.slot_count() == count);
    block.for_each([&](const Int3& cell) {
      const auto first = sorted.begin() + list.tag(cell);
      CHECK(std::vector<int>(first, first + list.na_per_cell(cell)) == expected[cell]);
    });
    const Int3 last{2, 3, 1};
    CHECK(list.slots({-1, 3, 1}, 4) ==
          Range{list.tag({-1, 3, 1}), list.tag(last) + list.na_per_cell(last)});
  }
  CHECK_THROWS_WITH(list.build(std::vector{block.hi}, block), Contains("outside"));
}

TEST_CASE("Each cell is in the block of its owner and in no other") {
  Random random({.seed = 2});
  for (int trial = 0; trial < 50; ++trial) {
    const Int3 ranks = Int3{1, 1, 1} + random_below(random, {5, 5, 5});
    const Decomposition decomposition = random_decomposition(random, ranks, 7);
    int held = 0, misowned = 0;
    CellBox{{0, 0, 0}, ranks}.for_each([&](const Int3& position) {
      decomposition.block(position).for_each([&](const Int3& cell) {
        ++held;
        misowned += decomposition.owner(cell) != position;
      });
    });
    CHECK(held == product(decomposition.cells()));
    CHECK(misowned == 0);
  }
}

TEST_CASE("Even blocks differ by at most one cell") {
  const Int3 cells{10, 3, 7}, ranks{4, 5, 7};
  const Decomposition decomposition{cells, ranks};
  for (int axis = 0; axis < 3; ++axis) {
    for (int p = 0; p < ranks[axis]; ++p) {
      const int lack = largest_block(cells, ranks)[axis] - decomposition.owned(axis, p).size();
      CHECK((lack == 0 || lack == 1));
    }
  }
}

TEST_CASE("Cuts that do not rise from zero are refused") {
  using Cuts = std::vector<int>;
  const Cuts cuts = GENERATE(Cuts{}, Cuts{0, 0}, Cuts{1, 4}, Cuts{0, 3, 2});
  CHECK_THROWS_AS(Decomposition({cuts, {0, 4}, {0, 4}}, Periodicity{}), Error);
}

TEST_CASE("The best grid of ranks follows the cells") {
  CHECK(best_rank_shape(8, {12, 12, 12}) == Int3{2, 2, 2});
  CHECK(best_rank_shape(7, {12, 12, 12}) == Int3{1, 1, 7});
  CHECK(best_rank_shape(4, {40, 4, 4}) == Int3{4, 1, 1});
  CHECK(best_rank_shape(4, {40, 4, 4}, 1) == Int3{1, 1, 4});
}

}  // namespace cellfmm::test
