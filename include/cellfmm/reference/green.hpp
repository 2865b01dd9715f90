#pragma once

#include <cmath>
#include <numbers>

/// Fourier transforms of 1/r for a lattice that is periodic along 3, 2 or 1 axes. Across the open
/// axes the kernel is cut off at a distance `reach`, which changes nothing for charges nearer than
/// that and lets a plain sum over wave vectors stand for the integral (Vico, Greengard and
/// Ferrando, J. Comput. Phys. 323, 191, 2016; for slabs and wires, Rozzi et al., Phys. Rev. B 73,
/// 205119, 2006). `along` and `across` are the lengths of the periodic and open parts of k.
namespace cellfmm::reference::detail {

/// The transform is 4 pi `factor` / k^2, and `slope` is (d factor / d along) / along.
struct Truncation {
  double factor = 1;
  double slope = 0;
};

/// For a period of twice `reach`, so that the cosine is 1 or -1 and the sine's term vanishes.
inline Truncation slab_truncation(double along, double across, double reach) {
  const double edge = std::exp(-along * reach) * std::cos(across * reach);
  return {1 - edge, along == 0 ? 0 : edge * reach / along};
}

/// Where `along` is 0 the kernel is -2 ln(distance), whose constant cancels in a neutral wire.
inline Truncation wire_truncation(double along, double across, double reach) {
  const double x = along * reach;
  const double y = across * reach;
  // POSIX's j0 and j1 keep all digits at large arguments, where std::cyl_bessel_j does not.
  const double bessel_j0 = ::j0(y);
  const double y_bessel_j1 = y * ::j1(y);
  if (along == 0) {
    return {1 - bessel_j0 - y_bessel_j1 * std::log(reach), 0};
  }
  if (x > 50) {  // the corrections fall as exp(-x)
    return {};
  }
  const double k0 = std::cyl_bessel_k(0.0, x);
  const double k1 = std::cyl_bessel_k(1.0, x);
  return {1 + y_bessel_j1 * k0 - x * bessel_j0 * k1,
          (x * bessel_j0 * k0 - y_bessel_j1 * k1) * reach / along};
}

/// For k other than 0.
inline Truncation truncation(int periodic_axes, double along, double across, double reach) {
  return periodic_axes == 3   ? Truncation{}
         : periodic_axes == 2 ? slab_truncation(along, across, reach)
                              : wire_truncation(along, across, reach);
}

/// The weight of k = 0 in the smooth part. With three periodic axes it takes off the mean of the
/// real-space part, which is what a neutralising background does.
inline double zero_wave(int periodic_axes, double alpha, double reach) {
  using std::numbers::pi;
  return periodic_axes == 3   ? -pi / (alpha * alpha)
         : periodic_axes == 2 ? -2 * pi * reach * reach
                              : pi * reach * reach * (1 - 2 * std::log(reach));
}

}  // namespace cellfmm::reference::detail
