#include <array>
#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"
#include "support/catch.hpp"
#include "support/world.hpp"

namespace cellfmm::test {

TEST_CASE("Reductions, gathers and broadcasts reach the right ranks", "[mpi]") {
  const Communicator& comm = world();
  const int rank = comm.rank(), size = comm.size();
  CHECK(comm.sum(std::int64_t{1} << 40) == std::int64_t{size} << 40);
  CHECK(comm.max(-1.0 - rank) == -1);
  CHECK(comm.sum_members(Vec3d{1, 2.0 * rank, 0}) == Vec3d{1.0 * size, size * (size - 1.0), 0});

  // Rank r has r values, so the first has none.
  std::vector<int> expected;
  std::vector<std::int64_t> offsets{0};
  for (int r = 0; r < size; ++r) {
    expected.insert(expected.end(), r, r);
    offsets.push_back(std::ssize(expected));
  }
  const std::vector<int> mine(rank, rank);
  CHECK(comm.gather(std::span{mine}) == (rank == 0 ? expected : std::vector<int>{}));
  std::vector<int> buffer(expected.size(), rank);
  comm.all_gather(std::span{buffer}, offsets);
  CHECK(buffer == expected);

  std::string text(size - rank, static_cast<char>('a' + rank));
  comm.broadcast(text, size - 1);
  CHECK(text == std::string(1, static_cast<char>('a' + size - 1)));
}

TEST_CASE("An error on some ranks is the same error on all, and they go on", "[mpi]") {
  const Communicator& comm = world();
  const int middle = comm.size() / 2;
  CHECK_THROWS_WITH(comm.together([&] { require(comm.rank() < middle, "on ", comm.rank()); }),
                    message("on ", middle));
  const auto throw_on_middle = [&](const auto& error) {
    comm.together([&] {
      if (comm.rank() == middle) {
        throw error;
      }
    });
  };
  CHECK_THROWS_AS(throw_on_middle(std::out_of_range("elsewhere")), Error);
  CHECK_THROWS_WITH(throw_on_middle(std::bad_alloc()), "out of memory");
  if (comm.size() > 1) {
    CHECK_THROWS_WITH(comm.require_same(comm.rank() == middle ? "1" : "", "the seed"),
                      "the seed must be the same on all ranks");
  }
  CHECK_NOTHROW(comm.require_same("1", "the seed"));
  CHECK_NOTHROW(comm.together([] {}));
}

TEMPLATE_TEST_CASE_SIG("A process grid numbers its ranks as MPI does", "[mpi]", ((int Dim), Dim), 1,
                       2, 3) {
  const int size = world().size();
  std::array<int, Dim> shape{}, periods{}, expected{};
  MPI_Dims_create(size, Dim, shape.data());
  MPI_Comm cartesian = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, Dim, shape.data(), periods.data(), 0, &cartesian);
  MPI_Cart_coords(cartesian, world().rank(), Dim, expected.data());
  const auto adopted = ProcessGrid<Dim>::from_cartesian(cartesian);
  CHECK_THROWS_WITH(ProcessGrid<Dim % 3 + 1>::from_cartesian(cartesian), Contains("not Cartesian"));
  MPI_Comm_free(&cartesian);

  for (const auto& grid : std::vector<ProcessGrid<3>>{adopted, ProcessGrid<Dim>(world(), shape)}) {
    for (int k = 0; k < Dim; ++k) {
      CHECK(grid.shape()[3 - Dim + k] == shape[k]);
      CHECK(grid.coordinates()[3 - Dim + k] == expected[k]);
    }
    CHECK(grid.rank_at(grid.coordinates() - grid.shape()) == world().rank());
  }
  const Int3 chosen = ProcessGrid<Dim>(world()).shape();
  CHECK(product(chosen) == size);
  for (int axis = 0; axis < 3 - Dim; ++axis) {
    CHECK(chosen[axis] == 1);
  }
}

TEST_CASE("A process grid must match the ranks", "[mpi]") {
  const int size = world().size();
  CHECK_THROWS_WITH(ProcessGrid<2>(world(), {size, 2}), Contains("does not match"));
  CHECK_THROWS_WITH(ProcessGrid<3>(world(), {-1, -1, size}), Contains("does not match"));
  CHECK_THROWS_WITH(ProcessGrid<3>::from_cartesian(MPI_COMM_WORLD), Contains("not Cartesian"));
  CHECK(ProcessGrid<3>::for_cells(world(), {168, 1, 1}).shape() == Int3{size, 1, 1});
}

}  // namespace cellfmm::test
