#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "cellfmm/core/units.hpp"
#include "cellfmm/fmm/census.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/step_plan.hpp"
#include "cellfmm/md/work.hpp"

namespace cellfmm {

struct StepOptions {
  /// The RMS Coulomb force error allowed, in kJ/mol/nm, on every step.
  double force_error = 0.4;
  /// Of the short-range potential, in nm. Without one given: 1, or none (0) if there is no box.
  std::optional<double> cutoff{};
  LayoutChoices layout{};
};

/// The least force error that rounding allows, in kJ/mol/nm.
template <class Real>
inline constexpr double least_force_error = std::is_same_v<Real, float> ? 0.02 : 1e-8;

namespace detail {

/// How much of the error allowed may be used just after a sort. The rest is for atoms that move
/// before the next one, and for the scatter from step to step. In a small system that is wide, as a
/// single atom in the corner of a cell can make up much of the error.
inline double fresh_share(double atoms) {
  return 1 / (1.2 + 30 / std::sqrt(atoms + 100) / (1 + std::pow(atoms / 15000, 2)));
}

/// Adds to a census what the tuner must know of MD. `mean_charge2` has Coulomb's constant in it.
inline TuningInput for_dynamics(TuningInput input, double mean_charge2, double force_error) {
  // Groups are nearly neutral, which lowers the error. Fitted to water and DHFR.
  constexpr double screening = 0.155;
  input.other_work = 4000;  // Lennard-Jones, constraints and sorting, in water.
  input.overhang = group_overhang;
  input.allowed = force_error * fresh_share(input.particles) / (screening * mean_charge2);
  input.least_edge = least_md_edge * (1 + 400 / (input.particles + 1000));
  // Among few atoms, one in a corner can set the error, which then falls slowly with the order.
  input.spare_orders = input.particles < 2000 ? 8 : 5;
  return input;
}

}  // namespace detail

inline namespace CELLFMM_ISA {

/// Chooses cells, depth, order and the list buffer from a cost model. The same input gives the same
/// plan. Collective.
template <class Real>
StepPlan plan_step(const Communicator& comm, const Model& model, const StepOptions& options = {}) {
  StepPlan plan;
  plan.cutoff = options.cutoff.value_or(model.box.periodic_axes() > 0 ? 1.0 : 0.0);
  comm.require_same(message(options.force_error, ' ', plan.cutoff, ' ', options.layout.text(), ' ',
                            model.topology.atom_count),
                    "the system and the options");
  require(options.force_error >= least_force_error<Real> && std::isfinite(options.force_error),
          "a force error of ", options.force_error, " kJ/mol/nm is out of reach: the least is ",
          least_force_error<float>, " in mixed precision and ", least_force_error<double>,
          " in double");
  require(plan.cutoff >= 0 && plan.cutoff <= 100, "the cutoff must be from 0 to 100 nm, not ",
          plan.cutoff);

  constexpr std::int64_t most_without_cutoff = 100000;  // Their list of pairs takes gigabytes.
  require(plan.cutoff > 0 || model.topology.atom_count <= most_without_cutoff, "more than ",
          most_without_cutoff, " atoms need a cutoff for Lennard-Jones");

  const Atoms& atoms = model.atoms;
  Bounds bounds{model.box};
  std::int64_t charge2 = 0;  // In fixed point, so that the sum does not depend on the ranks.
  for (int i = 0; i < atoms.size(); ++i) {
    bounds.include(atoms.position[i]);
    charge2 += std::llround(1e6 * std::pow(model.topology.kinds[atoms.kind[i]].charge, 2));
  }
  bounds.merge(comm);
  const TuningInput input =
      take_census(comm, bounds, atoms.size(), [&](std::int64_t i) { return atoms.position[i]; });
  const double mean_charge2 =
      units::coulomb * 1e-6 * static_cast<double>(comm.sum(charge2) + 1) / (input.particles + 1);
  plan.fmm = Tuner<Real>::tune(detail::for_dynamics(input, mean_charge2, options.force_error),
                               options.layout)
                 .layout;
  if (!options.layout.ranks) {
    plan.fmm.ranks = rank_shape_for_work(comm, model, bounds, plan.fmm);
  }
  plan.force_error = options.layout.order ? 0 : options.force_error;
  plan.may_widen = !options.layout.separation;

  // The usual skin lets a pair at the cutoff slip through now and then. For tight errors none may.
  if (options.force_error < 0.1) {
    plan.skin = 0.2;
    plan.largest_move = plan.skin / 2;
    plan.mean_move = 0.01;
  }
  return plan;
}

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
