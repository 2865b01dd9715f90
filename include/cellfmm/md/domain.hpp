#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/comm/migration.hpp"
#include "cellfmm/core/instances.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/motion.hpp"
#include "cellfmm/md/slot_index.hpp"
#include "cellfmm/md/step_plan.hpp"

namespace cellfmm {

/// One rank's part of an MD system: its atoms in double precision, and a copy of them in `Real`,
/// sorted by cell and with a halo, for the force terms to work on.
///
/// A step calls `update`, then each term's `add_forces`, then `collect_forces`. Terms address atoms
/// by slot, and plan anew whenever `generation` has changed.
template <class Real>
class Domain {
 public:
  /// Takes the atoms as they are spread over the ranks, in whole groups. Collective.
  CELLFMM_ENTRY Domain(const Communicator& comm, Model model, const StepPlan& plan)
      : plan_(plan),
        topology_(std::move(model.topology)),
        box_(model.box.completed()),
        atoms_(std::move(model.atoms)),
        ranks_(comm, {plan.fmm.ranks.x, plan.fmm.ranks.y, plan.fmm.ranks.z}),
        decomposition_(plan.fmm.cells, plan.fmm.ranks, box_.is_periodic),
        migration_(comm) {
    require(box_.periodic_axes() % 3 == 0,
            "MD needs a box that is periodic along all axes or none");
    require(plan.cutoff > 0 || box_.periodic_axes() == 0, "a periodic box needs a cutoff");
    double mass = 0;
    for (const int kind : atoms_.kind) {
      mass += topology_.kinds[kind].mass;
    }
    motion_ = {plan, comm.sum(mass)};
    resort();
    check();
  }

  /// Brings the force terms' copy up to date with `atoms()`, and sets its forces to zero. When the
  /// atoms have moved far enough, it first migrates and sorts them. Collective.
  void update() {
    if (motion_.sort_due()) {
      resort();
    } else {
      refresh();
    }
  }

  /// `update`, with a sort now. Call it after moving atoms by more than a time step would.
  CELLFMM_ENTRY void resort() {
    timers().time("sort", [&] { sort(); });
    refresh();
  }

  /// Overwrites `atoms().force` with the sum of what the terms added. Throws on all ranks if the
  /// positions, or the previous step's forces, show that the run has blown up. Collective.
  CELLFMM_ENTRY void collect_forces() {
    timers().time("halo", [&] {
      particles_.forces.reduce();
      if (cross_rank() == CrossRank::returned) {
        const ForceColumns<Real> f = particles_.forces.total();
        const auto column = [&](Real* values) { return std::span(values, slot_count()); };
        halo_->scatter(cells(), std::plus{}, column(f.x), column(f.y), column(f.z));
      }
      if (std::exchange(particles_.rider_waits, false)) {
        particles_.rider = {comm().sum(particles_.rider.sum), comm().max(particles_.rider.max)};
      }
    });
    if (!motion_.record(particles_.rider)) {
      check();
    }
    timers().time("copy", [&] { read_forces(); });
  }

  /// Evaluates the last step's positions again, with the terms that `add_forces()` adds, and
  /// without changing when the next sort is due. Collective.
  template <class AddForces>
  void repeat(const AddForces& add_forces) {
    const detail::Motion motion = motion_;
    refresh();
    add_forces();
    collect_forces();
    motion_ = motion;
  }

  /// Throws, on all ranks, a fault that any has recorded. Call it before using results. Collective.
  void check() { comm().agree(std::exchange(fault_, {})); }

  /// Records a problem, for the next reduction to throw. The first one stands. Thread-safe.
  void fault(const std::string& problem) {
#pragma omp critical(cellfmm_fault)
    if (fault_.empty()) {
      fault_ = problem;
    }
  }

  /// Positions and velocities may be changed; the order and the number of atoms may not.
  [[nodiscard]] Atoms& atoms() { return atoms_; }
  [[nodiscard]] const Atoms& atoms() const { return atoms_; }
  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const StepPlan& plan() const { return plan_; }
  [[nodiscard]] CrossRank cross_rank() const { return plan_.fmm.cross_rank; }
  [[nodiscard]] const Communicator& comm() const { return ranks_.comm(); }
  [[nodiscard]] const ProcessGrid<3>& process_grid() const { return ranks_; }
  [[nodiscard]] const Decomposition& decomposition() const { return decomposition_; }
  [[nodiscard]] const NearList& near_list() const { return near_; }
  [[nodiscard]] Timers& timers() { return particles_.timers; }

