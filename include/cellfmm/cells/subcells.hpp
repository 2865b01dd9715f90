#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cellfmm/cells/cell_list.hpp"
#include "cellfmm/cells/near_list.hpp"

namespace cellfmm {

/// The corner of a parent in which child number `octant` lies: bit 0 is x, 1 is y and 2 is z.
constexpr Int3 octant_corner(int octant) { return {octant & 1, octant >> 1 & 1, octant >> 2 & 1}; }

/// From a parent's centre to a child's, for a parent with these edges.
constexpr Vec3d octant_centre(int octant, const Mat3& edges) {
  return (vec_cast<double>(octant_corner(octant)) * 0.5 - Vec3d{0.25, 0.25, 0.25}) * edges;
}

/// Octrees inside crowded cells, halo cells included. Two near nodes interact through their
/// children if both are split, and directly otherwise. A node is split if its pairs with all near
/// nodes are too many, so a few particles beside a dense clump are split as well.
///
/// The owners decide for whole cells. Below that, all that a rank needs is in its halo, and it
/// comes to the same decisions as its neighbours wherever they matter to both.
class Subcells {
 public:
  /// Deeper than this, double precision cannot tell positions apart.
  static constexpr int max_level = 44;

  struct Node {
    Range slots;
    int children = -1;  ///< The first of eight consecutive nodes, if it is split.
    int level = 0;
    bool owned = false;
    Vec3d centre{};  ///< From the centre of its cell, in edges of that cell.

    [[nodiscard]] bool split() const { return children >= 0; }
  };

  /// Splits nodes larger than `least_edge` that have more pairs than they would if they and their
  /// near nodes all held `limit` particles. `anchors[slot]` is the point, from its cell's centre,
  /// that decides where a particle goes. The halo must reach all near cells. Collective.
  template <class Halo>
  void build(const CellList& cells, Halo& halo, const Mat3& edges, const NearList& near, int limit,
             double least_edge, std::span<const Vec3d> anchors) {
    const CellBox& extent = cells.extent();
    nodes_.clear();
    neighbours_.clear();
    roots_ = extent.size();
    near_size_ = near.size();
    near_index_.assign(CellBox::around_origin(near.reach()), -1);
    for (int k = 0; k < near_size_; ++k) {
      near_index_[near.offsets()[k]] = k;
    }
    const Mat3 to_fraction = inverse(edges);
    items_.resize(anchors.size());
    for (int slot = 0; slot < std::ssize(anchors); ++slot) {
      items_[slot] = {anchors[slot] * to_fraction, slot};
    }
    const double edge = std::cbrt(std::abs(determinant(edges)));
    const auto crowded = [&](const Node& node, const auto& node_at) {
      if (node.slots.empty() || node.level == max_level ||
          std::ldexp(edge, -node.level) <= least_edge) {
        return false;
      }
      double partners = 0;
      for (const Int3& d : near.offsets()) {
        const int other = node_at(d);
        partners += other < 0 ? 0 : nodes_[other].slots.size();
      }
      return node.slots.size() * partners > static_cast<double>(limit) * limit * near_size_;
    };
    // Rows are added in the order of the splits, once all nodes of their level are decided.
    const auto link = [&](const Node& node, const auto& node_at) {
      for (const Int3& d : near.offsets().first(node.split() ? near_size_ : 0)) {
        const int other = node_at(d);
        neighbours_.push_back(other >= 0 && nodes_[other].split() ? other : -1);
      }
    };

    const auto around = [&](const Int3& cell) {
      return [&, cell](const Int3& d) {
        return extent.contains(cell + d) ? extent.index(cell + d) : -1;
      };
    };
    extent.for_each([&](const Int3& cell) {
      nodes_.push_back({.slots = cells.slots(cell), .owned = cells.block().contains(cell)});
    });
    CellField<char> decided{extent};
    cells.block().for_each([&](const Int3& cell) {
      decided[cell] = crowded(nodes_[extent.index(cell)], around(cell)) ? 1 : 0;
    });
    halo.gather(decided);
    for (int n = 0; n < roots_; ++n) {
      if (decided.values()[n] != 0) {
        split(n);
      }
    }
    extent.for_each([&](const Int3& cell) { link(nodes_[extent.index(cell)], around(cell)); });

    for (Range parents{0, roots_}; parents.end < std::ssize(nodes_);) {
      const Range children{parents.end, static_cast<int>(nodes_.size())};
      const auto for_each_child = [&](const auto& visit) {
        for (int p = parents.begin; p < parents.end; ++p) {
          const Node parent = nodes_[p];
          for (int octant = 0; parent.split() && octant < 8; ++octant) {
            visit(parent.children + octant,
                  [&](const Int3& d) { return neighbour_of_child(parent, octant, d); });
          }
        }
      };
      for_each_child([&](int n, const auto& node_at) {
        if (crowded(nodes_[n], node_at)) {
          split(n);
        }
      });
      for_each_child([&](int n, const auto& node_at) { link(nodes_[n], node_at); });
      parents = children;
    }
    if (std::ssize(nodes_) == roots_) {
      nodes_.clear();
    }
  }

