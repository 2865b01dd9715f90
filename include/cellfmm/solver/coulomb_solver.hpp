#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/fmm/sampled_error.hpp"
#include "cellfmm/pair/near_field.hpp"
#include "cellfmm/solver/arranger.hpp"
#include "cellfmm/solver/far_field.hpp"
#include "cellfmm/solver/grid_shift.hpp"
#include "cellfmm/solver/groups.hpp"
#include "cellfmm/solver/pair_fixes.hpp"
#include "cellfmm/solver/vacuum.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// Ewald's answer in one call: Coulomb forces, potentials, energy and virial in any box, to a
/// tolerance, with a Coulomb constant of 1. `Real` is the precision of the kernels; the caller's
/// arrays may have either.
///
/// Each solve chooses its cells from its own input, and checks the far field against the same sum
/// with two degrees fewer, raising the order until that shows the tolerance to be met. What the
/// solver keeps between solves saves time and never changes a result.
///
/// Every call but `box` and `timers` is collective. A bad input throws the same `Error` on all
/// ranks, and leaves the solver usable.
template <class Real = double>
class CoulombSolver {
 public:
  CELLFMM_ENTRY CoulombSolver(const Communicator& comm, const Box& box,
                              const SolverOptions& options = {})
      : comm_(comm),
        options_(options),
        tolerance_(options.tolerance.value_or(std::is_same_v<Real, float> ? 1e-4 : 1e-6)),
        sorted_(comm),
        fixes_(comm) {
    comm_.require_same(
        message(options.tolerance.value_or(-1), ' ', options.force_error.value_or(-1), ' ',
                options.vacuum, ' ', options.layout.text()),
        "the solver's options");
    require(!options.tolerance || !options.force_error,
            "give a tolerance or a force error, not both");
    require(tolerance_ >= least_tolerance<Real> && tolerance_ < 1, "a tolerance of ", tolerance_,
            " is out of reach: it must be below 1, and at least ", least_tolerance<float>,
            " in single precision or ", least_tolerance<double>, " in double");
    require(options.force_error.value_or(1) > 0 && std::isfinite(options.force_error.value_or(1)),
            "the force error must be positive");
    set_box(box);
  }

  /// For the solves that follow. A change of size alone costs nothing; one of shape, new operators.
  CELLFMM_ENTRY void set_box(const Box& box) {
    Box reduced;
    comm_.together([&] { reduced = box.reduced(); });
    comm_.require_same(std::string(reinterpret_cast<const char*>(&reduced.vectors), sizeof(Mat3)) +
                           message(box.is_periodic[0], box.is_periodic[1], box.is_periodic[2]),
                       "the box");
    box_ = box;
    reduced_ = reduced;
    stage_ = Stage::nothing;
  }

  [[nodiscard]] const Box& box() const { return box_; }

  /// The time that this rank has spent, by phase.
  [[nodiscard]] Timers& timers() { return sorted_.particles().timers; }

  CELLFMM_ENTRY SolverResult solve(const SolverInput& input, const SolverOutput& output) {
    begin(input, output);
    complete();
    const auto whole = [&](int i) { return value_so_far(i); };
    return deliver(output, whole, Tally{near_.tally} += far_.tally);
  }

  /// The part of `solve` that is summed pair by pair, the caller's scaled pairs included. Where the
  /// one part ends and the other begins depends on the cells, and so is not smooth in the
  /// positions.
  CELLFMM_ENTRY SolverResult near(const SolverInput& input, const SolverOutput& output) {
    begin(input, output);
    return deliver(output, near_, near_.tally);
  }

  /// What `solve` has more than the last call of `near`, which must have asked for as much.
  CELLFMM_ENTRY SolverResult far(const SolverOutput& output) {
    require(stage_ != Stage::nothing, "far() must follow near()");
    const detail::Wanted now = detail::read_wishes(comm_, intake_, output);
    require(now.potentials <= wanted_.potentials && now.energy <= wanted_.energy &&
                now.virial <= wanted_.virial,
            "far() asks for more than near() did");
    if (stage_ == Stage::near) {
      complete();
    }
    return deliver(output, far_, far_.tally);
  }

  /// The RMS force error of the last solve against a plain Ewald or direct sum, on about `samples`
  /// charges. It takes time in proportion to the charges times the samples.
  CELLFMM_ENTRY double measure_error(std::int64_t samples = 200) const {
    require(stage_ == Stage::complete, "there is no finished solve to measure");
    return sampled_error(samples);
  }

 private:
  enum class Stage { nothing, near, complete };

  /// The near or the far part of the answer.
  struct Part {
    std::vector<detail::FieldValue> values;
    Tally tally;  ///< Of all ranks.

    const detail::FieldValue& operator()(int point) const { return values[point]; }
  };

