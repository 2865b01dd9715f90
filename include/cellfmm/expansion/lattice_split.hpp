#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/expansion/lattice_terms.hpp"

namespace cellfmm::detail {

/// Ewald's split of the sum of I_n^m(d) over all far cells d of a grid and its periodic images
/// (Ewald 1921; for multipoles, Nijboer and De Wette 1957). The short-range terms are summed over
/// cells, and the smooth rest over wave vectors. Along an open axis those belong to a period that
/// is long enough for `TruncatedGreen` to keep the false images apart. With no periodic axis there
/// is no smooth part.
class LatticeSplit {
 public:
  /// Terms are dropped that add less than `tolerance` times the nearest far cell's. The split is
  /// the cheapest for summing over all cells and `wave_share` of the wave vectors.
  LatticeSplit(const Mat3& cell, Int3 shape, Periodicity periodic, const NearList& near,
               double tolerance, double wave_share = 1)
      : cell_(cell),
        reciprocal_(transpose(inverse(cell)) * (2 * pi)),
        shape_(shape),
        periodic_(periodic),
        near_(near),
        tolerance_(tolerance),
        cell_reach_(shape - Int3{1, 1, 1}) {
    CellBox::around_origin(near.reach() + Int3{1, 1, 1}).for_each([&](const Int3& d) {
      if (!near.contains(d)) {
        nearest_ = std::min(nearest_, norm(vec_cast<double>(d) * cell));
      }
    });
    if (open_axes() == 3) {
      return;
    }
    // A sharper split would lose digits where the near cells' smooth part is taken off again.
    double best = 1.5 / nearest_;
    double least = std::numeric_limits<double>::infinity();
    for (double a = best; a * nearest_ > 1e-3; a *= 0.9) {
      if (const double terms = split_at(a, wave_share); terms < least) {
        least = terms;
        best = a;
      }
    }
    split_at(best, wave_share);
  }

  [[nodiscard]] const Int3& shape() const { return shape_; }
  [[nodiscard]] const Periodicity& periodic() const { return periodic_; }
  [[nodiscard]] int open_axes() const {
    return static_cast<int>(std::ranges::count(periodic_, false));
  }

  /// Whether a reflection along any axis takes each term to another. The near list may be that
  /// of another shape.
  [[nodiscard]] bool has_mirrors() const {
    return is_rectangular(cell_) && std::ranges::all_of(near_.offsets(), [&](const Int3& d) {
             return near_.contains({-d.x, d.y, d.z}) && near_.contains({d.x, -d.y, d.z});
           });
  }

  /// The distance to the nearest far cell.
  [[nodiscard]] double nearest() const { return nearest_; }

  /// The largest offsets, and wave numbers, that have a term.
  [[nodiscard]] const Int3& cell_reach() const { return cell_reach_; }
  [[nodiscard]] const Int3& wave_reach() const { return wave_reach_; }

  /// In cells. Wave number h has the phase 2 pi h / period from one cell to the next.
  [[nodiscard]] const Vec3d& periods() const { return periods_; }

  /// The short-range term of a cell, for degrees below `degrees`: I(d) Q(n + 1/2, a^2 d^2), less
  /// I(d) if the cell is near. Q is the regularised upper incomplete gamma function.
  [[nodiscard]] LatticeTerm cell_term(const Int3& offset, int degrees) const {
    LatticeTerm term;
    const Vec3d d = vec_cast<double>(offset) * cell_;
    const double r = norm(d);
    const bool is_near = near_.contains(offset);
    if (r == 0) {
      return constant_term({-2 * a_ / std::sqrt(pi)});
    }
    if (r > cutoff_ && !is_near) {
      return term;
    }
    // Q rises by these steps from one degree to the next, and tends to 1.
    const double x = a_ * a_ * r * r;
    double step = 2 * a_ * r / std::sqrt(pi) * std::exp(-x);
    double q = std::erfc(a_ * r);
    for (int n = 0; n < degrees; ++n) {
      term.weights[n] = is_near ? -step * gamma_series(n + 1.5, x) : q;
      term.slopes[n] = -(2 * n + 1) * step;
      q += step;
      step *= x / (n + 1.5);
    }
    term.direction = d / r;
    term.motion = 1;
    const double shell = std::max(1.0, r / nearest_);
    finish(term, degrees, 1 / r, 1 / r, shell * shell * shell);
    return term;
  }

