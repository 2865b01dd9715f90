#pragma once

#include "cellfmm/fmm/layout.hpp"

namespace cellfmm {

/// Groups stick out of their cells, and the series converge badly in cells shorter than this (nm).
inline constexpr double least_md_edge = 0.5;

/// How far, in effect, the charges of a group lie outside its cell (nm). Fitted to water and DHFR.
inline constexpr double group_overhang = 0.058;

/// The settings that the parts of an MD step share. `plan_step` chooses them. Lengths are in nm.
struct StepPlan {
  FmmLayout fmm;

  /// The RMS Coulomb force error allowed, in kJ/mol/nm, if `make_tree` is to check `fmm.order`
  /// against it and correct it; 0 if the order is to stand.
  double force_error = 0;
  /// Whether it may also raise `fmm.separation`, if no order will do.
  bool may_widen = true;

  double cutoff = 1.0;  ///< Of the short-range pair potential; 0 means none, and needs an open box.
  double skin = 0.045;  ///< How much further the pair list reaches.

  /// Cells and lists are renewed before the atoms have moved further than this since the last
  /// time: as an RMS along one axis, weighted by mass, and for any one atom.
  double mean_move = 0.012;
  double largest_move = 0.2;

  /// Whether the cuts between ranks follow the work, at every sort.
  bool balance = true;

  /// As `DomainState::for_each_field`.
  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("cells", fmm.cells);
    visit("depth", fmm.depth);
    visit("order", fmm.order);
    visit("separation", fmm.separation);
    visit("near_ratio", fmm.near_ratio);
    visit("ranks", fmm.ranks);
    visit("cross_rank", fmm.cross_rank);
    visit("share_top", fmm.share_top);
    visit("force_error", force_error);
    visit("cutoff", cutoff);
    visit("skin", skin);
    visit("mean_move", mean_move);
    visit("largest_move", largest_move);
    visit("balance", balance);
  }
};

}  // namespace cellfmm
