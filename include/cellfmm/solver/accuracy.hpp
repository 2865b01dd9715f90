#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>

#include "cellfmm/solver/local_scales.hpp"

namespace cellfmm::detail {

/// Sums of squares over points, or the roots of their means.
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

/// The part of the allowed force error that rounding may take.
inline constexpr double rounding_share = 0.9;

/// Where forces cancel, as in a crystal, the rounding of their sums in float may exceed what is
/// allowed. It follows the crystal's pattern, which no estimate foresees, so it has to be measured.
template <class Real>
bool rounding_may_matter(const Intake& intake, double density, double allowed) {
  const double between_neighbours = intake.mean_square() * std::pow(density, 2.0 / 3);
  return std::is_same_v<Real, float> &&
         50 * std::numeric_limits<Real>::epsilon() * between_neighbours > allowed;
}

template <class Real>
void require_rounding_within(double rounding, double allowed) {
  require(rounding <= rounding_share * allowed,
          "the accuracy that was asked for is out of reach: rounding alone gives these charges a "
          "force error of about ",
          rounding, ", where ", allowed, " is allowed",
          std::is_same_v<Real, float> ? "; use double precision" : "");
}

/// Judges the far field of one solve: which order to try, and whether its result will do.
template <class Real>
class Accuracy {
 public:
  /// An absolute `force_error` takes the place of the tolerance.
  Accuracy(const Intake& intake, const LocalScales& scales, const ErrorModel& model,
           double tolerance, std::optional<double> force_error)
      : totals_(intake.totals),
        mean_square_(intake.mean_square()),
        scales_(scales),
        model_(model),
        margin_(model.corner_margin(scales.corner_moment)),
        tail_(margin_ * model.tail(totals_.charges)),
        tolerance_(tolerance),
        force_error_(force_error) {}

  /// Sets the errors allowed from the size of the result, as far as it is known yet.
  void scale_to(const Squares& result, double energy) {
    const Squares rms = root_means(result);
    require_finite(rms.forces + rms.potentials + rms.probe_fields);
    force_scale_ = std::max(rms.forces, scales_.floor);
    const double relative =
        force_error_ && force_scale_ > 0 ? *force_error_ / force_scale_ : tolerance_;
    const double field = force_scale_ > 0 ? force_scale_ / std::sqrt(mean_square_) : 0;
    // Potentials and energies may cancel as forces do; those between neighbours give their floors.
    const double potential = std::sqrt(scales_.floor);
    const double work =
        std::max(std::abs(energy), totals_.charges * std::sqrt(mean_square_) * potential);
    allowed_ = {relative * force_scale_, 5 * relative * std::max(rms.potentials, potential),
                relative * std::max(rms.probe_fields, field), 5 * relative * work};
  }

  [[nodiscard]] double force_scale() const { return force_scale_; }
  [[nodiscard]] double allowed_force_error() const { return allowed_.forces; }

  /// The order that uncorrelated charges would need.
  [[nodiscard]] int first_order() const {
    if (scales_.series == 0) {
      return ErrorModel::least_checked_order;
    }
    const int order = model_.checked_order_for(allowed_.forces / margin_ / scales_.series,
                                               totals_.charges, max_order<Real>);
    return order > 0 ? order : max_order<Real>;
  }

  /// How many degrees the virial can do without: the more charges, the more of its errors cancel.
  [[nodiscard]] int virial_dropped() const { return totals_.charges > 20000 ? 4 : 2; }

  /// `last` is what the last degrees of the series contributed. Returns how many more it takes,
  /// which is 0 if the result will do. Throws if none would help.
  [[nodiscard]] double degrees_missing(const Squares& last, bool with_energy,
                                       bool with_virial) const {
    require_rounding_within<Real>(scales_.rounding, allowed_.forces);
    const Squares rms = root_means(last);
    require_finite(rms.forces + rms.potentials + rms.probe_fields);
    const auto over = [&](double terms, double limit) {
      return terms == 0 ? 0 : tail_ * terms / limit;
    };
    const double ratio = std::min(model_.convergence(), 0.9);
    const double coarser = with_virial ? std::pow(0.8 * ratio, -virial_dropped()) : 1;
    const double excess = std::max(
        {over(rms.forces, std::sqrt(std::pow(allowed_.forces, 2) - std::pow(scales_.rounding, 2))),
         over(rms.potentials, allowed_.potentials), over(rms.probe_fields, allowed_.probe_fields),
         with_energy ? over(coarser * rms.works, allowed_.works) : 0, 1.0});
    return std::ceil(std::log(excess) / -std::log(ratio));
  }

  [[nodiscard]] double error_bound(const Squares& last) const {
    return std::hypot(tail_ * root_means(last).forces, scales_.rounding);
  }

 private:
  static void require_finite(double value) {
    require(std::isfinite(value), "the charges or their distances span too wide a range");
  }

  [[nodiscard]] Squares root_means(const Squares& s) const {
    const auto over = [](double sum, double count) {
      return std::sqrt(sum / std::max(count, 1.0));
    };
    return {over(s.forces, totals_.charges), over(s.potentials, totals_.charges + totals_.probes),
            over(s.probe_fields, totals_.probes), over(s.works, 1)};
  }

  Intake::Totals totals_;
  double mean_square_;
  LocalScales scales_;
  ErrorModel model_;
  double margin_;
  double tail_;
  double tolerance_;
  std::optional<double> force_error_;
  double force_scale_ = 0;
  Squares allowed_;
};

}  // namespace cellfmm::detail
