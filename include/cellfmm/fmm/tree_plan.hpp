#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/cells/sweep_plan.hpp"
#include "cellfmm/expansion/leaf_operators.hpp"
#include "cellfmm/expansion/shift_operators.hpp"

namespace cellfmm {

/// The coarse cells that hold some of these leaves.
constexpr Range cover(Range leaves, int coarsening) {
  return leaves.empty() ? Range{}
                        : Range{leaves.begin / coarsening, (leaves.end - 1) / coarsening + 1};
}

/// The coarse cells whose first leaf is among these. Of the ranks that share a coarse cell, that
/// leaf's owner leads it: it alone sends or counts what all of them compute.
constexpr Range led(Range leaves, int coarsening) {
  return {(leaves.begin + coarsening - 1) / coarsening, (leaves.end + coarsening - 1) / coarsening};
}

constexpr CellBox led_cells(const CellBox& leaves, int coarsening) {
  CellBox cells;
  for (int axis = 0; axis < 3; ++axis) {
    cells.set(axis, led(leaves.along(axis), coarsening));
  }
  return cells;
}

/// The sweeps that bring each rank the children of its coarse cells' near cells, at a level whose
/// cells are `coarsening` leaves wide. That holds all that M2M and M2L read.
inline Sweeps multipole_sweeps(const Decomposition& decomposition, int coarsening,
                               const Int3& reach) {
  return make_sweeps(decomposition, coarsening, [&](int axis, Range owned) {
    const Range parents = cover(owned, 2 * coarsening);
    return AxisSweeps::Demand{cover(owned, coarsening),
                              {2 * (parents.begin - reach[axis]), 2 * (parents.end + reach[axis])}};
  });
}

/// Which rows of expansions one rank's tree has, and what each operator does with them. Levels 1 to
/// `depth` are grids with a halo; further levels lie inside crowded cells.
class TreePlan {
 public:
  /// The families whose children are on one level.
  struct Level {
    ChildRows child_rows{0, 1, 2, 3, 4, 5, 6, 7};
    std::vector<Family> upward;     ///< For M2M.
    std::vector<Family> downward;   ///< For L2L and M2L: those with particles of this rank.
    std::vector<std::uint8_t> led;  ///< For each of those, bit k says that this rank leads child k.
    std::vector<int> sources;       ///< For each of `downward`, as `M2l::Sources::rows`.
  };

  /// The downward families of all levels. M2L has the same matrices on each, so it takes them
  /// together, and reads its tables once where the levels are small.
  struct AllLevels {
    std::vector<Family> families;
    std::vector<ChildRows> child_rows;  ///< For each family.
    std::vector<int> sources;
  };

  /// `extents[l]` is the box of cells that level l stores; the top's has no halo.
  TreePlan(const CellBox& block, std::vector<CellBox> extents, NearList near)
      : block_(block), extents_(std::move(extents)), near_(std::move(near)) {
    for (const CellBox& extent : extents_) {
      first_rows_.push_back(first_rows_.back() + extent.size());
    }
  }

  /// `cell` has the edges of a cell in units of its scale.
  void update(const CellList& cells, const Subcells& subcells, const Mat3& cell) {
    cell_ = cell;
    rows_ = first_rows_.back();
    levels_.assign(depth(), {});
    leaves_.clear();
    halo_leaves_.clear();
    for (int level = 1; level <= depth(); ++level) {
      add_grid_level(level, cells);
    }
    block_.for_each([&](const Int3& c) {
      if (cells.na_per_cell(c) > 0 && !subcells.is_split(cells.extent().index(c))) {
        leaves_.push_back({cells.slots(c), row(depth(), c), 0, leaf_centre(c)});
      }
    });
    if (!subcells.empty()) {
      rows_ += static_cast<int>(subcells.nodes().size()) - subcells.roots();
      cells.extent().for_each([&](const Int3& c) {
        if (const Subcells::Node& root = subcells.nodes()[cells.extent().index(c)]; root.split()) {
          add_subtree(subcells, root, root.owned ? row(depth(), c) : -1, leaf_centre(c));
        }
      });
    }
    even_out(leaves_);
    even_out(halo_leaves_);
    all_ = {};
    for (const Level& level : levels_) {
      all_.families.insert(all_.families.end(), level.downward.begin(), level.downward.end());
      all_.child_rows.resize(all_.families.size(), level.child_rows);
      all_.sources.insert(all_.sources.end(), level.sources.begin(), level.sources.end());
    }
  }

  [[nodiscard]] int depth() const { return static_cast<int>(extents_.size()) - 1; }
  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int first_row(int level) const { return first_rows_[level]; }
  [[nodiscard]] const CellBox& top_cells() const { return extents_[0]; }
  [[nodiscard]] const NearList& near_list() const { return near_; }

