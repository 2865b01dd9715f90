#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/comm/migration.hpp"
#include "cellfmm/comm/relay.hpp"
#include "cellfmm/md/work.hpp"

namespace cellfmm::detail {

/// Which rank has which groups: places the cuts by the work, and takes groups to their owners.
///
/// A sort calls `survey`, which is its one collective unless the cuts move, and then `migrate`.
/// Only the first goes from any rank to any; later ones pass groups between face neighbours.
class Distribution {
 public:
  /// What a sort needs to know of all ranks.
  struct Survey {
    double diameter = 0;  ///< Of the largest group.
    bool has_fault = false;
    int slots = 0;  ///< The most that a rank had.
  };

  /// Starts from `cuts` if they are for this layout, and else from equal blocks.
  Distribution(const Communicator& comm, const Topology& topology, const StepPlan& plan,
               const Periodicity& periodic, const Decomposition::Cuts& cuts)
      : layout_(plan.fmm),
        balances_(plan.balance),
        ranks_(comm, {layout_.ranks.x, layout_.ranks.y, layout_.ranks.z}),
        decomposition_(layout_.cells, layout_.ranks, periodic),
        relay_(ranks_),
        work_(topology) {
    if (!cuts[0].empty()) {
      const Decomposition given{cuts, periodic};
      if (given.cells() == layout_.cells && given.ranks() == layout_.ranks) {
        decomposition_ = given;
      }
    }
  }

  [[nodiscard]] const ProcessGrid<3>& ranks() const { return ranks_; }
  [[nodiscard]] const Decomposition& decomposition() const { return decomposition_; }

  /// `cells[i]` is the cell of atom i's group. Collective.
  Survey survey(const Topology& topology, const Atoms& atoms, std::span<const Int3> cells,
                const Survey& mine) {
    const Communicator& comm = ranks_.comm();
    if (comm.size() == 1) {
      return mine;
    }
    work_.reset(layout_.cells, comm.rank());
    for_each_group(topology, atoms, {},
                   [&](Range group) { work_.add(atoms, group, cells[group.begin]); });
    const Vec3d hops = find_destinations(cells);
    std::array most{hops.x,          hops.y, hops.z, mine.diameter, mine.has_fault ? 1.0 : 0.0,
                    1.0 * mine.slots};
    const WorkProfile& work = work_.merge(comm, layout_, decomposition_.periodic()[0], most);
    const Survey all{most[3], most[4] > 0, static_cast<int>(most[5])};
    if (balances_ && !all.has_fault) {
      if (Decomposition better = balanced(decomposition_, work); better != decomposition_) {
        decomposition_ = std::move(better);
        const Vec3d further = find_destinations(cells);
        most = {further.x, further.y, further.z};
        comm.max(std::span<double>{most});
      }
    }
    hops_ = vec_cast<int>(Vec3d{most[0], most[1], most[2]});
    return all;
  }

  /// Moves the atoms to the ranks that the survey found. Returns whether none went further than to
  /// an adjacent rank. Collective.
  bool migrate(Atoms& atoms) {
    const bool is_first = !std::exchange(has_migrated_, true);
    if (is_first && hops_ != Int3{}) {
      Migration migration{ranks_.comm()};
      migration.plan(destinations_);
      atoms.for_each_array([&](auto& array) { migration.move(array); });
    } else if (hops_ != Int3{}) {
      relay_.move(destinations_, hops_, atoms);
    }
    return !is_first && std::max({hops_.x, hops_.y, hops_.z}) <= 1;
  }

 private:
  /// Returns the most hops along each axis.
  Vec3d find_destinations(std::span<const Int3> cells) {
    const CellBox block = decomposition_.block(ranks_.coordinates());
    resize_snugly(destinations_, cells.size());
    std::ranges::fill(destinations_, ranks_.comm().rank());
    Int3 most{};
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (!block.contains(cells[i])) {
        const Int3 owner = decomposition_.owner(cells[i]);
        const Int3 hops = relay_.hops_to(owner);
        destinations_[i] = ranks_.rank_at(owner);
        most = {std::max(most.x, hops.x), std::max(most.y, hops.y), std::max(most.z, hops.z)};
      }
    }
    return vec_cast<double>(most);
  }

  FmmLayout layout_;
  bool balances_;
  ProcessGrid<3> ranks_;
  Decomposition decomposition_;
  Relay relay_;
  WorkCount work_;
  std::vector<int> destinations_;
  Int3 hops_{};
  bool has_migrated_ = false;
};

}  // namespace cellfmm::detail
