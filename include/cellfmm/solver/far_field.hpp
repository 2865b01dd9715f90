#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <list>

#include "cellfmm/fmm/error_model.hpp"
#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/solver/sorted_charges.hpp"

namespace cellfmm::detail {

/// Sums of squares over the points of all ranks.
struct Squares {
  double forces = 0;
  double potentials = 0;  ///< At charges and probes alike.
  double probe_fields = 0;
  double works = 0;  ///< Of forces times the edges of their leaves, which energy and virial err by.

  void add(double charge, bool is_probe, const FieldValue& value) {
    (is_probe ? probe_fields : forces) += (is_probe ? 1 : charge * charge) * norm2(value.field);
    potentials += value.potential * value.potential;
  }
};

inline namespace CELLFMM_ISA {

/// The far field of sorted charges at any order, with a check on itself.
template <class Real>
class FarField {
 public:
  /// The virial may err ten times as much as the forces, and many of its errors cancel.
  static constexpr int virial_dropped = 4;

  /// Leaves the fields in `result()`, and returns this rank's tally in the sorted units.
  /// Collective.
  Tally evaluate(SortedCharges<Real>& sorted, const FmmLayout& layout, const SolverOutput& wanted,
                 bool with_potentials) {
    FmmTree<Real>& tree = tree_for(sorted, layout);
    tree.upward(sorted.particles());
    Tally tally;
    descend(sorted.particles(), 0, with_potentials,
            wanted.energy || wanted.virial ? &tally : nullptr,
            wanted.virial ? Tallied::energy_and_virial : Tallied::energy);
    return tally;
  }

  [[nodiscard]] ForceColumns<Real> result() const { return results_[0].total(); }

  /// What the last degrees of the series contributed to `result()`, on all ranks and in the
  /// caller's units. Collective.
  Squares last_terms(const Communicator& comm, SortedCharges<Real>& sorted) {
    const ForceColumns<Real> full = result();
    descend(sorted.particles(), ErrorModel::checked_degrees, full.potential != nullptr);
    const ForceColumns<Real> cut = results_[1].total();
    const double potential_unit = sorted.charge_unit() / sorted.length_unit();
    const double field_unit = potential_unit / sorted.length_unit();
    Squares squares;
    sorted.for_each_leaf([&](Range leaf, double edge) {
      const double before = squares.forces;
      for (int slot = leaf.begin; slot < leaf.end; ++slot) {
        const double potential =
            full.potential != nullptr ? full.potential[slot] - cut.potential[slot] : 0;
        squares.add(
            sorted.particles().charge[slot] * sorted.charge_unit(), sorted.is_probe(slot),
            {vec_cast<double>(full[slot] - cut[slot]) * field_unit, potential * potential_unit});
      }
      squares.works += (squares.forces - before) * std::pow(edge * sorted.length_unit(), 2);
    });
    return comm.sum_members(squares);
  }

 private:
  /// An input near a step of the tuner may go back and forth between layouts.
  static constexpr std::size_t trees_kept = 3;

  struct Kept {
    FmmTree<Real> tree;
    Periodicity periodic;
    NearList near;
  };

  FmmTree<Real>& tree_for(const SortedCharges<Real>& sorted, const FmmLayout& layout) {
    const CellGrid& grid = sorted.particles().grid;
    // Another shape of box seldom comes back.
    trees_.remove_if(
        [&](const Kept& k) { return k.tree.layout().cells == layout.cells && !k.tree.fits(grid); });
    const auto found = std::find_if(trees_.begin(), trees_.end(), [&](const Kept& k) {
      return k.tree.layout() == layout && k.periodic == grid.periodic() &&
             k.near == sorted.near_list();
    });
    if (found != trees_.end()) {
      trees_.splice(trees_.begin(), trees_, found);
    } else {
      if (trees_.size() == trees_kept) {
        trees_.pop_back();
      }
      trees_.push_front({{sorted.ranks(), sorted.decomposition(), grid, layout},
                         grid.periodic(),
                         sorted.near_list()});
    }
    return trees_.front().tree;
  }

  void descend(Particles<Real>& particles, int dropped, bool with_potentials,
               Tally* tally = nullptr, Tallied what = Tallied::energy) {
    ForceSums<Real>& out = results_[dropped > 0 ? 1 : 0];
    out.reset(particles.cells.slot_count(), with_potentials);
    FmmTree<Real>& tree = trees_.front().tree;
    tree.across(particles, dropped);
    tree.downward(particles);
    tree.evaluate(particles, out.total(), tally, what, virial_dropped);
  }

  std::list<Kept> trees_;  ///< The latest first.
  std::array<ForceSums<Real>, 2> results_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm::detail