  void begin(const SolverInput& input, const SolverOutput& output) {
    stage_ = Stage::nothing;
    timers().time("input", [&] {
      bounds_ = intake_.read(comm_, reduced_, input);
      wanted_ = detail::read_wishes(comm_, intake_, output);
      fixes_.read(intake_, input);
      census_ = take_census(comm_, *bounds_, intake_.size(),
                            [&](std::int64_t i) { return intake_.positions[i]; });
      to_mean_.clear();
      reach_ = intake_.totals.grouped == 0
                   ? 0
                   : detail::find_group_means(comm_, reduced_, intake_, input.groups,
                                              0.6 / std::cbrt(census_.density), to_mean_);
    });
    sort(1);
    sum_pairs(false);
    stage_ = Stage::near;
  }

  /// Cells are chosen for an error `caution` times smaller than the one expected.
  void sort(double caution) {
    timers().time("sort", [&] {
      // In a liquid the RMS force is about three times that between neighbours at the mean spacing.
      const double typical = 3 * std::pow(census_.density, 2.0 / 3);
      const double allowed = options_.force_error && intake_.totals.squares > 0
                                 ? std::clamp(*options_.force_error / intake_.mean_square(),
                                              least_tolerance<Real> * typical / 10, typical)
                                 : tolerance_ * typical;
      detail::Arrangement arrangement =
          arranger_.arrange(census_, *bounds_, allowed / caution, reach_, options_.layout);
      if (!options_.layout.cells && reduced_.periodic_axes() > 0 && census_.particles > 100) {
        arrangement.grid = arrangement.grid.moved_by(detail::shift_between_planes(
            comm_, arrangement.grid, intake_.size(), [&](int i) { return intake_.positions[i]; }));
      }
      sorted_.sort(intake_, to_mean_, arrangement);
      result_ = {.layout = arrangement.layout,
                 .near_cells = sorted_.near_list().size(),
                 .refinements = sorted_.refinements()};
    });
  }

  void sum_pairs(bool in_short_runs) {
    Particles<Real>& particles = sorted_.particles();
    Tally tally;
    timers().time("near field", [&] {
      particles.forces.reset(particles.cells.slot_count(), wanted_.potentials);
      kernel_.set_short_runs(in_short_runs);
      kernel_.add_forces(particles, sorted_.near_list(), result_.layout.cross_rank,
                         wanted_.energy ? &tally : nullptr);
      particles.forces.reduce();
    });
    timers().time("output", [&] {
      if (result_.layout.cross_rank == CrossRank::returned) {
        sorted_.return_halo();
      }
      sorted_.bring_home(particles.forces.total(), near_.values);
    });
    timers().time("single pairs", [&] {
      kernel_.for_each_close_pair([&](const ClosePair& pair) {
        fixes_.add_missing(sorted_.number(pair.first), sorted_.number(pair.second));
      });
      tally = in_callers_units(tally);
      fixes_.apply(intake_, reduced_, near_.values, scaling_, tally);
      near_.tally = comm_.sum_members(tally);
    });
  }

  /// Finds the far part. If that takes a new near part, the far part also holds the change in it,
  /// since the caller may have the first already.
  void complete() {
    stage_ = Stage::nothing;
    std::optional<Part> first;
    const auto sum_pairs_again = [&](bool in_short_runs) {
      first = first.value_or(near_);
      sum_pairs(in_short_runs);
    };
    std::optional<double> allowed = far_field();
    if (!allowed) {  // More near cells make the series converge faster.
      sort(100);
      sum_pairs_again(false);
      allowed = far_field();
      require(allowed.has_value(),
              "the accuracy that was asked for is out of reach for these charges",
              std::is_same_v<Real, float> ? " in single precision" : "");
    }
    if (!options_.layout.order &&
        detail::rounding_may_matter<Real>(intake_, census_.density, *allowed)) {
      const auto measure = [&] {
        return timers().time("error check", [&] { return sampled_error(64); });
      };
      double rounding = measure();
      if (rounding > detail::rounding_share * *allowed) {
        sum_pairs_again(true);
        rounding = measure();
      }
      detail::require_rounding_within<Real>(rounding, *allowed);
      result_.error_bound = std::max(result_.error_bound, rounding / detail::rounding_share);
    }
    if (first) {
      for (int i = 0; i < intake_.size(); ++i) {
        const auto& [field, potential] = first->values[i];
        far_.values[i] += {near_(i).field - field, near_(i).potential - potential};
      }
      far_.tally +=
          {near_.tally.energy - first->tally.energy, near_.tally.virial - first->tally.virial};
      near_ = std::move(*first);
    }
    stage_ = Stage::complete;
  }

