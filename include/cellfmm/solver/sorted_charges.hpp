#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/balance.hpp"
#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/comm/migration.hpp"
#include "cellfmm/solver/intake.hpp"

namespace cellfmm::detail {

/// How one solve cuts up space.
struct Arrangement {
  FmmLayout layout;
  CellGrid grid;
  int crowded = 0;        ///< A cell with more particles than this is split,
  double least_edge = 0;  ///< unless it is no larger than this.
};

/// The caller's points as `Particles`: on the ranks that own their cells, sorted, with a halo, and
/// with crowded cells split. Lengths and charges are in units near 1, so that any units of the
/// caller's stay within the range of float.
template <class Real>
class SortedCharges {
 public:
  explicit SortedCharges(const Communicator& comm) : comm_(comm), migration_(comm) {}

  /// `to_mean` is empty, or the way from each point to where it counts as being. Collective.
  void sort(const Intake& intake, std::span<const Vec3d> to_mean, const Arrangement& arrangement) {
    const CellGrid& grid = arrangement.grid;
    length_unit_ = std::exp2(std::ilogb(grid.scale()));
    charge_unit_ = intake.totals.squares > 0 ? std::exp2(std::ilogb(intake.mean_square()) / 2) : 1;

    points_.resize(intake.size());
    cells_.resize(intake.size());
    shifts_.assign(to_mean.begin(), to_mean.end());
    const std::int64_t first = intake.first_number[comm_.rank()];
    parallel([&](Worker worker) {
      const Range mine = worker.share(intake.size());
      for (int i = mine.begin; i < mine.end; ++i) {
        const Vec3d& r = intake.positions[i];
        const CellGrid::Place place = grid.locate(to_mean.empty() ? r : r + to_mean[i]);
        cells_[i] = place.cell;
        points_[i] = {(r - place.centre) * (1 / length_unit_), intake.charges[i] / charge_unit_,
                      i < intake.charge_count ? first + i : ~(first + i)};
      }
    });
    cut(arrangement);
    const bool grouped = intake.totals.grouped > 0;
    if (comm_.size() > 1) {
      destinations_.resize(cells_.size());
      std::transform(cells_.begin(), cells_.end(), destinations_.begin(),
                     [&](const Int3& cell) { return ranks_->rank_at(decomposition_.owner(cell)); });
      migration_.plan(destinations_);
      migration_.move(cells_);
      migration_.move(points_);
      if (grouped) {
        migration_.move(shifts_);
      }
    }
    particles_.cells.build(cells_, *halo_);
    particles_.adopt_cells();
    const std::span<const int> slot_of = particles_.cells.slot_of();
    slot_of_.assign(slot_of.begin(), slot_of.end());
    resize_snugly(slots_, particles_.cells.slot_count());
    parallel([&](Worker worker) {
      const Range mine = worker.share(std::ssize(points_));
      for (int i = mine.begin; i < mine.end; ++i) {
        slots_[slot_of_[i]] = points_[i];
      }
    });
    halo_->gather(particles_.cells, slots_);
    split_crowded_cells(arrangement, grouped);
    parallel([&](Worker worker) {
      const Range mine = worker.share(std::ssize(slots_));
      for (int slot = mine.begin; slot < mine.end; ++slot) {
        particles_.set_offset(slot, vec_cast<Real>(slots_[slot].offset));
        particles_.charge[slot] = static_cast<Real>(slots_[slot].charge);
      }
    });
  }

  /// Overwrites `values` with what is in the owned slots of `from`, in the caller's order and
  /// units. Collective.
  void bring_home(const ForceColumns<Real>& from, std::vector<FieldValue>& values) {
    values.resize(slot_of_.size());
    resize_snugly(rows_, slots_.size());
    const double potential_unit = charge_unit_ / length_unit_;
    const double field_unit = potential_unit / length_unit_;
    parallel([&](Worker worker) {
      // Joining the columns first leaves each point one miss of the cache, not four.
      const Range slots = worker.share(std::ssize(rows_));
      for (int slot = slots.begin; slot < slots.end; ++slot) {
        rows_[slot] = {from[slot], from.potential != nullptr ? from.potential[slot] : 0};
      }
      barrier();
      const Range mine = worker.share(std::ssize(values));
      for (int i = mine.begin; i < mine.end; ++i) {
        const auto& [field, potential] = rows_[slot_of_[i]];
        values[i] = {vec_cast<double>(field) * field_unit, potential * potential_unit};
      }
    });
    if (comm_.size() > 1) {
      migration_.move_back(values);
    }
  }

