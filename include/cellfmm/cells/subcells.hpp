#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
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
/// children if both are split, and directly otherwise. A cell splits the same way on every rank
/// that holds it, so nothing about it is sent.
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

  /// Splits every node with more than `limit` particles that is larger than `least_edge`.
  /// `anchors[slot]` is the point, relative to its cell's centre, that decides where a particle
  /// goes. Overwrites `order` with the old slot of the particle that now belongs in each slot.
  void build(const CellList& cells, const Mat3& edges, const NearList& near, int limit,
             double least_edge, std::span<const Vec3d> anchors, std::vector<int>& order) {
    nodes_.clear();
    neighbours_.clear();
    order.resize(cells.slot_count());
    std::iota(order.begin(), order.end(), 0);
    cells.extent().for_each([&](const Int3& cell) {
      nodes_.push_back({.slots = cells.slots(cell), .owned = cells.block().contains(cell)});
    });
    const Mat3 to_fraction = inverse(edges);
    const double edge = std::cbrt(std::abs(determinant(edges)));
    for (int n = 0; n < std::ssize(nodes_); ++n) {  // Breadth first, so levels are consecutive.
      const Node node = nodes_[n];
      const double scale = std::ldexp(1.0, -node.level);
      if (node.slots.size() > limit && node.level < max_level && edge * scale > least_edge) {
        nodes_[n].children = static_cast<int>(nodes_.size());
        split(node, Mat3::identity() * scale, order, [&](int slot) {
          const Vec3d f = anchors[slot] * to_fraction - node.centre;
          return (f.x >= 0 ? 1 : 0) + (f.y >= 0 ? 2 : 0) + (f.z >= 0 ? 4 : 0);
        });
      }
    }
    roots_ = cells.extent().size();
    if (std::ssize(nodes_) == roots_) {
      nodes_.clear();
    } else {
      link(cells, near);
    }
  }

  void clear() { nodes_.clear(); }
  [[nodiscard]] bool empty() const { return nodes_.empty(); }

  /// Level by level. The first `roots()` are the cells of the extent, in order.
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] int roots() const { return roots_; }

  [[nodiscard]] bool is_split(int cell_index) const {
    return !empty() && nodes_[cell_index].split();
  }

  /// For an owned node that is split: the split node at each offset of the near list, or -1.
  [[nodiscard]] std::span<const int> split_neighbours(const Node& node) const {
    return {neighbours_.data() + first_neighbour_[(node.children - roots_) / 8],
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
  template <class Octant>
  void split(const Node& node, const Mat3& edges, std::vector<int>& order,
             const Octant& octant_of) {
    scratch_.clear();
    std::array<int, 8> next{};
    for (int slot = node.slots.begin; slot < node.slots.end; ++slot) {
      scratch_.push_back({order[slot], octant_of(order[slot])});
      ++next[scratch_.back()[1]];
    }
    for (int octant = 0, begin = node.slots.begin; octant < 8; ++octant) {
      const Range slots{begin, begin + next[octant]};
      nodes_.push_back(
          {slots, -1, node.level + 1, node.owned, node.centre + octant_centre(octant, edges)});
      next[octant] = begin;
      begin = slots.end;
    }
    for (const auto& [old, octant] : scratch_) {
      order[next[octant]++] = old;
    }
  }

  void link(const CellList& cells, const NearList& near) {
    near_size_ = near.size();
    near_index_.assign(CellBox::around_origin(near.reach()), -1);
    for (int k = 0; k < near_size_; ++k) {
      near_index_[near.offsets()[k]] = k;
    }
    first_neighbour_.assign((nodes_.size() - roots_) / 8, 0);
    const auto add_row = [&](const Node& node, const auto& node_at) {
      if (node.owned && node.split()) {
        first_neighbour_[(node.children - roots_) / 8] = neighbours_.size();
        for (const Int3& d : near.offsets()) {
          const int other = node_at(d);
          neighbours_.push_back(other >= 0 && nodes_[other].split() ? other : -1);
        }
      }
    };
    const CellBox& extent = cells.extent();
    extent.for_each([&](const Int3& cell) {
      add_row(nodes_[extent.index(cell)], [&](const Int3& d) {
        return extent.contains(cell + d) ? extent.index(cell + d) : -1;
      });
    });
    for (const Node& parent : nodes_) {
      for (int octant = 0; parent.split() && octant < 8; ++octant) {
        add_row(nodes_[parent.children + octant],
                [&](const Int3& d) { return neighbour_of_child(parent, octant, d); });
      }
    }
  }

  std::vector<Node> nodes_;
  int roots_ = 0;
  int near_size_ = 0;
  CellField<int> near_index_;
  std::vector<std::size_t> first_neighbour_;  ///< By block of eight children.
  std::vector<int> neighbours_;
  std::vector<std::array<int, 2>> scratch_;
};

}  // namespace cellfmm
