#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/core/instances.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/distribution.hpp"
#include "cellfmm/md/domain_state.hpp"
#include "cellfmm/md/group_sweep.hpp"
#include "cellfmm/md/slot_view.hpp"
#include "cellfmm/md/sort_origins.hpp"

namespace cellfmm {

/// One rank's part of an MD system: its atoms in double precision, and a copy of them in `Real`,
/// sorted by cell and with a halo, for the force terms to work on (see `SlotView`).
///
/// A step calls `update`, then each term's `add_forces`, then `collect_forces`.
template <class Real>
class Domain : public SlotView<Real> {
 public:
  using SlotView<Real>::cells, SlotView<Real>::particles, SlotView<Real>::timers,
      SlotView<Real>::topology;

  /// Takes the atoms as they are spread over the ranks, in whole groups. Collective.
  ///
  /// To go on exactly where another domain was, pass its `state()`, with the atoms at its
  /// `sorted_positions()`. Then `repeat` the terms, which makes their lists, move the atoms to
  /// where they were, and `repeat` again.
  CELLFMM_ENTRY Domain(const Communicator& comm, Model model, const StepPlan& plan,
                       const std::optional<DomainState>& resumed = {})
      : SlotView<Real>(std::move(model.topology)),
        plan_(plan),
        box_(model.box.completed()),
        atoms_(std::move(model.atoms)),
        distribution_(comm, topology(), plan, box_.is_periodic,
                      resumed ? resumed->cuts : Decomposition::Cuts{}),
        state_(resumed ? *resumed : first_state()) {
    require(box_.periodic_axes() % 3 == 0,
            "MD needs a box that is periodic along all axes or none");
    require(plan.cutoff > 0 || box_.periodic_axes() == 0, "a periodic box needs a cutoff");
    resort();
    check();
    if (resumed) {
      state_.motion = resumed->motion;
    }
  }

  /// Brings the force terms' copy up to date with `atoms()`, and sets its forces to zero. When the
  /// atoms have moved far enough, it first migrates and sorts them. Collective.
  void update() {
    update([] {});
  }

  /// The same, but `meanwhile()` runs while the positions travel to the halo. It must call
  /// `particles().await_halo()` before it reads a halo slot. `PairForces`, `NearField` and
  /// `FmmTree` do that themselves, after the work that needs no halo; other terms may follow them.
  template <class Meanwhile>
  void update(const Meanwhile& meanwhile) {
    if (sort_due()) {
      sort();
    }
    start_refresh(true);
    try {
      meanwhile();
    } catch (...) {
      particles().await_halo();
      throw;
    }
    particles().await_halo();
  }

  /// `update` for an inner step of r-RESPA: it never sorts, and the step needs no global sum.
  /// Faults wait for the next `update`.
  void update_in_place() {
    start_refresh(false);
    particles().await_halo();
  }

  /// Makes the next `update` sort. Call it on all ranks.
  void request_sort() { state_.motion.request_sort(); }

  /// `update`, with a sort now. Call it after moving atoms by more than a time step would.
  void resort() {
    request_sort();
    update();
  }

  /// The same in a periodic box that now has these vectors. The number of cells and the near list
  /// stay, so a tree must `follow` a change of shape, and a large change needs a new plan.
  void resort(const Mat3& box_vectors) {
    box_.vectors = box_vectors;
    resort();
  }

  /// `resort`, with a separation of 2 from now on. A tree must then be made anew.
  void widen_near_field() {
    plan_.fmm.separation = 2;
    halo_.reset();
    particles().decomposition.reset();
    resort();
  }

  /// Overwrites `atoms().force` with the sum of what the terms added. Throws on all ranks if the
  /// positions, or the previous step's forces, show that the run has blown up. Collective.
  CELLFMM_ENTRY void collect_forces() {
    Particles<Real>& p = particles();
    timers().time("halo", [&] {
      p.forces.reduce();
      if (cross_rank() == CrossRank::returned) {
        const ForceColumns<Real> f = p.forces.total();
        const auto column = [&](Real* values) { return std::span(values, this->slot_count()); };
        halo_->scatter(cells(), std::plus{}, column(f.x), column(f.y), column(f.z));
      }
      if (std::exchange(p.rider_waits, false)) {
        comm().sum_and_max({&p.rider, 1});
      }
    });
    if (measures_motion_ && !state_.motion.record(p.rider)) {
      check();
    }
    timers().time("copy", [&] { read_forces(); });
  }

