#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "cellfmm/core/vec.hpp"

namespace cellfmm::detail {

/// A number, and its derivative with respect to a symmetric strain of the lattice.
struct Strained {
  double value = 0;
  Mat3 slope{};
};

/// A function of the distance across the open axes, and its derivative there.
struct Radial {
  double value;
  double slope;
};

/// K_0(x) and its derivative, by the trapezoid rule on the integral of exp(-x cosh t).
inline Radial bessel_k0(double x) {
  const double step = std::min(0.15, 0.5 / std::sqrt(x));
  Radial sum{0.5, -0.5};
  for (int i = 1;; ++i) {
    const double cosh = std::cosh(i * step);
    const double term = std::exp(-x * (cosh - 1));
    if (term < 1e-20) {
      return {sum.value * step * std::exp(-x), sum.slope * step * std::exp(-x)};
    }
    sum = {sum.value + term, sum.slope - cosh * term};
  }
}

/// The Fourier transform of 1 / (4 pi r), summed over the periodic images and cut off at `radius`
/// across the open axes. The cut changes nothing nearer than that, but removes the pole of 1 / k^2,
/// so that a sum over discrete wave vectors is exact (Vico, Greengard and Ferrando 2016; for slabs
/// and wires, Shamshirgar and Tornberg 2017).
class TruncatedGreen {
 public:
  /// There are 0, 1 or 2 open axes.
  TruncatedGreen(int open_axes, double radius) : open_(open_axes), radius_(radius) {}

  /// At the wave vector with these parts along the periodic and across the open axes. With no open
  /// axis, 0 at k = 0. Strain moves the wave vector and leaves the radius.
  [[nodiscard]] Strained operator()(const Vec3d& along, const Vec3d& across) const {
    const double r = radius_;
    const Vec3d k = along + across;
    const double k2 = norm2(k);
    if (k2 == 0) {
      return {open_ == 0 ? 0 : open_ == 1 ? -r * r / 2 : r * r * (1 - 2 * std::log(r)) / 4};
    }
    Strained numerator{1};
    if (open_ > 0) {
      // Green's identity leaves a term on the surface of the cut.
      const double p2 = norm2(along);
      const double q2 = norm2(across);
      const Radial g = source(std::sqrt(p2));
      const Radial u = wave(std::sqrt(q2));
      numerator.value += u.value * g.slope - g.value * u.slope;
      if (p2 > 0) {
        const double by_log_p =
            u.value * p2 * r * g.value - ((open_ - 2) * g.value + r * g.slope) * u.slope;
        numerator.slope += outer(along, along) * (-by_log_p / p2);
      }
      if (q2 > 0) {
        const double by_log_q =
            r * u.slope * g.slope - g.value * ((2 - open_) * u.slope - q2 * r * u.value);
        numerator.slope += (outer(k, k) - outer(along, along)) * (-by_log_q / q2);
      }
    }
    return {numerator.value / k2,
            (numerator.slope + outer(k, k) * (2 * numerator.value / k2)) * (1 / k2)};
  }

 private:
  /// The potential of a plane or a line whose charge has wave number p, times the cut's surface.
  [[nodiscard]] Radial source(double p) const {
    const double r = radius_;
    if (p == 0) {
      return {open_ == 1 ? -r : -r * std::log(r), -1};
    }
    if (open_ == 1) {
      return {std::exp(-p * r) / p, -std::exp(-p * r)};
    }
    const Radial k0 = bessel_k0(p * r);
    return {r * k0.value, p * r * k0.slope};
  }

  /// The mean of a plane wave over the cut's surface.
  [[nodiscard]] Radial wave(double q) const {
    const double x = q * radius_;
    return open_ == 1 ? Radial{std::cos(x), -q * std::sin(x)} : Radial{::j0(x), -q * ::j1(x)};
  }

  int open_;
  double radius_;
};

}  // namespace cellfmm::detail
