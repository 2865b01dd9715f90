#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/arrival.hpp"
#include "cellfmm/cells/cell_grid.hpp"
#include "cellfmm/cells/cell_list.hpp"
#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/cells/subcells.hpp"
#include "cellfmm/core/rider.hpp"
#include "cellfmm/core/thread_sums.hpp"
#include "cellfmm/core/timers.hpp"

namespace cellfmm {

/// What becomes of a force between atoms of two ranks.
enum class CrossRank {
  returned,   ///< One rank computes it, and a reverse sweep brings the other its part.
  recomputed  ///< Both compute it, and no force is sent.
};

/// Arrays by slot that results are added to.
template <class Real>
struct ForceColumns {
  Real* x;
  Real* y;
  Real* z;
  Real* potential;  ///< Null unless potentials are kept.

  void add(int slot, const Vec3<Real>& force) const {
    x[slot] += force.x;
    y[slot] += force.y;
    z[slot] += force.z;
  }
  Vec3<Real> operator[](int slot) const { return {x[slot], y[slot], z[slot]}; }
};

/// Forces by slot, and potentials if wanted, that threads add to without conflict.
template <class Real>
class ForceSums {
 public:
  /// Sets all to zero.
  void reset(int slots, bool with_potential = false) {
    // The odd line keeps the columns from falling on the same cache sets.
    stride_ = round_up(slots + line_size<Real>, 64 * line_size<Real>) + 5 * line_size<Real>;
    columns_ = with_potential ? 4 : 3;
    sums_.reset(stride_ * columns_);
  }

  /// For a thread that will add to `slots`, while others may too.
  ForceColumns<Real> claim(const Worker& worker, Range slots) {
    Real* values = nullptr;
    for (std::size_t c = 0; c < columns_; ++c) {
      values = sums_.claim(worker, c * stride_ + slots.begin, c * stride_ + slots.end);
    }
    return columns(values);
  }

  /// Complete after `reduce`. Threads may also add to it directly, each to slots of its own.
  [[nodiscard]] ForceColumns<Real> total() const { return columns(sums_.total()); }

  void reduce() {
    parallel([&](Worker worker) { sums_.reduce(worker); });
  }

 private:
  ForceColumns<Real> columns(Real* v) const {
    return {v, v + stride_, v + 2 * stride_, columns_ > 3 ? v + 3 * stride_ : nullptr};
  }

  std::size_t stride_ = 0;
  std::size_t columns_ = 3;
  ThreadSums<Real> sums_;
};

/// One rank's charges with their halo, sorted by cell: what the near and far fields work on.
/// The Coulomb constant is folded into the charges.
template <class Real>
struct Particles {
  CellGrid grid;
  CellList cells;
  Subcells subcells;  ///< Empty unless crowded cells were split.

  /// For cuts that may move at a sort: a far field follows them.
  std::optional<Decomposition> decomposition;

  /// Rises with each sort. Whatever was planned for an earlier one is out of date.
  std::int64_t generation = 0;

  // By slot, and a cache line longer, so that kernels can read whole batches.
  /// The position from the centre of the leaf, which keeps its digits in any size of box.
  AlignedVector<Real> x, y, z;
  AlignedVector<Real> charge;
  /// The x coordinate of the cell, by which a line of cells is brought to one origin.
  AlignedVector<Real> column;
  /// How many of the following slots of the cell have no Coulomb force with this one.
  std::vector<std::uint8_t> skipped;

  /// If set, Coulomb results are fields and not forces, which is defined for a charge of zero too.
  bool as_fields = false;
  ForceSums<Real> forces;

  /// The far field reduces it over the ranks, and clears the flag.
  Rider rider;
  bool rider_waits = false;

  /// Set while positions are on their way to the halo. Those of `cells.settled()` are there.
  Arrival* arrival = nullptr;

  Timers timers;

  /// So that a term takes `Particles` and a `Domain` alike.
  Particles& particles() { return *this; }

  /// Afterwards all positions are there. For the thread that may call MPI.
  void await_halo() {
    if (arrival != nullptr) {
      timers.time("halo", [&] { std::exchange(arrival, nullptr)->finish(); });
    }
  }

  [[nodiscard]] Vec3<Real> offset(int slot) const { return {x[slot], y[slot], z[slot]}; }
  void set_offset(int slot, const Vec3<Real>& u) {
    x[slot] = u.x;
    y[slot] = u.y;
    z[slot] = u.z;
  }

  /// Call after `cells` was built anew: sizes the arrays, and fills `column`.
  void adopt_cells() {
    ++generation;
    const std::size_t size = cells.slot_count() + line_size<Real>;
    for (AlignedVector<Real>* array : {&x, &y, &z, &charge, &column}) {
      resize_snugly(*array, size);
    }
    resize_snugly(skipped, size);
    cells.extent().for_each([&](const Int3& cell) {
      std::fill_n(column.data() + cells.tag(cell), cells.na_per_cell(cell),
                  static_cast<Real>(cell.x));
    });
  }
};

}  // namespace cellfmm