  /// Evaluates the present positions in the last step's cells, with the terms that `add_forces()`
  /// adds, and without changing when the next sort is due. Collective.
  template <class AddForces>
  void repeat(const AddForces& add_forces) {
    update_in_place();
    add_forces();
    collect_forces();
    check();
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

  /// Whether this rank has recorded one. A caller with a global sum of its own can put this in it,
  /// and `check` only if any rank has.
  [[nodiscard]] bool has_fault() const { return !fault_.empty(); }

  /// Positions and velocities may be changed; the order and the number of atoms may not.
  [[nodiscard]] Atoms& atoms() { return atoms_; }
  [[nodiscard]] const Atoms& atoms() const { return atoms_; }
  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const StepPlan& plan() const { return plan_; }
  [[nodiscard]] CrossRank cross_rank() const { return plan_.fmm.cross_rank; }
  [[nodiscard]] const Communicator& comm() const { return process_grid().comm(); }
  [[nodiscard]] const ProcessGrid<3>& process_grid() const { return distribution_.ranks(); }
  /// The cuts may move at a sort.
  [[nodiscard]] const Decomposition& decomposition() const { return distribution_.decomposition(); }
  [[nodiscard]] const NearList& near_list() const { return near_; }

  /// Whether the next `update` will sort, which is when errors are largest.
  [[nodiscard]] bool sort_due() const { return state_.motion.sort_due(); }

  [[nodiscard]] const DomainState& state() const { return state_; }

  /// Where `atoms()` were at the last sort.
  [[nodiscard]] std::span<const Vec3d> sorted_positions() const { return origins_.positions(); }

  /// A grid with the shape of cell that the plan and the near list were made for.
  [[nodiscard]] CellGrid planned_grid() const {
    return box_.periodic_axes() == 0
               ? particles().grid
               : CellGrid{Box::triclinic(state_.planned_box), plan_.fmm.cells};
  }

  /// Gives the system back, for a domain with another plan.
  [[nodiscard]] Model release() && { return {this->take_topology(), box_, std::move(atoms_)}; }

 private:
  [[nodiscard]] DomainState first_state() const {
    double mass = 0;
    for (const int kind : atoms_.kind) {
      mass += topology().kinds[kind].mass;
    }
    return {.planned_box = box_.vectors, .motion = {plan_, comm().sum(mass)}};
  }

  /// Of this rank's largest group. Records a position that cannot be sorted.
  double group_diameter() {
    std::vector<double> radii2(thread_count());
    parallel([&](Worker worker) {
      double radius2 = 0;
      for_each_group(topology(), atoms_, worker, [&](Range group) {
        const Vec3d mean = mean_position(atoms_, group);
        for (int i = group.begin; i < group.end; ++i) {
          radius2 = std::max(radius2, norm2(atoms_.position[i] - mean));
        }
        if (!(norm2(mean) < detail::farthest * detail::farthest)) [[unlikely]] {
          fault(message("atom ", atoms_.id[group.begin] + 1, " is at ", mean,
                        ", which is not a usable position"));
        }
      });
      radii2[worker.index] = radius2;
    });
    return 2 * std::sqrt(std::ranges::max(radii2));
  }

  /// Without a box, the grid follows the atoms.
  void fit_grid() {
    Bounds bounds{box_};
    if (box_.periodic_axes() == 0) {
      check();
      for_each_group(topology(), atoms_, {},
                     [&](Range group) { bounds.include(mean_position(atoms_, group)); });
      bounds.merge(comm());
      // Its cells are cubes that only grow, so that the operators and the accuracy hold.
      state_.open_edge = std::max(state_.open_edge, bounds.least_open_edge(plan_.fmm.cells));
    }
    particles().grid = bounds.grid(plan_.fmm.cells, state_.open_edge);
    if (!halo_) {
      near_ = plan_.fmm.near_list(planned_grid());
    }
  }

  void fit_halo(double diameter) {
    const CellGrid& grid = particles().grid;
    const double list_radius = plan_.cutoff > 0 ? plan_.cutoff + plan_.skin : 2 * detail::farthest;
    const Int3 pairs = grid.cells_within(list_radius + diameter);
    const Int3 terms = grid.cells_within(topology().reach > 0 ? topology().reach + diameter : 0);
    HaloWidths widths;
    for (int axis = 0; axis < 3; ++axis) {
      widths.above[axis] = std::max({near_.reach()[axis], pairs[axis], terms[axis]});
    }
    // Each pair is taken once, by the rank whose atom is the lower along z.
    widths.below = widths.above;
    widths.below.z = cross_rank() == CrossRank::returned ? terms.z : widths.above.z;
    if (particles().decomposition != decomposition() || widths.below != widths_.below ||
        widths.above != widths_.above) {
      require(std::max({pairs.x, pairs.y, pairs.z}) <= 64 || box_.periodic_axes() == 0,
              "the cutoff spans more than 64 cells");
      halo_.emplace(process_grid(), decomposition(), widths_ = widths);
      particles().decomposition = decomposition();
      state_.cuts = decomposition().cuts();
    }
  }

  /// Takes each group to the rank that owns its cell, and builds the cell list.
  void fill_cells() {
    std::vector<Int3> cell_of_atom;
    const auto locate = [&] {
      origins_.locate(topology(), atoms_, particles().grid, cell_of_atom);
    };
    const double diameter = group_diameter();
    fit_grid();
    locate();
    const auto all = distribution_.survey(topology(), atoms_, cell_of_atom,
                                          {diameter, has_fault(), this->slot_count()});
    if (all.has_fault) {
      check();
    }
    fit_halo(all.diameter);
    const bool stayed_near = distribution_.migrate(atoms_);
    if (comm().size() > 1) {
      locate();
    }
    if (stayed_near && all.slots < CellList::max_slots / 64) {
      particles().cells.build_trusting(cell_of_atom, *halo_);
    } else {
      particles().cells.build(cell_of_atom, *halo_);
    }
  }

  CELLFMM_ENTRY void sort() {
    timers().time("sort", [&] {
      fill_cells();
      origins_.reorder(atoms_, this->assign_slots(atoms_));
      this->describe_slots(atoms_, box_, *halo_);
    });
    state_.motion.restart();
  }

  CELLFMM_ENTRY void start_refresh(bool measures_motion) {
    Particles<Real>& p = particles();
    p.rider_waits = measures_motion_ = measures_motion;
    timers().time("copy", [&] {
      write_positions();
      p.forces.reset(this->slot_count());
    });
    timers().time("halo", [&] { halo_->start(cells(), p.x, p.y, p.z); });
    p.arrival = &*halo_;
  }

  /// Also measures how far the atoms have moved since the sort.
  void write_positions() {
    Rider& moves = particles().rider = origins_.write(
        topology(), atoms_, this->owned_slots(), particles(), state_.motion.blow_up_limit(),
        [&](int i) {
          fault(detail::blow_up(atoms_.id[i], "has moved further than one step can take it"));
        });
    moves.max = has_fault() ? std::numeric_limits<double>::max() : moves.max;
  }

  void read_forces() {
    const ForceColumns<Real> forces = particles().forces.total();
    const std::span<const int> slots = this->owned_slots();
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms_.size());
      for (int i = mine.begin; i < mine.end; ++i) {
        atoms_.force[i] = vec_cast<double>(forces[slots[i]]);
        if (!(norm2(atoms_.force[i]) < std::numeric_limits<double>::max())) [[unlikely]] {
          fault(detail::blow_up(atoms_.id[i], "feels a force that is not finite"));
        }
      }
    });
  }

  StepPlan plan_;
  Box box_;
  Atoms atoms_;
  detail::Distribution distribution_;
  DomainState state_;
  NearList near_;
  HaloWidths widths_;
  std::optional<HaloExchanger> halo_;
  std::string fault_;
  bool measures_motion_ = true;  ///< In the present step.
  detail::SortOrigins<Real> origins_;
};

CELLFMM_INSTANCES(Domain);

}  // namespace cellfmm
