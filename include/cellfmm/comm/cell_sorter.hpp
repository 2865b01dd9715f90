#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/particles.hpp"
#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/comm/migration.hpp"
#include "cellfmm/core/views.hpp"

namespace cellfmm {

/// Takes particles that are in any order on any ranks to the ranks that own their cells, sorted and
/// with a halo, and brings results back. All calls that are not const are collective.
class CellSorter {
 public:
  /// The ranks get equal blocks, and a halo that is `reach` cells deep on both sides.
  CellSorter(const ProcessGrid<3>& ranks, const CellGrid& grid, const Int3& reach)
      : ranks_(ranks),
        grid_(grid),
        decomposition_(grid.shape(), ranks.shape(), grid.periodic()),
        halo_(ranks, decomposition_, {reach, reach}),
        migration_(ranks.comm()) {}

  /// Makes `cells()` and `offsets()`. Along an open axis the positions must be within the grid.
  void sort(const Vectors& positions) {
    count_ = positions.size();
    std::vector<Int3> cells(count_);
    std::vector<Vec3d> offsets(count_);
    std::vector<int> owners(count_);
    ranks_.comm().together([&] {
      for (std::size_t i = 0; i < count_; ++i) {
        require(is_finite(positions[i]), "position ", i, " is not finite");
        const CellGrid::Place place = grid_.locate(positions[i]);
        cells[i] = place.cell;
        offsets[i] = positions[i] - place.centre;
        owners[i] = ranks_.rank_at(decomposition_.owner(place.cell));
      }
    });
    migration_.plan(owners);
    migration_.move(cells);
    cells_.build(cells, halo_);
    offsets_ = distribute(std::move(offsets));
  }

  [[nodiscard]] const CellList& cells() const { return cells_; }
  [[nodiscard]] const Decomposition& decomposition() const { return decomposition_; }

  /// By slot: the position from the centre of the cell, which is the same for all periodic images.
  [[nodiscard]] std::span<const Vec3d> offsets() const { return offsets_; }

  /// Values by slot, the halo's included, from values in the order given to `sort`.
  template <class T>
  [[nodiscard]] std::vector<T> distribute(std::vector<T> values) {
    ranks_.comm().agree(values.size() == count_ ? "" : "there must be a value for each position");
    migration_.move(values);
    values = cells_.arrange(values);
    halo_.gather(cells_, values);
    return values;
  }

  /// The reverse: each particle gets the values of its slot and of all its copies in halos,
  /// combined.
  template <class T, class Combine = std::plus<>>
  [[nodiscard]] std::vector<T> collect(std::vector<T> by_slot, const Combine& combine = {}) {
    ranks_.comm().agree(
        std::ssize(by_slot) == cells_.slot_count() ? "" : "there must be a value for each slot");
    halo_.scatter(cells_, combine, by_slot);
    const std::span<const int> slots = cells_.slot_of();
    std::vector<T> values(slots.size());
    std::transform(slots.begin(), slots.end(), values.begin(), [&](int s) { return by_slot[s]; });
    migration_.move_back(values);
    return values;
  }

  /// Overwrites `particles`, for `FmmTree` and `NearField`. Their forces start at zero.
  template <class Real>
  void load(Particles<Real>& particles, const std::vector<double>& charges) {
    const std::vector<double> by_slot = distribute(charges);
    particles.grid = grid_;
    particles.cells = cells_;
    particles.adopt_cells();
    for (int slot = 0; slot < cells_.slot_count(); ++slot) {
      particles.set_offset(slot, vec_cast<Real>(offsets_[slot]));
      particles.charge[slot] = static_cast<Real>(by_slot[slot]);
    }
    particles.forces.reset(cells_.slot_count());
  }

  /// What has been added to the forces of loaded particles, in the order given to `sort`.
  template <class Real>
  [[nodiscard]] std::vector<Vec3d> collect_forces(Particles<Real>& particles) {
    particles.forces.reduce();
    std::vector<Vec3d> forces(particles.cells.slot_count());
    for (int slot = 0; slot < std::ssize(forces); ++slot) {
      forces[slot] = vec_cast<double>(particles.forces.total()[slot]);
    }
    return collect(std::move(forces));
  }

 private:
  ProcessGrid<3> ranks_;
  CellGrid grid_;
  Decomposition decomposition_;
  HaloExchanger halo_;
  Migration migration_;
  CellList cells_;
  std::vector<Vec3d> offsets_;
  std::size_t count_ = 0;
};

}  // namespace cellfmm