  /// Element l has the children on level l + 1.
  [[nodiscard]] std::span<const Level> levels() const { return levels_; }
  [[nodiscard]] const AllLevels& all_levels() const { return all_; }
  [[nodiscard]] std::span<const Leaf> leaves() const { return leaves_; }

  /// The leaves of crowded halo cells, whose multipoles are computed again rather than sent.
  [[nodiscard]] std::span<const Leaf> halo_leaves() const { return halo_leaves_; }

 private:
  [[nodiscard]] int row(int level, const Int3& c) const {
    return first_rows_[level] + extents_[level].index(c);
  }

  [[nodiscard]] Vec3d leaf_centre(const Int3& c) const {
    const int n = 1 << depth();
    const auto along = [&](int k) { return floor_mod(k, n) - (n - 1) / 2.0; };
    return Vec3d{along(c.x), along(c.y), along(c.z)} * cell_;
  }

  /// Whether a box of leaves is wholly this rank's, and has no particles.
  [[nodiscard]] bool known_empty(const CellBox& leaves, const CellList& cells) const {
    bool empty = block_.contains(leaves.lo) && block_.contains(leaves.hi - Int3{1, 1, 1});
    CellBox{leaves.lo, {leaves.lo.x + 1, leaves.hi.y, leaves.hi.z}}.for_each(
        [&](const Int3& c) { empty = empty && cells.slots(c, leaves.shape().x).empty(); });
    return empty;
  }

  void add_grid_level(int level, const CellList& cells) {
    Level& out = levels_[level - 1];
    const CellBox& extent = extents_[level];
    const int width = 2 << (depth() - level);  // Of a parent, in leaves.
    const CellBox led = led_cells(block_, width / 2);
    for (int octant = 0; octant < 8; ++octant) {
      out.child_rows[octant] = extent.index(extent.lo + octant_corner(octant));
    }
    CellBox parents;
    for (int axis = 0; axis < 3; ++axis) {
      parents.set(axis, cover(block_.along(axis), width));
    }
    parents.for_each([&](const Int3& p) {
      if (known_empty({p * width, (p + Int3{1, 1, 1}) * width}, cells)) {
        return;
      }
      out.upward.push_back({row(level - 1, p), row(level, 2 * p)});
      out.downward.push_back(out.upward.back());
      out.led.push_back(0);
      for (int octant = 0; octant < 8; ++octant) {
        out.led.back() |= led.contains(2 * p + octant_corner(octant)) ? 1 << octant : 0;
      }
      for (const Int3& d : near_.offsets()) {
        out.sources.push_back(extent.contains(2 * (p + d)) ? row(level, 2 * (p + d)) : -1);
      }
    });
  }

  /// `origin` is the centre of the node's cell, as `Leaf::centre`.
  void add_subtree(const Subcells& subcells, const Subcells::Node& node, int node_row,
                   const Vec3d& origin) {
    const Vec3d centre = origin + node.centre * cell_;
    if (!node.split()) {
      if (!node.slots.empty()) {
        (node.owned ? leaves_ : halo_leaves_).push_back({node.slots, node_row, node.level, centre});
      }
      return;
    }
    const int row_of_node_0 = first_rows_.back() - subcells.roots();
    levels_.resize(std::max<std::size_t>(levels_.size(), depth() + node.level + 1));
    Level& out = levels_[depth() + node.level];
    const Family family{node_row, row_of_node_0 + node.children};
    if (node_row >= 0) {
      out.upward.push_back(family);
    }
    if (node.owned) {
      out.downward.push_back(family);
      out.led.push_back(0xFF);
      for (const int other : subcells.split_neighbours(node)) {
        out.sources.push_back(other < 0 ? -1 : row_of_node_0 + subcells.nodes()[other].children);
      }
    }
    for (int octant = 0; octant < 8; ++octant) {
      add_subtree(subcells, subcells.nodes()[node.children + octant], family.children + octant,
                  origin);
    }
  }

  /// Puts leaves of like size together, as they share SIMD batches, without scattering them far.
  static void even_out(std::vector<Leaf>& leaves) {
    constexpr std::ptrdiff_t window = 256;
    for (std::ptrdiff_t first = 0; first < std::ssize(leaves); first += window) {
      std::sort(leaves.begin() + first,
                leaves.begin() + std::min(first + window, std::ssize(leaves)),
                [](const Leaf& a, const Leaf& b) {
                  return a.slots.size() != b.slots.size() ? a.slots.size() > b.slots.size()
                                                          : a.slots.begin < b.slots.begin;
                });
    }
  }

  CellBox block_;
  std::vector<CellBox> extents_;
  NearList near_;
  Mat3 cell_;
  std::vector<int> first_rows_{0};
  int rows_ = 0;
  std::vector<Level> levels_;
  AllLevels all_;
  std::vector<Leaf> leaves_;
  std::vector<Leaf> halo_leaves_;
};

}  // namespace cellfmm