  /// Raises the order until the result will do. Returns the RMS force error that is allowed, or
  /// nothing if the highest order exceeds it.
  std::optional<double> far_field() {
    const detail::LocalScales scales = timers().time("error check", [&] {
      return detail::measure_local_scales(intake_, sorted_, NearField<Real, true>::close_distance);
    });
    const CellGrid& grid = sorted_.particles().grid;
    const ErrorModel model{grid.unit_cell(), sorted_.near_list(),
                           0.7 * reach_ / sorted_.length_unit() / grid.scale()};
    detail::Accuracy<Real> accuracy{intake_, scales, model, tolerance_, options_.force_error};
    int& order = result_.layout.order;
    far_.values.clear();
    accuracy.scale_to(squares_so_far(), near_.tally.energy);
    order = options_.layout.order.value_or(accuracy.first_order());
    while (true) {
      const Tally tally =
          far_field_.evaluate(sorted_, result_.layout, wanted_, accuracy.virial_dropped());
      timers().time("output", [&] { sorted_.bring_home(far_field_.result(), far_.values); });
      far_.tally = comm_.sum_members(in_callers_units(tally));
      if (options_.vacuum && reduced_.periodic_axes() == 3) {
        far_.tally += detail::add_vacuum_term(intake_, reduced_, far_.values);
      }
      accuracy.scale_to(squares_so_far(), near_.tally.energy + far_.tally.energy);
      result_.force_scale = accuracy.force_scale();
      if (options_.layout.order) {
        return accuracy.allowed_force_error();
      }
      const detail::Squares last = timers().time(
          "error check", [&] { return far_field_.last_terms(comm_, intake_, sorted_, model); });
      result_.error_bound = accuracy.error_bound(last);
      const double missing = accuracy.degrees_missing(last, wanted_.energy, wanted_.virial);
      if (missing == 0) {
        return accuracy.allowed_force_error();
      }
      if (order == max_order<Real>) {
        return std::nullopt;
      }
      order = static_cast<int>(std::min<double>(order + missing, max_order<Real>));
    }
  }

  [[nodiscard]] double sampled_error(std::int64_t samples) const {
    const std::size_t count = intake_.charge_count;
    return sampled_force_error(
        comm_, reduced_, std::span{intake_.positions}.first(count),
        std::span{intake_.charges}.first(count), samples,
        {.accuracy = std::is_same_v<Real, float> ? 1e-8 : 1e-14, .vacuum = options_.vacuum},
        [&](int i) { return intake_.first_charge[comm_.rank()] + i; },
        [&](int i) {
          const Vec3d scaling = scaling_.empty() ? Vec3d{} : scaling_[i];
          return intake_.charges[i] * (value_so_far(i).field - scaling);
        });
  }

  /// The near part, and the far part if there is one yet.
  [[nodiscard]] detail::FieldValue value_so_far(int i) const {
    return far_.values.empty() ? near_(i) : detail::FieldValue{near_(i)} += far_(i);
  }

  detail::Squares squares_so_far() {
    const auto add = [&](Worker worker, detail::Squares& squares) {
      const Range mine = worker.share(intake_.size());
      for (int i = mine.begin; i < mine.end; ++i) {
        squares.add(intake_.charges[i], i >= intake_.charge_count, value_so_far(i));
      }
    };
    return comm_.sum_members(
        timers().time("error check", [&] { return sum_over_threads<detail::Squares>(add); }));
  }

  [[nodiscard]] Tally in_callers_units(const Tally& tally) const {
    const double unit = sorted_.charge_unit() * sorted_.charge_unit() / sorted_.length_unit();
    return {tally.energy * unit, tally.virial * unit};
  }

  template <class Value>
  SolverResult deliver(const SolverOutput& out, const Value& value_at, const Tally& tally) {
    timers().time("output", [&] { detail::write_output(intake_, out, value_at); });
    SolverResult result = result_;
    result.energy = wanted_.energy ? tally.energy : 0;
    result.virial = wanted_.virial ? symmetrised(tally.virial) : Mat3{};
    return result;
  }

  Communicator comm_;
  SolverOptions options_;
  double tolerance_;
  Box box_;
  Box reduced_;

  // What the present solve has come to.
  Stage stage_ = Stage::nothing;
  detail::Wanted wanted_;
  detail::Intake intake_;
  std::optional<Bounds> bounds_;
  TuningInput census_;
  std::vector<Vec3d> to_mean_;
  double reach_ = 0;  ///< Of the groups.
  SolverResult result_;
  Part near_;
  Part far_;
  std::vector<Vec3d> scaling_;

  detail::Arranger<Real> arranger_;
  detail::SortedCharges<Real> sorted_;
  detail::PairFixes fixes_;
  NearField<Real, true> kernel_;
  detail::FarField<Real> far_field_;
};

#if defined(CELLFMM_COMPILED_SOLVER)  // By the CMake target cellfmm::solver.
extern template class CoulombSolver<float>;
extern template class CoulombSolver<double>;
#else
CELLFMM_INSTANCES(CoulombSolver);
#endif

}  // namespace cellfmm::inline CELLFMM_ISA