  /// Whether the next `update` will sort, which is when errors are largest.
  [[nodiscard]] bool sort_due() const { return motion_.sort_due(); }

  // The view by slot. Threads add forces to `particles().forces.claim(worker, slots)`.
  [[nodiscard]] Particles<Real>& particles() { return particles_; }
  [[nodiscard]] const Particles<Real>& particles() const { return particles_; }
  [[nodiscard]] const CellList& cells() const { return particles_.cells; }
  [[nodiscard]] std::int64_t generation() const { return particles_.generation; }
  [[nodiscard]] int slot_count() const { return cells().slot_count(); }

  /// The slot of each of `atoms()`; rising.
  [[nodiscard]] std::span<const int> owned_slots() const { return owned_slots_; }
  [[nodiscard]] bool owns(int slot) const { return cell_data_[cell_of_[slot]].owned; }
  [[nodiscard]] std::int64_t id(int slot) const { return ids_[slot]; }
  [[nodiscard]] const AtomKind& kind(int slot) const { return topology_.kinds[kinds_[slot]]; }

  /// The centre of a slot's cell, from the middle of the rank's block. It holds until the next
  /// sort. A separation keeps its digits as `Real(centre(b) - centre(a))` plus the difference of
  /// `particles().offset`.
  [[nodiscard]] const Vec3d& centre(int slot) const { return cell_data_[cell_of_[slot]].centre; }
  [[nodiscard]] Vec3d position(int slot) const {
    return centre(slot) + vec_cast<double>(particles_.offset(slot));
  }

  /// The slot of the image of atom `id(slot) + relative_id` that shares a group, a term or an
  /// exclusion with `slot`. It is -1 if that lies beyond the halo, which for an owned slot means
  /// that a molecule has been torn apart.
  [[nodiscard]] int find(int slot, std::int64_t relative_id) const {
    const std::int64_t wanted = id(slot) + relative_id;
    const int leader = slot - place_in_group_[slot];
    for (int mate = leader; mate < leader + kind(leader).group_size; ++mate) {
      if (id(mate) == wanted) {
        return mate;
      }
    }
    int nearest = -1;
    double least = link_limit_ * link_limit_;
    const Vec3d here = position(slot);
    linked_.for_each_slot(wanted, [&](int other) {
      if (const double r2 = norm2(position(other) - here); r2 < least) {
        least = r2;
        nearest = other;
      }
    });
    return nearest;
  }

 private:
  struct CellData {
    Vec3d centre;
    bool owned;
  };

  /// Calls `visit(atoms of the group, their mean position)`.
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    for (int first = 0; first < atoms_.size();) {
      const Range group{first, first + topology_.kinds[atoms_.kind[first]].group_size};
      Vec3d sum{};
      for (; first < group.end; ++first) {
        sum += atoms_.position[first];
      }
      visit(group, sum * (1.0 / group.size()));
    }
  }

