#include "cellfmm/comm/halo_exchanger.hpp"

#include <cstdint>
#include <functional>
#include <vector>

#include "comm/payload.hpp"
#include "support/catch.hpp"
#include "support/cells.hpp"
#include "support/world.hpp"

namespace cellfmm::test {
namespace {

/// Uneven and empty blocks, open axes, and halos that are lopsided and deeper than a block.
struct Scene {
  explicit Scene(int trial)
      : random({.seed = 8, .id = trial}),
        grid(ProcessGrid<3>::for_cells(world(), Int3{1, 1, 1} + random_below(random, {9, 9, 9}))),
        decomposition(random_decomposition(random, grid.shape(), 7)),
        halo(grid, decomposition,
             {random_below(random, {5, 4, 3}), random_below(random, {3, 4, 5})}) {}

  [[nodiscard]] int original(const Int3& cell) const {
    return original_of(cell, decomposition.cells());
  }

  /// What a rank puts into its copy of a cell, to be scattered.
  [[nodiscard]] std::int64_t gift(const Int3& cell) const {
    return 1 + halo.extent().index(cell) + 10007 * world().rank();
  }

  /// For each cell of the grid, the sum of the gifts to all its copies. Collective.
  [[nodiscard]] std::vector<std::int64_t> all_gifts() const {
    std::vector<std::int64_t> sums(product(decomposition.cells()));
    halo.extent().for_each([&](const Int3& cell) { sums[original(cell)] += gift(cell); });
    world().sum(std::span{sums});
    return sums;
  }

  Random random;
  ProcessGrid<3> grid;
  Decomposition decomposition;
  HaloExchanger halo;
};

}  // namespace

TEST_CASE("A halo of cells takes the owners' values, and gives each of its own back", "[mpi]") {
  const int trial = GENERATE(range(0, 12));
  CAPTURE(trial);
  Scene scene(trial);
  HaloExchanger& halo = scene.halo;
  CellField<Payload> field(halo.extent());
  CellField<std::int64_t> sums(halo.extent());
  halo.block().for_each([&](const Int3& c) { field[c] = payload_of(scene.original(c)); });
  halo.extent().for_each([&](const Int3& c) { sums[c] = scene.gift(c); });
  halo.gather(field);
  halo.scatter(sums, std::plus{});

  const std::vector<std::int64_t> expected = scene.all_gifts();
  int wrong_values = 0, wrong_sums = 0;
  halo.extent().for_each(
      [&](const Int3& c) { wrong_values += field[c] != payload_of(scene.original(c)); });
  halo.block().for_each(
      [&](const Int3& c) { wrong_sums += sums[c] != expected[scene.original(c)]; });
  CHECK(wrong_values == 0);
  CHECK(wrong_sums == 0);
}

TEST_CASE("A halo of atoms lands in place, and gives each of its values back", "[mpi]") {
  const int trial = GENERATE(range(12, 24));
  CAPTURE(trial);
  Scene scene(trial);
  HaloExchanger& halo = scene.halo;
  // With a limit of 2, whole messages are empty.
  const auto count = [&](const Int3& c) { return scene.original(c) * 7 % 11 % (2 + trial % 4); };
  const auto id = [&](const Int3& c, int k) { return 10 * scene.original(c) + k; };
  std::vector<Int3> cells;
  std::vector<Payload> given;
  for (int k = 0; k < 5; ++k) {
    halo.block().for_each([&](const Int3& c) {
      if (k < count(c)) {
        cells.push_back(c);
        given.push_back(payload_of(id(c, k)));
      }
    });
  }
  CellList list;
  list.build(cells, halo);
  std::vector<Payload> single = list.arrange(given), first = single, second = single;
  std::vector<Vec3d> sums(list.slot_count());
  halo.extent().for_each([&](const Int3& c) {
    for (int k = 0; k < list.na_per_cell(c); ++k) {
      second[list.tag(c) + k][0] ^= 1;
      sums[list.tag(c) + k] = Vec3d{1, 1.0 * k, 0} * static_cast<double>(scene.gift(c));
    }
  });
  halo.gather(list, single);
  halo.gather(list, first, second);
  halo.scatter(list, std::plus{}, sums);

  const std::vector<std::int64_t> expected = scene.all_gifts();
  int wrong_counts = 0, wrong_values = 0, wrong_sums = 0;
  halo.extent().for_each([&](const Int3& c) {
    wrong_counts += list.na_per_cell(c) != count(c);
    for (int k = 0, slot = list.tag(c); k < list.na_per_cell(c); ++k, ++slot) {
      const Payload right = payload_of(id(c, k));
      second[slot][0] ^= 1;
      wrong_values += single[slot] != right || first[slot] != right || second[slot] != right;
      wrong_sums +=
          halo.block().contains(c) &&
          sums[slot] != Vec3d{1, 1.0 * k, 0} * static_cast<double>(expected[scene.original(c)]);
    }
  });
  CHECK(wrong_counts == 0);
  CHECK(wrong_values == 0);
  CHECK(wrong_sums == 0);
}

TEST_CASE("A shallow halo takes two messages along each axis that has several ranks", "[mpi]") {
  const ProcessGrid<3> grid{world()};
  HaloExchanger halo{grid, {2 * grid.shape(), grid.shape()}, {.below = 2, .above = 2}};
  CellField<double> field(halo.extent());
  const Traffic before = world().traffic();
  halo.gather(field);
  const Int3 n = grid.shape();
  CHECK(world().traffic().messages - before.messages == 2 * ((n.x > 1) + (n.y > 1) + (n.z > 1)));
  CHECK(world().traffic().collectives == before.collectives);
}

TEST_CASE("A halo refuses data that was made for another", "[mpi]") {
  const ProcessGrid<3> grid{world()};
  const Int3 cells = 2 * grid.shape();
  CHECK_THROWS_WITH(HaloExchanger(grid, {cells, cells}, {1, 1}), Contains("ranks"));
  HaloExchanger halo{grid, {cells, grid.shape()}, {1, 1}};
  CellField<int> field(halo.block());
  CHECK_THROWS_WITH(halo.gather(field), Contains("another halo"));

  CellList list;
  const bool errs = world().rank() == world().size() - 1;
  CHECK_THROWS_WITH(list.build(std::vector{errs ? halo.block().hi : halo.block().lo}, halo),
                    Contains("outside"));
  list.build(std::vector{halo.block().lo}, halo);
  std::vector<int> unarranged(1);
  CHECK_THROWS_WITH(halo.gather(list, unarranged), Contains("lacks room"));
}

}  // namespace cellfmm::test