  /// The slot, as it was given to `build`, of the particle that now belongs in `slot`.
  [[nodiscard]] int former_slot(int slot) const { return items_[slot].slot; }

  void clear() { nodes_.clear(); }
  [[nodiscard]] bool empty() const { return nodes_.empty(); }

  /// Level by level. The first `roots()` are the cells of the extent, in order.
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] int roots() const { return roots_; }

  [[nodiscard]] bool is_split(int cell_index) const {
    return !empty() && nodes_[cell_index].split();
  }

  /// For a node that is split: the split node at each offset of the near list, or -1.
  [[nodiscard]] std::span<const int> split_neighbours(const Node& node) const {
    return {neighbours_.data() + std::ptrdiff_t{(node.children - roots_) / 8} * near_size_,
            static_cast<std::size_t>(near_size_)};
  }

  /// The node at offset `d` from a child of `parent`, or -1 if that one's parent is not split.
  [[nodiscard]] int neighbour_of_child(const Node& parent, int octant, const Int3& d) const {
    const Int3 c = octant_corner(octant) + d;
    const int uncle = split_neighbours(parent)[near_index_[{c.x >> 1, c.y >> 1, c.z >> 1}]];
    return uncle < 0 ? -1 : nodes_[uncle].children + (c.x & 1) + 2 * (c.y & 1) + 4 * (c.z & 1);
  }

  /// Calls `visit(node)` for each occupied leaf at or below `node`.
  template <class Visit>
  void for_each_leaf(const Node& node, const Visit& visit) const {
    if (node.split()) {
      for (int octant = 0; octant < 8; ++octant) {
        for_each_leaf(nodes_[node.children + octant], visit);
      }
    } else if (!node.slots.empty()) {
      visit(node);
    }
  }

 private:
  struct Item {
    Vec3d anchor;  ///< In edges of its cell.
    int slot;
  };

  void split(int n) {
    const Node node = nodes_[n];
    nodes_[n].children = static_cast<int>(nodes_.size());
    const auto octant_of = [c = node.centre](const Item& item) {
      return static_cast<int>(item.anchor.x >= c.x) + 2 * static_cast<int>(item.anchor.y >= c.y) +
             4 * static_cast<int>(item.anchor.z >= c.z);
    };
    scratch_.assign(items_.begin() + node.slots.begin, items_.begin() + node.slots.end);
    std::array<int, 8> next{};
    for (const Item& item : scratch_) {
      ++next[octant_of(item)];
    }
    const Mat3 edges = Mat3::identity() * std::ldexp(1.0, -node.level);
    for (int octant = 0, begin = node.slots.begin; octant < 8; ++octant) {
      const Range slots{begin, begin + next[octant]};
      nodes_.push_back(
          {slots, -1, node.level + 1, node.owned, node.centre + octant_centre(octant, edges)});
      next[octant] = begin;
      begin = slots.end;
    }
    for (const Item& item : scratch_) {
      items_[next[octant_of(item)]++] = item;
    }
  }

  std::vector<Node> nodes_;
  int roots_ = 0;
  int near_size_ = 0;
  CellField<int> near_index_;
  std::vector<int> neighbours_;  ///< A row for each block of eight children.
  std::vector<Item> items_;      ///< By slot.
  std::vector<Item> scratch_;
};

}  // namespace cellfmm