  /// Sets the grid and the halo. Without a box, the grid follows the atoms.
  void fit_grid() {
    Bounds bounds{box_};
    double radius2 = 0;
    for_each_group([&](Range group, const Vec3d& mean) {
      bounds.include(mean);
      for (int i = group.begin; i < group.end; ++i) {
        radius2 = std::max(radius2, norm2(atoms_.position[i] - mean));
      }
      if (!(norm2(mean) < detail::farthest * detail::farthest)) {
        fault(message("atom ", atoms_.id[group.begin] + 1, " is at ", mean,
                      ", which is not a usable position"));
      }
    });
    check();
    bounds.merge(comm());
    const double diameter = 2 * std::sqrt(comm().max(radius2));
    // Cells of an open grid are cubes that only grow, so that the operators and the accuracy hold.
    open_edge_ = std::max(open_edge_, bounds.least_open_edge(plan_.fmm.cells));
    const CellGrid& grid = particles_.grid = bounds.grid(plan_.fmm.cells, open_edge_);
    if (!halo_) {
      near_ = plan_.fmm.near_list(grid);
    }
    const double list_radius = plan_.cutoff > 0 ? plan_.cutoff + plan_.skin : 2 * detail::farthest;
    const Int3 pairs = grid.cells_within(list_radius + diameter);
    const Int3 terms = grid.cells_within(topology_.reach > 0 ? topology_.reach + diameter : 0);
    HaloWidths widths;
    link_limit_ = detail::farthest;
    for (int axis = 0; axis < 3; ++axis) {
      widths.above[axis] = std::max({near_.reach()[axis], pairs[axis], terms[axis]});
      if (box_.is_periodic[axis]) {
        link_limit_ = std::min(link_limit_, face_distance(box_.vectors, axis) / 2);
      }
    }
    // Each pair is taken once, by the rank whose atom is the lower along z.
    widths.below = widths.above;
    widths.below.z = cross_rank() == CrossRank::returned ? terms.z : widths.above.z;
    if (!halo_ || widths.below != widths_.below || widths.above != widths_.above) {
      require(std::max({pairs.x, pairs.y, pairs.z}) <= 64 || box_.periodic_axes() == 0,
              "the cutoff spans more than 64 cells");
      halo_.emplace(ranks_, decomposition_, widths_ = widths);
    }
  }

  void sort() {
    fit_grid();
    const CellGrid& grid = particles_.grid;
    if (comm().size() > 1) {
      owned_slots_.resize(atoms_.size());  // Borrowed for the destinations.
      for_each_group([&](Range group, const Vec3d& mean) {
        std::fill_n(&owned_slots_[group.begin], group.size(),
                    ranks_.rank_at(decomposition_.owner(grid.locate(mean).cell)));
      });
      migration_.plan(owned_slots_);
      atoms_.for_each_array([&](auto& array) { migration_.move(array); });
    }
    std::vector<Int3> cell_of_atom(atoms_.size());
    resize_snugly(origins_, atoms_.size());
    for_each_group([&](Range group, const Vec3d& mean) {
      const CellGrid::Place place = grid.locate(mean);
      std::fill_n(&cell_of_atom[group.begin], group.size(), place.cell);
      std::fill_n(&origins_[group.begin], group.size(), place.centre);
    });
    particles_.cells.build(cell_of_atom, *halo_);
    particles_.adopt_cells();
    reorder_atoms();
    describe_slots();
    motion_.restart();
  }

  /// Puts the atoms in the order of their slots.
  void reorder_atoms() {
    resize_snugly(cell_of_, slot_count());  // Borrowed for the atom in each slot.
    for (int i = 0; i < atoms_.size(); ++i) {
      cell_of_[cells().slot_of()[i]] = i;
    }
    owned_slots_.clear();
    cells().block().for_each([&](const Int3& cell) {
      const Range slots = cells().slots(cell);
      for (int slot = slots.begin; slot < slots.end; ++slot) {
        owned_slots_.push_back(slot);
      }
    });
    const auto reorder = [&](auto& array) {
      const auto old = array;
      parallel([&](Worker worker) {
        const Range mine = worker.share(atoms_.size());
        for (int i = mine.begin; i < mine.end; ++i) {
          array[i] = old[cell_of_[owned_slots_[i]]];
        }
      });
    };
    atoms_.for_each_array(reorder);
    reorder(origins_);
    ++atoms_.generation;
  }

