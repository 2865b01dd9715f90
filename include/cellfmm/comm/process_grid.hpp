#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/comm/communicator.hpp"

namespace cellfmm {

/// Ranks arranged as a torus of `Dim` dimensions, which are the last `Dim` of x, y and z. Ranks
/// keep their numbers and are laid out with z fastest, as in an MPI Cartesian communicator.
template <int Dim = 3>
class ProcessGrid {
  static_assert(1 <= Dim && Dim <= 3);

 public:
  using Shape = std::array<int, Dim>;

  /// A grid of the given shape.
  ProcessGrid(Communicator comm, const Shape& shape) : comm_(std::move(comm)) {
    for (int k = 0; k < Dim; ++k) {
      shape_[3 - Dim + k] = shape[k];
    }
    const bool in_range =
        std::all_of(shape.begin(), shape.end(), [&](int n) { return 0 < n && n <= comm_.size(); });
    require(in_range && product(shape_) == comm_.size(), "a grid of ", shape_,
            " ranks does not match the ", comm_.size(), " that are running");
  }

  /// A grid whose blocks are as compact as can be.
  explicit ProcessGrid(Communicator comm)
      : comm_(std::move(comm)), shape_(best_rank_shape(comm_.size(), {720, 720, 720}, Dim)) {}

  /// The grid that suits this many cells best.
  static ProcessGrid for_cells(Communicator comm, const Int3& cells) {
    ProcessGrid grid{std::move(comm)};
    grid.shape_ = best_rank_shape(grid.comm_.size(), cells, Dim);
    return grid;
  }

  /// The grid of an existing Cartesian communicator. Collective.
  static ProcessGrid from_cartesian(MPI_Comm cartesian) {
    int topology = MPI_UNDEFINED;
    int dimensions = 0;
    MPI_Topo_test(cartesian, &topology);
    if (topology == MPI_CART) {
      MPI_Cartdim_get(cartesian, &dimensions);
    }
    require(dimensions == Dim, "the communicator is not Cartesian with ", Dim, " dimensions");
    Shape shape{};
    Shape periods{};
    Shape coordinates{};
    MPI_Cart_get(cartesian, Dim, shape.data(), periods.data(), coordinates.data());
    return {cartesian, shape};
  }

  /// A grid of fewer dimensions is also one of three.
  template <int Fewer>
  requires(Dim == 3 && Fewer < 3)
      ProcessGrid(const ProcessGrid<Fewer>& grid)  // NOLINT(*-explicit-*)
      : comm_(grid.comm()), shape_(grid.shape()) {}

  [[nodiscard]] const Communicator& comm() const { return comm_; }

  /// Ranks along x, y and z.
  [[nodiscard]] const Int3& shape() const { return shape_; }

  [[nodiscard]] Int3 coordinates() const { return coordinates_of(comm_.rank()); }
  [[nodiscard]] Int3 coordinates_of(int rank) const {
    return {rank / shape_.z / shape_.y, rank / shape_.z % shape_.y, rank % shape_.z};
  }

  /// Coordinates wrap around.
  [[nodiscard]] int rank_at(const Int3& at) const {
    return (floor_mod(at.x, shape_.x) * shape_.y + floor_mod(at.y, shape_.y)) * shape_.z +
           floor_mod(at.z, shape_.z);
  }

 private:
  Communicator comm_;
  Int3 shape_{1, 1, 1};
};

}  // namespace cellfmm