  /// Adds the halo's part of `particles().forces` to its owners'. Collective.
  void return_halo() {
    const ForceColumns<Real> f = particles_.forces.total();
    const Subcells& subcells = particles_.subcells;
    const int slots = particles_.cells.slot_count();
    // A cell may be split differently here and where it is owned, so it travels in its old order.
    const auto reorder = [&](bool to_former) {
      for (Real* column : {f.x, f.y, f.z, f.potential}) {
        if (column != nullptr && !subcells.empty()) {
          unsplit_.assign(column, column + slots);
          for (int slot = 0; slot < slots; ++slot) {
            const int former = subcells.former_slot(slot);
            column[to_former ? former : slot] = unsplit_[to_former ? slot : former];
          }
        }
      }
    };
    if (particles_.cells.extent() == particles_.cells.block() && comm_.size() == 1) {
      return;
    }
    const auto all = [&](Real* column) { return std::span(column, slots); };
    reorder(true);
    halo_->scatter(particles_.cells, std::plus{}, all(f.x), all(f.y), all(f.z));
    if (f.potential != nullptr) {
      halo_->scatter(particles_.cells, std::plus{}, all(f.potential));
    }
    reorder(false);
  }

  /// Calls `visit(slots, edge, sums)` for each owned leaf that is occupied, from several threads,
  /// and returns the `Sums` of all ranks. Collective.
  template <class Sums, class Visit>
  [[nodiscard]] Sums sum_over_leaves(const Visit& visit) const {
    const CellList& cells = particles_.cells;
    const Subcells& subcells = particles_.subcells;
    return comm_.sum_members(sum_over_threads<Sums>([&](Worker worker, Sums& sums) {
      const Range mine = worker.share(cells.block().size());
      for (int index = mine.begin; index < mine.end; ++index) {
        const Int3 cell = cells.block().cell(index);
        subcells.for_each_leaf(subcells.empty() ? Subcells::Node{.slots = cells.slots(cell)}
                                                : subcells.nodes()[cells.extent().index(cell)],
                               [&](const Subcells::Node& leaf) {
                                 const double edge = particles_.grid.scale();
                                 visit(leaf.slots, std::ldexp(edge, -leaf.level), sums);
                               });
      }
    }));
  }

  [[nodiscard]] Particles<Real>& particles() { return particles_; }
  [[nodiscard]] const Particles<Real>& particles() const { return particles_; }
  [[nodiscard]] const NearList& near_list() const { return near_; }
  [[nodiscard]] const ProcessGrid<3>& ranks() const { return *ranks_; }
  [[nodiscard]] const Decomposition& decomposition() const { return decomposition_; }
  [[nodiscard]] int refinements() const { return refinements_; }
  [[nodiscard]] double length_unit() const { return length_unit_; }
  [[nodiscard]] double charge_unit() const { return charge_unit_; }

  [[nodiscard]] bool is_probe(int slot) const { return slots_[slot].number < 0; }
  [[nodiscard]] std::int64_t number(int slot) const {
    return is_probe(slot) ? ~slots_[slot].number : slots_[slot].number;
  }

 private:
  struct Point {
    Vec3d offset;  ///< From the centre of its cell, and in the end of its leaf.
    double charge;
    std::int64_t number;  ///< A probe's is complemented.
  };