  /// Fills all that is kept by slot and holds until the next sort.
  void describe_slots() {
    resize_snugly(ids_, slot_count());
    resize_snugly(kinds_, slot_count());
    resize_snugly(place_in_group_, slot_count());
    resize_snugly(sorted_offsets_, atoms_.size());
    for (int i = 0; i < atoms_.size(); ++i) {
      ids_[owned_slots_[i]] = atoms_.id[i];
      kinds_[owned_slots_[i]] = atoms_.kind[i];
      sorted_offsets_[i] = vec_cast<float>(atoms_.position[i] - origins_[i]);
    }
    halo_->gather(cells(), ids_);
    halo_->gather(cells(), kinds_);

    const CellBox& block = cells().block();
    const Vec3d middle = vec_cast<double>(block.lo + block.hi - Int3{1, 1, 1}) * 0.5;
    cell_data_.clear();
    cells().extent().for_each([&](const Int3& cell) {
      std::fill_n(cell_of_.data() + cells().tag(cell), cells().na_per_cell(cell),
                  cell_data_.size());
      cell_data_.push_back(
          {(vec_cast<double>(cell) - middle) * particles_.grid.edges(), block.contains(cell)});
    });

    std::size_t linked = 0;
    const double unit_charge = std::sqrt(units::coulomb);
    for (int slot = 0; slot < slot_count(); ++slot) {
      const AtomKind& k = kind(slot);
      particles_.charge[slot] = static_cast<Real>(k.charge * unit_charge);
      particles_.skipped[slot] = static_cast<std::uint8_t>(k.skipped);
      place_in_group_[slot] = k.group_size > 0 ? 0 : place_in_group_[slot - 1] + 1;
      linked += k.linked ? 1 : 0;
    }
    linked_.reset(linked);
    for (int slot = 0; linked > 0 && slot < slot_count(); ++slot) {
      if (kind(slot).linked) {
        linked_.insert(id(slot), slot);
      }
    }
  }

  CELLFMM_ENTRY void refresh() {
    timers().time("copy", [&] {
      write_positions();
      particles_.forces.reset(slot_count());
    });
    timers().time("halo",
                  [&] { halo_->gather(cells(), particles_.x, particles_.y, particles_.z); });
  }

  /// Also measures how far the atoms have moved since the sort.
  void write_positions() {
    moves_.assign(thread_count(), Rider{});
    const double limit = motion_.blow_up_limit();
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms_.size());
      Rider move;
      for (int i = mine.begin; i < mine.end; ++i) {
        Vec3d offset = atoms_.position[i] - origins_[i];
        const double moved2 = norm2(offset - vec_cast<double>(sorted_offsets_[i]));
        if (moved2 < limit * limit) [[likely]] {
          move = {move.sum + moved2 * topology_.kinds[atoms_.kind[i]].mass,
                  std::max(move.max, moved2)};
        } else {
          fault(detail::blow_up(atoms_.id[i], "has moved further than one step can take it"));
          offset = vec_cast<double>(sorted_offsets_[i]);
        }
        particles_.set_offset(owned_slots_[i], vec_cast<Real>(offset));
      }
      moves_[worker.index] = move;
    });
    Rider& total = particles_.rider = {0, fault_.empty() ? 0 : std::numeric_limits<double>::max()};
    for (const Rider& move : moves_) {
      total = {total.sum + move.sum, std::max(total.max, move.max)};
    }
    particles_.rider_waits = true;
  }

  void read_forces() {
    const ForceColumns<Real> forces = particles_.forces.total();
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms_.size());
      for (int i = mine.begin; i < mine.end; ++i) {
        atoms_.force[i] = vec_cast<double>(forces[owned_slots_[i]]);
        if (!(norm2(atoms_.force[i]) < std::numeric_limits<double>::max())) [[unlikely]] {
          fault(detail::blow_up(atoms_.id[i], "feels a force that is not finite"));
        }
      }
    });
  }

  StepPlan plan_;
  Topology topology_;
  Box box_;
  Atoms atoms_;
  ProcessGrid<3> ranks_;
  Decomposition decomposition_;
  Migration migration_;
  NearList near_;
  HaloWidths widths_;
  std::optional<HaloExchanger> halo_;
  Particles<Real> particles_;
  detail::Motion motion_;
  std::string fault_;
  double open_edge_ = least_md_edge;
  double link_limit_ = 0;

  // By atom.
  std::vector<int> owned_slots_;
  std::vector<Vec3d> origins_;  ///< The centre of the image of its cell in which the atom lies.
  std::vector<Vec3<float>> sorted_offsets_;

  // By slot.
  std::vector<std::int64_t> ids_;
  std::vector<std::int32_t> kinds_;
  std::vector<std::uint8_t> place_in_group_;
  std::vector<int> cell_of_;

  std::vector<CellData> cell_data_;
  detail::SlotIndex linked_;
  std::vector<Rider> moves_;
};

CELLFMM_INSTANCES(Domain);

}  // namespace cellfmm
