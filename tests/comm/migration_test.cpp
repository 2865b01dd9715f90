#include "cellfmm/comm/migration.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "comm/payload.hpp"
#include "support/catch.hpp"
#include "support/cells.hpp"
#include "support/world.hpp"

namespace cellfmm::test {

TEST_CASE("Through many moves, each item stays whole, in its group, and there once", "[mpi]") {
  const Communicator& comm = world();
  constexpr int items = 300, group = 3;
  // Every fifth move gathers all on one rank, and the move after the next changes nothing.
  const auto home = [&](std::int64_t id, int move) {
    Random random({.step = move % 5 == 2 ? move - 1 : move, .id = move % 5 == 0 ? 0 : id / group});
    return random_below(random, comm.size());
  };
  std::vector<std::int64_t> ids(comm.rank() == 0 ? items : 0);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<Payload> payloads(ids.size());
  std::ranges::transform(ids, payloads.begin(), payload_of);

  Migration migration{comm};
  for (int move = 1; move <= 30; ++move) {
    CAPTURE(move);
    std::vector<int> destinations(ids.size());
    std::ranges::transform(ids, destinations.begin(), [&](auto id) { return home(id, move); });
    const std::vector<Payload> before = payloads;
    migration.plan(destinations);
    migration.move(ids);
    migration.move(payloads);

    std::vector<std::int64_t> copies(items);
    int wrong = 0;
    for (int i = 0; i < std::ssize(ids); ++i) {
      ++copies.at(ids[i]);
      wrong += payloads.at(i) != payload_of(ids[i]) || home(ids[i], move) != comm.rank() ||
               ids[i] != ids[i - i % group] + i % group;
    }
    comm.sum(std::span{copies});
    CHECK(wrong == 0);
    CHECK(std::ranges::count(copies, 1) == items);

    std::vector<Payload> returned = payloads;
    migration.move_back(returned);
    CHECK((returned == before));
  }
}

}  // namespace cellfmm::test
