#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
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
    return deliver(
        output, [&](int i) { return detail::FieldValue{near_[i]} += far_[i]; },
        Tally{near_tally_} += far_tally_);
  }

  /// The part of `solve` that is summed pair by pair, the caller's scaled pairs included. Where the
  /// one part ends and the other begins depends on the cells, and so is not smooth in the
  /// positions.
  CELLFMM_ENTRY SolverResult near(const SolverInput& input, const SolverOutput& output) {
    begin(input, output);
    return deliver(
        output, [&](int i) { return near_[i]; }, near_tally_);
  }

  /// What `solve` has more than the last call of `near`, which must have asked for as much.
  CELLFMM_ENTRY SolverResult far(const SolverOutput& output) {
    require(stage_ != Stage::nothing, "far() must follow near()");
    const Wanted before = wanted_;
    read_wishes(output);
    const Wanted now = std::exchange(wanted_, before);
    require(now.potentials <= before.potentials && now.energy <= before.energy &&
                now.virial <= before.virial,
            "far() asks for more than near() did");
    if (stage_ == Stage::near) {
      complete();
    }
    return deliver(
        output, [&](int i) { return far_[i]; }, far_tally_);
  }

  /// The RMS force error of the last solve against a plain Ewald or direct sum, on about `samples`
  /// charges. It takes time in proportion to the charges times the samples.
  CELLFMM_ENTRY double measure_error(std::int64_t samples = 200) const {
    require(stage_ == Stage::complete, "there is no finished solve to measure");
    return sampled_error(samples);
  }

 private:
  enum class Stage { nothing, near, complete };

  /// What a solve has had to try beyond the usual.
  struct Care {
    double caution = 1;  ///< Cells are chosen for an error so many times smaller than expected.
    bool short_runs = false;
  };

  using Wanted = detail::Wanted;

  void read_wishes(const SolverOutput& out) {
    const std::size_t charges = intake_.charge_count;
    const std::size_t probes = intake_.size() - charges;
    const auto fits = [](const auto& array, std::size_t size) {
      return !array.given() || array.size() == size;
    };
    std::array<std::int64_t, 4> flags{
        out.potentials.given() || out.probe_potentials.given(), out.energy || out.virial,
        out.virial,
        !(fits(out.forces, charges) && fits(out.potentials, charges) &&
          fits(out.probe_fields, probes) && fits(out.probe_potentials, probes))};
    comm_.max(std::span<std::int64_t>{flags});
    require(flags[3] == 0, "an output array does not have the length of its input");
    wanted_ = {flags[0] != 0, flags[1] != 0, flags[2] != 0};
  }

  void begin(const SolverInput& input, const SolverOutput& output) {
    stage_ = Stage::nothing;
    timers().time("input", [&] {
      bounds_ = intake_.read(comm_, reduced_, input);
      read_wishes(output);
      fixes_.read(intake_, input);
      census_ = take_census(comm_, *bounds_, intake_.size(),
                            [&](std::int64_t i) { return intake_.positions[i]; });
      to_mean_.clear();
      reach_ = intake_.totals.grouped == 0
                   ? 0
                   : detail::find_group_means(comm_, reduced_, intake_, input.groups,
                                              0.6 / std::cbrt(census_.density), to_mean_);
    });
    near_field({});
    stage_ = Stage::near;
  }

  /// Chooses cells, sorts, and sums the pairs.
  void near_field(const Care& care) {
    timers().time("sort", [&] {
      // In a liquid the RMS force is about three times that between neighbours at the mean spacing.
      const double typical = 3 * std::pow(census_.density, 2.0 / 3);
      const double allowed = options_.force_error && intake_.totals.squares > 0
                                 ? std::clamp(*options_.force_error / intake_.mean_square(),
                                              least_tolerance<Real> * typical / 10, typical)
                                 : tolerance_ * typical;
      detail::Arrangement arrangement =
          arranger_.arrange(census_, *bounds_, allowed / care.caution, reach_, options_.layout);
      if (!options_.layout.cells && reduced_.periodic_axes() > 0 && census_.particles > 100) {
        arrangement.grid = arrangement.grid.moved_by(detail::shift_between_planes(
            comm_, arrangement.grid, intake_.size(), [&](int i) { return intake_.positions[i]; }));
      }
      sorted_.sort(intake_, to_mean_, arrangement);
      result_ = {.layout = arrangement.layout,
                 .near_cells = sorted_.near_list().size(),
                 .refinements = sorted_.refinements()};
    });
    Particles<Real>& particles = sorted_.particles();
    Tally tally;
    timers().time("near field", [&] {
      particles.forces.reset(particles.cells.slot_count(), wanted_.potentials);
      kernel_.set_short_runs(care.short_runs);
      kernel_.add_forces(particles, sorted_.near_list(), result_.layout.cross_rank,
                         wanted_.energy ? &tally : nullptr);
      particles.forces.reduce();
    });
    timers().time("output", [&] {
      if (result_.layout.cross_rank == CrossRank::returned) {
        sorted_.return_halo();
      }
      sorted_.bring_home(particles.forces.total(), near_);
    });
    timers().time("single pairs", [&] {
      kernel_.for_each_close_pair([&](const ClosePair& pair) {
        fixes_.add_missing(sorted_.number(pair.first), sorted_.number(pair.second));
      });
      tally = in_callers_units(tally);
      fixes_.apply(intake_, reduced_, near_, scaling_, tally);
      near_tally_ = comm_.sum_members(tally);
    });
  }

  /// Finds the far part. If that takes a new near part, the far part also holds the change in it,
  /// since the caller may have the first already.
  void complete() {
    stage_ = Stage::nothing;
    if (Care care; !attempt_far_field(care)) {
      const std::vector<detail::FieldValue> first = near_;
      const Tally first_tally = near_tally_;
      do {
        near_field(care);
      } while (!attempt_far_field(care));
      for (std::size_t i = 0; i < first.size(); ++i) {
        far_[i] += {near_[i].field - first[i].field, near_[i].potential - first[i].potential};
      }
      far_tally_ +=
          {near_tally_.energy - first_tally.energy, near_tally_.virial - first_tally.virial};
      near_ = first;
      near_tally_ = first_tally;
    }
    stage_ = Stage::complete;
  }

  /// Returns whether the result will do. If not, it adds to `care`: more near cells if no order is
  /// enough, and shorter sums if the rounding is too large. Throws if that has been tried.
  bool attempt_far_field(Care& care) {
    if (!far_field()) {
      require(std::exchange(care.caution, 100) == 1,
              "the accuracy that was asked for is out of reach for these charges",
              std::is_same_v<Real, float> ? " in single precision" : "");
      return false;
    }
    const double rounding = measure_rounding();
    if (rounding > detail::rounding_share * allowed_ && !std::exchange(care.short_runs, true)) {
      return false;
    }
    if (rounding > 0) {
      detail::require_rounding_within<Real>(rounding, allowed_);
      result_.error_bound = std::max(result_.error_bound, rounding / detail::rounding_share);
    }
    return true;
  }

  /// Returns false if the highest order does not meet the tolerance.
  bool far_field() {
    const detail::LocalScales scales = timers().time("error check", [&] {
      return detail::measure_local_scales(comm_, intake_, sorted_,
                                          NearField<Real, true>::close_distance);
    });
    const CellGrid& grid = sorted_.particles().grid;
    const ErrorModel model{grid.unit_cell(), sorted_.near_list(),
                           0.7 * reach_ / sorted_.length_unit() / grid.scale()};
    detail::Accuracy<Real> accuracy{intake_, scales, model, tolerance_, options_.force_error};
    int& order = result_.layout.order;
    far_.clear();
    accuracy.scale_to(squares_so_far(), near_tally_.energy);
    order = options_.layout.order.value_or(accuracy.first_order());
    while (true) {
      const Tally tally =
          far_field_.evaluate(sorted_, result_.layout, wanted_, accuracy.virial_dropped());
      timers().time("output", [&] { sorted_.bring_home(far_field_.result(), far_); });
      far_tally_ = comm_.sum_members(in_callers_units(tally));
      add_vacuum_term();
      accuracy.scale_to(squares_so_far(), near_tally_.energy + far_tally_.energy);
      result_.force_scale = accuracy.force_scale();
      allowed_ = accuracy.allowed_force_error();
      if (options_.layout.order) {
        return true;
      }
      const detail::Squares last = timers().time(
          "error check", [&] { return far_field_.last_terms(comm_, intake_, sorted_, model); });
      result_.error_bound = accuracy.error_bound(last);
      const double missing = accuracy.degrees_missing(last, wanted_.energy, wanted_.virial);
      if (missing == 0 || order == max_order<Real>) {
        return missing == 0;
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
          return intake_.charges[i] * (near_[i].field + far_[i].field - scaling);
        });
  }

  /// Where forces cancel, as in a crystal, the rounding of their sums in float may exceed what is
  /// allowed. It follows the crystal's pattern, which no estimate foresees, so it is measured.
  /// Returns 0 where it cannot matter.
  double measure_rounding() {
    if constexpr (std::is_same_v<Real, float>) {
      const double between_neighbours = intake_.mean_square() * std::pow(census_.density, 2.0 / 3);
      if (!options_.layout.order &&
          50 * std::numeric_limits<float>::epsilon() * between_neighbours > allowed_) {
        return timers().time("error check", [&] { return sampled_error(64); });
      }
    }
    return 0;
  }

  /// Of the near part, and of the far part if there is one yet.
  detail::Squares squares_so_far() {
    detail::Squares squares;
    timers().time("error check", [&] {
      for (int i = 0; i < intake_.size(); ++i) {
        squares.add(intake_.charges[i], i >= intake_.charge_count,
                    far_.empty() ? near_[i] : detail::FieldValue{near_[i]} += far_[i]);
      }
    });
    return comm_.sum_members(squares);
  }

  [[nodiscard]] Tally in_callers_units(const Tally& tally) const {
    const double unit = sorted_.charge_unit() * sorted_.charge_unit() / sorted_.length_unit();
    return {tally.energy * unit, tally.virial * unit};
  }

  /// The surface term of de Leeuw, Perram and Smith.
  void add_vacuum_term() {
    if (options_.vacuum && reduced_.periodic_axes() == 3) {
      const Vec3d& dipole = intake_.totals.dipole;
      const Vec3d field = dipole * (-4 * std::numbers::pi / (3 * reduced_.volume()));
      for (int i = 0; i < intake_.size(); ++i) {
        far_[i] += {field, -dot(field, intake_.positions[i])};
      }
      const double energy = -dot(dipole, field) / 2;
      far_tally_ += {energy, outer(dipole, field) + Mat3::identity() * energy};
    }
  }

  template <class Value>
  SolverResult deliver(const SolverOutput& out, const Value& value_at, const Tally& tally) {
    timers().time("output", [&] {
      parallel([&](Worker worker) {
        const Range mine = worker.share(intake_.size());
        for (int i = mine.begin; i < mine.end; ++i) {
          const detail::FieldValue value = value_at(i);
          const bool is_probe = i >= intake_.charge_count;
          const int k = is_probe ? i - intake_.charge_count : i;
          if (const MutableVectors& vectors = is_probe ? out.probe_fields : out.forces;
              vectors.given()) {
            vectors.set(k, value.field * (is_probe ? 1 : intake_.charges[i]));
          }
          if (const MutableNumbers& numbers = is_probe ? out.probe_potentials : out.potentials;
              numbers.given()) {
            numbers.set(k, value.potential);
          }
        }
      });
    });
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
  Wanted wanted_;
  detail::Intake intake_;
  std::optional<Bounds> bounds_;
  TuningInput census_;
  std::vector<Vec3d> to_mean_;
  double reach_ = 0;    ///< Of the groups.
  double allowed_ = 0;  ///< The RMS force error.
  SolverResult result_;
  std::vector<detail::FieldValue> near_;
  std::vector<detail::FieldValue> far_;
  std::vector<Vec3d> scaling_;
  Tally near_tally_;
  Tally far_tally_;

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
