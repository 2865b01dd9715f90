#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/cells/particles.hpp"

namespace cellfmm {

/// The work of the near field on one rank: for each leaf, the lines of cells that it meets.
class NearPlan {
 public:
  /// Consecutive slots, from one leaf or from a line of cells along x.
  struct Line {
    Range slots;
    Vec3d shift;  ///< From the targets' origin to the first slot's, in edges of a cell.
  };

  /// The targets are the first slots of the first line, and meet all slots after them.
  struct Job {
    Range lines;
    int targets = 0;
    int slots = 0;               ///< In all lines.
    int level = 0;               ///< Of the nodes that are near each other.
    bool among_targets = false;  ///< Whether the targets also meet each other.
    bool shared = false;         ///< Whether another rank computes the same pairs.
  };

  /// Interior jobs read only the cells of `CellList::settled`, which wait for no message.
  enum class Part { interior, boundary };

  /// A job takes no further line once it has `job_slots`, so that it stays in cache.
  void update(const CellList& cells, const Subcells& subcells, const NearList& near,
              CrossRank cross_rank, int job_slots) {
    jobs_.clear();
    lines_.clear();
    job_slots_ = job_slots;
    const Context context{subcells, near.offsets(), cross_rank};
    const CellBox& extent = cells.extent();
    const auto root = [&](const Int3& c) {
      if (!extent.contains(c)) {
        return Node{};
      }
      return subcells.empty() ? Node{.slots = cells.slots(c), .owned = cells.block().contains(c)}
                              : subcells.nodes()[extent.index(c)];
    };
    const CellBox interior = interior_of(cells, near.reach(), cross_rank);
    for (const Part part : {Part::interior, Part::boundary}) {
      Stretch& stretch = parts_[static_cast<int>(part)];
      stretch.first = jobs_.size();
      cells.block().for_each([&](const Int3& c) {
        if (interior.contains(c) == (part == Part::interior)) {
          add_node(context, root(c), [&](const Int3& d) { return root(c + d); });
          add_children(context, root(c));
        }
      });
      stretch.cost.assign(1, 0);
      for (const Job& job : jobs().subspan(stretch.first)) {
        const int partners = job.slots - job.targets / (job.among_targets ? 2 : 1);
        stretch.cost.push_back(stretch.cost.back() +
                               std::int64_t{job.targets + 2} * (partners + 16));
      }
    }
  }

  [[nodiscard]] std::span<const Job> jobs() const { return jobs_; }

  /// A thread's jobs are its interior and then its boundary ones. These are those of one part that
  /// lie in a `slice` of all.
  [[nodiscard]] std::span<const Job> jobs_of(const Worker& worker, Part part, Worker slice) const {
    const Range interior = worker.share_by_cost(std::span{parts_[0].cost});
    const Range boundary = worker.share_by_cost(std::span{parts_[1].cost});
    const Range sliced = slice.share(interior.size() + boundary.size());
    const Range mine = part == Part::interior ? interior : boundary;
    const int before = part == Part::interior ? 0 : interior.size();
    const int begin = std::clamp(sliced.begin - before, 0, mine.size());
    const int end = std::clamp(sliced.end - before, 0, mine.size());
    return jobs().subspan(parts_[static_cast<int>(part)].first + mine.begin + begin, end - begin);
  }
  [[nodiscard]] std::span<const Line> lines_of(const Job& job) const {
    return std::span{lines_}.subspan(job.lines.begin, job.lines.size());
  }

 private:
  using Node = Subcells::Node;

  struct Context {
    const Subcells& subcells;
    std::span<const Int3> offsets;
    CrossRank cross_rank;
  };

  struct Stretch {
    std::size_t first = 0;
    std::vector<std::int64_t> cost;  ///< Of the part's jobs before each.
  };

