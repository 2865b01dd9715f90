#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "cellfmm/fmm/census.hpp"
#include "cellfmm/solver/sorted_charges.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Chooses the cells of a solve. The choice depends on the input alone, never on earlier solves.
/// The tuner sees that input in rounded steps and in units of the box, so that moving particles and
/// a box that changes its size, or a little its shape, keep their layout.
template <class Real>
class Arranger {
 public:
  /// `allowed` is the RMS force error over the mean squared charge; `reach` that of the groups.
  Arrangement arrange(TuningInput input, const Bounds& bounds, double allowed, double reach,
                      const LayoutChoices& choices) {
    double unit = std::max({input.lengths.x, input.lengths.y, input.lengths.z});
    for (int axis = 2; axis >= 0; --axis) {
      unit = input.box.is_periodic[axis] ? input.lengths[axis] : unit;
    }
    unit = unit > 0 ? unit : 1;
    for (int axis = 0; axis < 3; ++axis) {
      const bool periodic = input.box.is_periodic[axis];
      input.box.vectors[axis] = rounded(input.box.vectors[axis] / (periodic ? unit : 1));
      input.lengths[axis] =
          periodic ? norm(input.box.vectors[axis]) : step_up(input.lengths[axis] / unit, 32);
    }
    input.particles = step_up(input.particles, 8);
    input.density = step_up(input.density * unit * unit * unit, 4);
    input.allowed = 1 / step_up(1 / (allowed * unit * unit), 2);
    input.overhang = step_up(0.7 * reach / unit, 4);
    input.least_edge = 8 * input.overhang;
    input.self_checking = true;
    if (input != input_) {
      result_ = Tuner<Real>::tune(input, choices);
      input_ = input;
    }
    return {result_.layout, bounds.grid(result_.layout.cells, result_.open_edge * unit),
            result_.crowded, 2 * input.least_edge * unit};
  }

 private:
  /// To within 1% of its length.
  static Vec3d rounded(const Vec3d& v) {
    const double step = std::exp2(std::ilogb(norm(v) * std::numbers::sqrt2) - 7);
    return Vec3d{std::round(v.x / step), std::round(v.y / step), std::round(v.z / step)} * step;
  }

  /// The next higher of so many steps to a factor of 2.
  static double step_up(double value, int steps) {
    return value > 0 ? std::exp2(std::ceil(std::log2(value) * steps - 1e-9) / steps) : 0;
  }

  std::optional<TuningInput> input_;
  typename Tuner<Real>::Result result_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
