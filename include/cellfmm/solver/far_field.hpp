#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <list>

#include "cellfmm/fmm/cost_model.hpp"
#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/solver/accuracy.hpp"
#include "cellfmm/solver/output.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The far field of sorted charges at any order, with a check on itself.
template <class Real>
class FarField {
 public:
  /// Leaves the fields in `result()`, and returns this rank's tally in the sorted units.
  /// Collective.
  Tally evaluate(SortedCharges<Real>& sorted, const FmmLayout& layout, const Wanted& wanted,
                 int virial_dropped) {
    Particles<Real>& particles = sorted.particles();
    FmmTree<Real>& tree = tree_for(sorted, layout);
    tree.upward(particles);
    tree.across(particles);
    tree.downward(particles);
    Tally tally;
    results_[0].reset(particles.cells.slot_count(), wanted.potentials);
    tree.evaluate(particles, result(), wanted.energy ? &tally : nullptr,
                  wanted.virial ? Tallied::energy_and_virial : Tallied::energy, virial_dropped);
    return tally;
  }

  [[nodiscard]] ForceColumns<Real> result() const { return results_[0].total(); }

  /// What the last degrees of the series contributed to `result()`, on all ranks and in the
  /// caller's units. Collective.
  Squares last_terms(const Communicator& comm, const Intake& intake, SortedCharges<Real>& sorted,
                     const ErrorModel& model) {
    Particles<Real>& particles = sorted.particles();
    FmmTree<Real>& tree = trees_.front().tree;
    const int order = tree.layout().order;
    // Among many uncorrelated charges, cutting the multipoles errs by a known part of what cutting
    // the locals does, and the latter takes no second M2L to see.
    const double even =
        intake.totals.squares / std::pow(sorted.charge_unit(), 2) * model.even_moment(order);
    const bool locals_tell = tree.layout().depth + sorted.refinements() == 0 &&
                             intake.totals.charges > CostModel<Real>::many &&
                             intake.totals.probes == 0 &&
                             comm.sum(tree.leaf_power(order)) < 2 * even;
    if (locals_tell) {
      tree.shorten_locals(ErrorModel::checked_degrees);
    } else {
      tree.across(particles, ErrorModel::checked_degrees);
      tree.downward(particles);
    }
    const ForceColumns<Real> full = result();
    results_[1].reset(particles.cells.slot_count(), full.potential != nullptr);
    const ForceColumns<Real> cut = results_[1].total();
    tree.evaluate(particles, cut);
    const double unit = sorted.charge_unit() / sorted.length_unit();
    const double potential_unit = unit * (locals_tell ? 1.5 : 1);
    const double field_unit = unit / sorted.length_unit() * (locals_tell ? 1.2 : 1);
    const bool has_probes = intake.totals.probes > 0;
    return sorted.template sum_over_leaves<Squares>([&](Range leaf, double edge, Squares& squares) {
      const double before = squares.forces;
      for (int slot = leaf.begin; slot < leaf.end; ++slot) {
        const double potential =
            full.potential != nullptr ? full.potential[slot] - cut.potential[slot] : 0;
        squares.add(
            particles.charge[slot] * sorted.charge_unit(), has_probes && sorted.is_probe(slot),
            {vec_cast<double>(full[slot] - cut[slot]) * field_unit, potential * potential_unit});
      }
      squares.works += (squares.forces - before) * std::pow(edge * sorted.length_unit(), 2);
    });
  }

 private:
  /// An input near a step of the tuner may go back and forth between layouts.
  static constexpr std::size_t trees_kept = 3;

  struct Kept {
    Kept(const SortedCharges<Real>& sorted, const FmmLayout& layout)
        : tree(sorted.ranks(), sorted.decomposition(), sorted.particles().grid, layout),
          periodic(sorted.particles().grid.periodic()),
          near(sorted.near_list()) {}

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
      trees_.emplace_front(sorted, layout);
    }
    return trees_.front().tree;
  }

  std::list<Kept> trees_;  ///< The latest first.
  std::array<ForceSums<Real>, 2> results_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