  /// Sets the grid, the halo, and cuts that give the ranks like numbers of points.
  void cut(const Arrangement& arrangement) {
    const FmmLayout& layout = arrangement.layout;
    const CellGrid& grid = arrangement.grid;
    const Mat3 lengths = Mat3::diagonal(vec_cast<double>(grid.shape()) / length_unit_);
    particles_.grid = {Box{lengths * grid.edges(), grid.periodic()}, grid.shape()};
    particles_.as_fields = true;
    const NearList near = layout.near_list(particles_.grid);
    ranks_.emplace(comm_, ProcessGrid<3>::Shape{layout.ranks.x, layout.ranks.y, layout.ranks.z});
    Decomposition decomposition{layout.cells, layout.ranks, grid.periodic()};
    if (comm_.size() > 1) {
      WorkProfile work;
      work.reset(layout.cells);
      for (const Int3& cell : cells_) {
        work.add(cell, 1);
      }
      for (std::vector<std::int64_t>& planes : work.planes) {
        comm_.sum(std::span{planes});
      }
      decomposition = balanced(decomposition, work);
    }
    particles_.decomposition = decomposition;
    if (!halo_ || near != near_ || decomposition != decomposition_) {
      near_ = near;
      decomposition_ = decomposition;
      halo_.emplace(*ranks_, decomposition_, HaloWidths{near_.reach(), near_.reach()});
    }
  }

  void split_crowded_cells(const Arrangement& arrangement, bool grouped) {
    const CellList& cells = particles_.cells;
    Subcells& subcells = particles_.subcells;
    subcells.clear();
    refinements_ = 0;
    int most = 0;
    cells.block().for_each([&](const Int3& c) { most = std::max(most, cells.na_per_cell(c)); });
    if (comm_.max(std::int64_t{most}) <= arrangement.crowded) {
      return;
    }
    if (grouped) {
      anchors_ = cells.arrange(shifts_);
      halo_->gather(cells, anchors_);
    }
    anchors_.resize(slots_.size());
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      anchors_[slot] = slots_[slot].offset + (grouped ? anchors_[slot] / length_unit_ : Vec3d{});
    }
    const Mat3& edges = particles_.grid.edges();
    subcells.build(cells, *halo_, edges, near_, arrangement.crowded,
                   arrangement.least_edge / length_unit_, anchors_);
    int heap = 0;
    if (!subcells.empty()) {
      points_.resize(slots_.size());
      std::swap(points_, slots_);
      std::vector<int>& moved_to = destinations_;
      moved_to.resize(slots_.size());
      for (const Subcells::Node& node : subcells.nodes()) {
        const Vec3d centre = node.centre * edges;
        for (int slot = node.slots.begin; !node.split() && slot < node.slots.end; ++slot) {
          slots_[slot] = points_[subcells.former_slot(slot)];
          slots_[slot].offset -= centre;
          moved_to[subcells.former_slot(slot)] = slot;
        }
        refinements_ = node.level;
        heap = node.level == Subcells::max_level ? std::max(heap, node.slots.size()) : heap;
      }
      std::transform(slot_of_.begin(), slot_of_.end(), slot_of_.begin(),
                     [&](int slot) { return moved_to[slot]; });
    }
    refinements_ = static_cast<int>(comm_.max(std::int64_t{refinements_}));
    // Their pairs would be listed one by one, only to be refused.
    comm_.agree(heap > 1000 ? message(heap, " charges are at one point") : "");
  }

  Communicator comm_;
  Migration migration_;
  std::optional<ProcessGrid<3>> ranks_;
  Decomposition decomposition_;
  NearList near_;
  std::optional<HaloExchanger> halo_;
  Particles<Real> particles_;
  double length_unit_ = 1;
  double charge_unit_ = 1;
  int refinements_ = 0;

  // By point, as they have arrived on this rank.
  std::vector<Point> points_;
  std::vector<Int3> cells_;
  std::vector<Vec3d> shifts_;
  std::vector<int> destinations_;
  std::vector<int> slot_of_;

  std::vector<Point> slots_;
  std::vector<Vec3d> anchors_;
  std::vector<Real> unsplit_;
  std::vector<std::pair<Vec3<Real>, Real>> rows_;
};

}  // namespace cellfmm::detail