  /// The smooth part's transform at a wave number, without the phase (-i)^n.
  [[nodiscard]] LatticeTerm wave_term(const Int3& number, int degrees) const {
    LatticeTerm term;
    Vec3d along{};
    Vec3d across{};
    for (int axis = 0; axis < 3; ++axis) {
      (periodic_[axis] ? along : across) += reciprocal_[axis] * (number[axis] / periods_[axis]);
    }
    const double k = norm(along + across);
    if (k > 2 * a_ * a_ * cutoff_) {
      return term;
    }
    Strained green = TruncatedGreen(open_axes(), radius_)(along, across);
    if (k == 0 && open_axes() == 0) {
      green.value = -1 / (4 * a_ * a_);  // The neutralising background.
    }
    const double density = 4 * pi / std::abs(determinant(cell_));
    term.factor = {green.value * density, (green.slope - Mat3::identity() * green.value) * density};
    if (k == 0) {
      return constant_term(term.factor);
    }
    const double x = k * k / (4 * a_ * a_);
    double weight = std::exp(-x);
    for (int n = 0; n < degrees; ++n) {
      term.weights[n] = weight;
      term.slopes[n] = weight * (2 * n + 1 - 2 * x);
      weight /= 2 * n + 1;
    }
    term.direction = (along + across) / k;
    term.motion = -1;
    finish(term, degrees, 1, k, std::max(k, 1 / nearest_));
    return term;
  }

 private:
  static constexpr double pi = std::numbers::pi;

  /// 1 + x / s + x^2 / (s (s + 1)) + ..., which gives 1 - Q without cancellation.
  static double gamma_series(double s, double x) {
    double sum = 0;
    for (double term = 1; term > 1e-17 * sum; term *= x / s++) {
      sum += term;
    }
    return sum;
  }

  static LatticeTerm constant_term(const Strained& factor) {
    LatticeTerm term;
    term.factor = factor;
    term.degrees = 1;
    term.weights[0] = 1;
    term.slopes[0] = 0;
    return term;
  }

  /// Multiplies degree n by `power` `ratio`^n, and finds the degrees that matter if there are
  /// about `count` such terms.
  void finish(LatticeTerm& term, int degrees, double power, double ratio, double count) const {
    double least = tolerance_ / (nearest_ * count);
    for (int n = 0; n < degrees; ++n, power *= ratio, least /= nearest_) {
      term.weights[n] *= power;
      term.slopes[n] *= power;
      term.degrees = std::abs(term.weights[n]) > least ? n + 1 : term.degrees;
    }
  }

  /// Sets the splitting parameter, and returns about how many terms that takes.
  double split_at(double a, double wave_share) {
    a_ = a;
    // At s = a r, or k / 2a, the largest degree's term is about exp(s a nearest - s^2).
    const double shift = a * nearest_ / 2;
    cutoff_ = (shift + std::sqrt(shift * shift - std::log(tolerance_))) / a;
    Mat3 span{};
    for (int axis = 0; axis < 3; ++axis) {
      span[axis] = cell_[axis] * (periodic_[axis] ? 0.0 : shape_[axis] - 1.0);
    }
    radius_ = longest_diagonal(span) + cutoff_;
    double cells = 1;
    double waves = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double spacing = face_distance(cell_, axis);
      const int reach = std::max(near_.reach()[axis], static_cast<int>(cutoff_ / spacing));
      cell_reach_[axis] = periodic_[axis] ? reach : std::min(reach, shape_[axis] - 1);
      periods_[axis] = shape_[axis] + (periodic_[axis] ? 0 : (radius_ + cutoff_) / spacing);
      wave_reach_[axis] =
          static_cast<int>(a * a * cutoff_ * periods_[axis] * norm(cell_[axis]) / pi);
      cells *= 2 * cell_reach_[axis] + 1;
      waves *= 2 * wave_reach_[axis] + 1;
    }
    return cells + (1 + 2 * open_axes()) * waves * wave_share;  // Those of open axes cost more.
  }

  Mat3 cell_;
  Mat3 reciprocal_;
  Int3 shape_;
  Periodicity periodic_;
  NearList near_;
  double tolerance_;
  double nearest_ = std::numeric_limits<double>::infinity();
  double a_ = 0;
  double cutoff_ = std::numeric_limits<double>::infinity();
  double radius_ = 0;
  Int3 cell_reach_;
  Int3 wave_reach_{};
  Vec3d periods_{};
};

}  // namespace cellfmm::detail
