#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "cellfmm/cells/cell_field.hpp"
#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/error.hpp"

namespace cellfmm {

/// Where the atoms of each cell sit in arrays sorted by cell. An index into such an array is a
/// slot. Halo cells sit in place among the owned ones, so a line of cells along x is one range.
class CellList {
 public:
  /// The most atoms that a rank can hold, its halo included.
  static constexpr std::int64_t max_slots = std::int64_t{1} << 28;

  /// Sorts atoms into the block of a `HaloExchanger`, keeping their order within a cell, and makes
  /// room for the halo. `cells[i]` is atom i's cell and must be in the block. Collective.
  template <class Halo>
  void build(std::span<const Int3> cells, Halo& halo) {
    halo.comm().together([&] { count(cells, halo.block(), halo.extent()); });
    halo.gather(counts_);
    halo.comm().together([&] { place(cells); });
    settled_ = halo.settled();
  }

  /// The same with a sweep and no collective, for a caller that knows all cells to be in the block
  /// and the slots to be far from their limit. An error would be thrown on one rank alone.
  template <class Halo>
  void build_trusting(std::span<const Int3> cells, Halo& halo) {
    count(cells, halo.block(), halo.extent());
    halo.gather(counts_);
    place(cells);
    settled_ = halo.settled();
  }

  /// The same within one process and without a halo.
  void build(std::span<const Int3> cells, const CellBox& block) {
    count(cells, block, block);
    place(cells);
  }

  [[nodiscard]] const CellBox& block() const { return block_; }
  [[nodiscard]] const CellBox& extent() const { return counts_.extent(); }

  /// The block, and that part of the halo which needs no message.
  [[nodiscard]] const CellBox& settled() const { return settled_; }

  /// The first slot of a cell of the extent.
  [[nodiscard]] int tag(const Int3& cell) const { return tags_[extent().index(cell)]; }
  [[nodiscard]] int na_per_cell(const Int3& cell) const { return counts_[cell]; }

  /// The slots of `length` cells along x, starting at `cell`.
  [[nodiscard]] Range slots(const Int3& cell, int length = 1) const {
    const int index = extent().index(cell);
    return {tags_[index], tags_[index + length]};
  }

  /// The tags in the order of the extent, and then the number of slots.
  [[nodiscard]] std::span<const int> tags() const { return tags_; }
  [[nodiscard]] int slot_count() const { return tags_.back(); }

  /// The slot of each atom that was given to `build`.
  [[nodiscard]] std::span<const int> slot_of() const { return slot_of_; }

  /// Values by slot, from values in the order given to `build`. Halo slots are left for the sweep.
  template <class T>
  [[nodiscard]] std::vector<T> arrange(const std::vector<T>& values) const {
    std::vector<T> sorted(slot_count());
    for (std::size_t i = 0; i < slot_of_.size(); ++i) {
      sorted[slot_of_[i]] = values[i];
    }
    return sorted;
  }

 private:
  void count(std::span<const Int3> cells, const CellBox& block, const CellBox& extent) {
    require_room(std::ssize(cells));
    block_ = settled_ = block;
    counts_.assign(extent);
    resize_snugly(slot_of_, cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      require(block.contains(cells[i]), "cell ", cells[i], " is outside this rank's block");
      slot_of_[i] = counts_[cells[i]]++;
    }
  }

  void place(std::span<const Int3> cells) {
    tags_.assign(1, 0);
    for (const int n : counts_.values()) {
      require_room(std::int64_t{tags_.back()} + n);
      tags_.push_back(tags_.back() + n);
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      slot_of_[i] += tag(cells[i]);
    }
  }

  static void require_room(std::int64_t slots) {
    require(slots <= max_slots, "a rank would hold more than ", max_slots,
            " particles with its halo: use more ranks");
  }

  CellBox block_;
  CellBox settled_;
  CellField<int> counts_;
  std::vector<int> tags_{0};
  std::vector<int> slot_of_;
};

}  // namespace cellfmm
