#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "cellfmm/fmm/error_model.hpp"
#include "cellfmm/solver/id_directory.hpp"
#include "cellfmm/solver/sorted_charges.hpp"

namespace cellfmm::detail {

/// Sizes of forces, in the caller's units, that follow from how the charges lie within their
/// leaves.
struct LocalScales {
  /// 0.1 mean(q^2) / s^2, or less: s is taken within leaves, so it may come out too long.
  double floor = 0;
  /// The RMS of q^2 sqrt(n) / h^2, the unit of `ErrorModel`.
  double series = 0;
  /// The RMS force error from the rounding of positions.
  double rounding = 0;
  /// For `ErrorModel::corner_margin`: a mean weighted by q^2, and in units of each leaf.
  double corner_moment = 0;
};

/// `closest` is the fraction of a leaf's edge below which the kernels leave a pair out. Collective.
template <class Real>
LocalScales measure_local_scales(const Intake& intake, const SortedCharges<Real>& sorted,
                                 double closest) {
  const Particles<Real>& p = sorted.particles();
  // No charge is further from its nearest than a periodic vector, or than the grid is wide.
  const Mat3 box = Mat3::diagonal(vec_cast<double>(p.grid.shape())) * p.grid.edges();
  double longest = longest_diagonal(box);
  for (int axis = 0; axis < 3; ++axis) {
    longest = p.grid.periodic()[axis] ? std::min(longest, norm(box[axis])) : longest;
  }
  constexpr int bins_per_octave = 16;
  constexpr int bins = 32 * bins_per_octave;
  struct Sums {
    std::array<double, bins> nearest{};  ///< A histogram, from `longest` downwards.
    double samples = 0;
    double gradient2 = 0;
    double series2 = 0;
    double corners = 0;
    double squares = 0;
  };
  const auto sample = [&](int slot, Range leaf, double edge, Sums& sums) {
    double least2 = longest * longest;
    for (int other = leaf.begin; other < leaf.end; ++other) {
      const double r2 = norm2(vec_cast<double>(p.offset(other) - p.offset(slot)));
      least2 = other == slot || sorted.is_probe(other) ? least2 : std::min(least2, r2);
      if (r2 > closest * closest * edge * edge) {
        sums.gradient2 += std::pow(p.charge[slot] * edge * p.charge[other], 2) / (r2 * r2 * r2);
      }
    }
    const double bin = bins_per_octave * std::log2(longest * longest / least2) / 2;
    sums.nearest[static_cast<int>(std::min(bin, bins - 1.0))] += 1;
    sums.samples += 1;
  };
  const int every = static_cast<int>(intake.totals.charges / 500) + 1;
  const auto add_leaf = [&](Range leaf, double edge, Sums& sums) {
    double squares = 0;
    for (int slot = leaf.begin; slot < leaf.end; ++slot) {
      const double b2 = norm2(p.offset(slot)) / (edge * edge);
      const double b6 = b2 * b2 * b2;
      static_assert(ErrorModel::corner_power == 24);
      squares += p.charge[slot] * p.charge[slot];
      sums.corners += p.charge[slot] * p.charge[slot] * (b6 * b6) * (b6 * b6);
      if (!sorted.is_probe(slot) && part_for_key(sorted.number(slot), every) == 0) {
        sample(slot, leaf, edge, sums);
      }
    }
    sums.squares += squares;
    sums.series2 += std::pow(squares / (edge * edge), 2);
  };
  const Sums sums = sorted.template sum_over_leaves<Sums>(add_leaf);

  int median = 0;  // A little on the long side, for the scatter of the sample.
  for (double seen = sums.nearest[0]; seen < 0.4 * sums.samples;) {
    seen += sums.nearest[++median];
  }
  const double spacing =
      longest * std::exp2(-1.0 * median / bins_per_octave) * sorted.length_unit();
  const double unit = std::pow(sorted.charge_unit() / sorted.length_unit(), 2);
  // Measured on liquids, gases and crystals, where the factor is from 0.3 to 0.7.
  constexpr double rounding = 0.7 * std::numeric_limits<Real>::epsilon();
  return {0.1 * intake.mean_square() / (spacing * spacing),
          unit * std::sqrt(sums.series2 / std::max(intake.totals.charges, 1.0)),
          unit * rounding * std::sqrt(sums.gradient2 / std::max(sums.samples, 1.0)),
          sums.squares > 0 ? sums.corners / sums.squares : 0};
}

}  // namespace cellfmm::detail