  static CellBox interior_of(const CellList& cells, const Int3& reach, CrossRank cross_rank) {
    CellBox box = cells.settled();
    for (int axis = 0; axis < 3; ++axis) {
      const bool looks_down = axis < 2 || cross_rank == CrossRank::recomputed;
      box.lo[axis] += looks_down && cells.extent().lo[axis] < box.lo[axis] ? reach[axis] : 0;
      box.hi[axis] -= box.hi[axis] < cells.extent().hi[axis] ? reach[axis] : 0;
    }
    return box;
  }

  void add_children(const Context& context, const Node& parent) {
    for (int octant = 0; parent.split() && octant < 8; ++octant) {
      const std::span<const Node> nodes = context.subcells.nodes();
      add_node(context, nodes[parent.children + octant], [&](const Int3& d) {
        const int other = context.subcells.neighbour_of_child(parent, octant, d);
        return other < 0 ? Node{} : nodes[other];
      });
      add_children(context, nodes[parent.children + octant]);
    }
  }

  /// Each pair of near nodes is taken from the one that is first in the order of the offsets. With
  /// forces recomputed, a pair with a halo node is taken whichever is first.
  template <class NodeAt>
  void add_node(const Context& context, const Node& node, const NodeAt& node_at) {
    const std::size_t middle = context.offsets.size() / 2;
    const double edge = std::ldexp(1.0, -node.level);
    const bool recomputed = context.cross_rank == CrossRank::recomputed;
    for (int pass = 0; pass < (recomputed ? 2 : 1) && !node.slots.empty(); ++pass) {
      const bool shared = pass == 1;
      partners_.clear();
      for (const Int3& d : context.offsets.subspan(shared ? 0 : middle + 1)) {
        const Node other = node_at(d);
        if (!other.slots.empty() && !(node.split() && other.split()) &&
            (!recomputed || other.owned != shared)) {
          context.subcells.for_each_leaf(other, [&](const Node& leaf) {
            const Vec3d apart = vec_cast<double>(d) * edge;
            Partner& partner = partners_.emplace_back();  // A copy would wait for its parts.
            partner.line = {leaf.slots, apart + (leaf.centre - other.centre)};
            partner.is_cell = leaf.level == 0;
          });
        }
      }
      const bool among_targets = !shared && !node.split();
      if (among_targets || !partners_.empty()) {
        context.subcells.for_each_leaf(node, [&](const Node& leaf) {
          add_jobs(leaf, node.centre - leaf.centre,
                   {.lines = {},
                    .targets = leaf.slots.size(),
                    .slots = leaf.slots.size(),
                    .level = node.level,
                    .among_targets = among_targets,
                    .shared = shared});
        });
      }
    }
  }

  void add_jobs(const Node& leaf, const Vec3d& shift, Job job) {
    Vec3d next_in_line{};
    bool in_line = false;
    const auto begin_job = [&] {
      job.lines = {static_cast<int>(lines_.size()), static_cast<int>(lines_.size()) + 1};
      jobs_.push_back(job);
      lines_.push_back({leaf.slots, {}});
      in_line = leaf.level == 0;
      next_in_line = {1, 0, 0};
    };
    begin_job();
    job.among_targets = false;
    for (const auto& [line, is_cell] : partners_) {
      if (jobs_.back().slots - job.targets >= job_slots_) {
        begin_job();
      }
      if (in_line && is_cell && line.shift == next_in_line &&
          line.slots.begin == lines_.back().slots.end) {
        lines_.back().slots.end = line.slots.end;
      } else {
        lines_.push_back({line.slots, line.shift + shift});
        ++jobs_.back().lines.end;
      }
      jobs_.back().slots += line.slots.size();
      in_line = is_cell;
      next_in_line = line.shift + Vec3d{1, 0, 0};
    }
  }

  struct Partner {
    Line line;
    bool is_cell;
  };

  int job_slots_ = 0;
  std::vector<Job> jobs_;
  std::vector<Line> lines_;
  std::array<Stretch, 2> parts_;
  std::vector<Partner> partners_;
};

}  // namespace cellfmm
