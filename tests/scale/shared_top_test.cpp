#include <algorithm>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "cellfmm/fmm/top_level.hpp"
#include "cellfmm/fmm/tree_shape.hpp"
#include "kernels/grids.hpp"
#include "support/catch.hpp"
#include "support/world.hpp"

namespace cellfmm::test::shared_top {

void check_lines_of(int n) {
  const Communicator& comm = world();
  const ProcessGrid<3> ranks{comm, {1, n, comm.size() / n}};
  const int me = ranks.coordinates().y;
  const auto size = [](int from, int to) { return (3 * from + 5 * to) % 4; };
  const auto value = [](int from, int to, int k) { return (1000 * from + to) * 10 + k; };
  detail::LineExchange exchange;
  exchange.lay_out(ranks, 1, size);
  std::vector<int> buffer(exchange.buffer_size());
  for (int to = 0; to < n; ++to) {
    for (int k = 0; k < size(me, to); ++k) {
      buffer[exchange.outgoing(to) + k] = value(me, to, k);
    }
  }
  const std::int64_t before = comm.traffic().messages;
  int rounds = 0;
  exchange.run(ranks, buffer.data(), [&] { ++rounds; });
  CHECK(rounds == detail::LineExchange::rounds(n));
  CHECK(comm.traffic().messages - before <= (n <= 9 ? 4 : n <= 27 ? 6 : 8));
  int wrong = 0;
  for (int from = 0; from < n; ++from) {
    for (int k = 0; k < size(from, me); ++k) {
      wrong += buffer[exchange.incoming(from) + k] != value(from, me, k) ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("A line of ranks exchanges blocks of any size in few messages", "[mpi]") {
  for (int n = 1; n <= world().size(); ++n) {
    if (world().size() % n == 0) {
      CAPTURE(n);
      check_lines_of(n);
    }
  }
}

/// Uneven blocks, of which some are empty and some cut through the cells of the top grid.
Decomposition random_cuts(const FmmLayout& layout, const Periodicity& periodic, unsigned seed) {
  std::mt19937 random(seed);
  Decomposition::Cuts cuts;
  for (int axis = 0; axis < 3; ++axis) {
    cuts[axis] = {0, layout.cells[axis]};
    for (int p = 1; p < layout.ranks[axis]; ++p) {
      cuts[axis].push_back(static_cast<int>(random() % (layout.cells[axis] + 1)));
    }
    std::ranges::sort(cuts[axis]);
  }
  return {cuts, periodic};
}

template <class Real>
std::vector<Real> rows_of(const CellBox& cells, const Grid& grid, const std::vector<Real>& all) {
  const std::ptrdiff_t stride = std::ssize(all) / grid.cells().size();
  std::vector<Real> rows;
  cells.for_each([&](const Int3& c) {
    const auto row = all.begin() + grid.cells().index(c) * stride;
    rows.insert(rows.end(), row, row + stride);
  });
  return rows;
}

TEST_CASE("A top grid that ranks share out gives what one rank does", "[mpi]") {
  using Real = double;
  constexpr int order = 4;
  constexpr int stride = expansion_stride<Real>(order);
  const Communicator& comm = world();
  const auto [grid, depth] =
      GENERATE(table<Grid, int>({{Grid::cubic({8, 10, 3}, bulk), 0},
                                 {Grid::skewed({5, 3, 4}, bulk), 1},
                                 {Grid::cubic({1, 1, 1}, bulk), 2},
                                 {Grid::skewed({3, 4, 2}, open), 1},
                                 {Grid::cubic({4, 3, 2}, {true, false, true}), 0},
                                 {Grid::cubic({2, 5, 3}, {false, true, true}), 0}}));
  INFO(grid.name());
  // Whichever axis has the most ranks takes its turn.
  Int3 shape = best_rank_shape(comm.size(), {12, 12, 12});
  std::swap(shape.z, shape[grid.shape.x % 3]);
  if (comm.size() <= 12 && GENERATE(false, true)) {  // One rank along x takes a shorter way.
    shape.y *= std::exchange(shape.x, 1);
  }
  const ProcessGrid<3> ranks{comm, {shape.x, shape.y, shape.z}};
  const FmmLayout layout{.cells = grid.shape * (1 << depth),
                         .depth = depth,
                         .order = order,
                         .ranks = shape,
                         .share_top = true};
  detail::TopLevel<Real> top{
      ranks, {layout.cells, shape, grid.periodic}, layout, grid.periodic, grid.cell, grid.near};

  const std::vector<Real> multipoles = random_multipoles<Real>(grid, order);
  std::vector<Real> expected(multipoles.size());
  std::vector<Real> shorter(grid.cells().size() * expansion_stride<Real>(2));
  Mat3 virial{};
  if (comm.rank() == 0) {
    TopGrid<Real> whole = grid.top<Real>(order);
    whole.apply(order, multipoles, grid.cells(), expected);
    whole.apply(2, multipoles, grid.cells(), shorter, stride);
    virial = whole.virial(3, multipoles, stride);
  }
  comm.broadcast(expected);
  comm.broadcast(shorter);
  double charge = 0;
  for (std::size_t at = 0; at < multipoles.size(); at += stride) {
    charge += multipoles[at];
  }

  Timers timers;
  for (const unsigned seed : {1, 2}) {
    const Decomposition cuts = random_cuts(layout, grid.periodic, seed);
    top.move_cuts(cuts);
    CellBox held;
    for (int axis = 0; axis < 3; ++axis) {
      held.set(axis, cover(cuts.owned(axis, ranks.coordinates()[axis]), 1 << depth));
    }
    const std::vector<Real> own = rows_of(held, grid, multipoles);
    Rider rider{1, 1.0 * comm.rank()};
    top.gather(held, own.data(), rider, timers, {});
    CHECK(rider.sum == comm.size());
    CHECK(rider.max == comm.size() - 1);
    CHECK(std::abs(top.sums().charge - charge) < 1e-12);
    for (const int kept : {order, 2}) {
      const std::vector<Real>& all = kept == order ? expected : shorter;
      const std::vector<Real> wanted = rows_of(held, grid, all);
      std::vector locals(wanted.size(), std::numeric_limits<Real>::quiet_NaN());
      top.apply(kept, held, locals.data(), timers, {});
      const double limit = 1e-12 * (1 + std::ranges::max(all));
      CHECK(std::ranges::equal(locals, wanted,
                               [&](Real a, Real b) { return std::abs(a - b) < limit; }));
    }
  }
  const Mat3 error = comm.sum_members(top.virial(3)) - virial;
  CHECK((comm.rank() > 0 || TreeShape::size(error) <= 1e-11 * TreeShape::size(virial)));
}

}  // namespace cellfmm::test::shared_top
