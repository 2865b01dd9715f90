#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/reference/direct.hpp"
#include "cellfmm/reference/real_space.hpp"
#include "cellfmm/reference/rms.hpp"
#include "cellfmm/reference/splitting.hpp"
#include "cellfmm/reference/wave_space.hpp"

/// Coulomb sums to check the fast path against, sharing no kernel with it: Ewald's (Ann. Phys. 369,
/// 253, 1921) if any axis is periodic, and else the direct one. The Coulomb constant is 1. With
/// three periodic axes a net charge has a uniform background and the potential averages to zero.
/// Nothing here is collective, and no result depends on the number of threads.
namespace cellfmm::reference {

/// Two charges, by index, whose nearest images interact `scale` times as strongly as others.
struct ScaledPair {
  std::int64_t i = 0;
  std::int64_t j = 0;
  double scale = 0;
};

struct Options {
  /// The truncation error, relative to the potential and field of a typical neighbour.
  double accuracy = 1e-13;
  /// Each pair once. A pair may be at zero distance if its scale is 0.
  std::vector<ScaledPair> scaled_pairs{};
  /// With three periodic axes: vacuum around a sphere of images, in place of tin foil. That adds
  /// 2 pi |sum q r|^2 / 3V to the energy, with r as given and not wrapped (de Leeuw, Perram and
  /// Smith, Proc. R. Soc. A 373, 27, 1980).
  bool vacuum = false;
  /// The charges are one part of a system, so a slab or wire need not be neutral. The results of
  /// `coulomb_at` for the parts add up to those for the whole.
  bool partial = false;
  /// Where the real-space sum ends, or 0 for the cheapest choice. It changes only the cost.
  double cutoff = 0;
};

struct Result {
  std::vector<double> potentials;  ///< d energy / d charge
  std::vector<Vec3d> forces;
  double energy = 0;
  Mat3 virial{};  ///< -d energy / d strain; symmetric, and its trace is the energy
};

struct Fields {
  std::vector<double> potentials;
  std::vector<Vec3d> fields;
};

namespace detail {

inline void check_input(const Box& box, const Charges& charges, const Options& options) {
  require(charges.positions.size() == charges.size(), "there are ", charges.positions.size(),
          " positions but ", charges.size(), " charges");
  require(options.accuracy > 0 && options.accuracy < 1, "the accuracy must lie between 0 and 1");
  require(options.cutoff >= 0 && std::isfinite(options.cutoff), "the cutoff must not be negative");
  double net = 0;
  double total = 0;
  for (std::size_t i = 0; i < charges.size(); ++i) {
    require(is_finite(charges.positions[i]) && std::isfinite(charges.values[i]), "charge ", i,
            " or its position is not finite");
    net += charges.values[i];
    total += std::abs(charges.values[i]);
  }
  // The margin admits neutral charges that were rounded to single precision.
  const int axes = box.completed().periodic_axes();
  require(axes == 0 || axes == 3 || options.partial || std::abs(net) <= 1e-7 * total, "a ",
          axes == 2 ? "slab" : "wire", " with a net charge (", net, ") has no finite energy");
}

/// Adds the field of the surface of a sphere of images, and returns its virial.
inline Mat3 add_surface(double volume, const Charges& charges, std::span<const Vec3d> points,
                        std::span<PointSum> sums) {
  Vec3d dipole{};
  for (std::size_t j = 0; j < charges.size(); ++j) {
    dipole += charges.values[j] * charges.positions[j];
  }
  const Vec3d field = dipole * (-4 * std::numbers::pi / (3 * volume));
  for (std::size_t i = 0; i < points.size(); ++i) {
    sums[i].potential -= dot(field, points[i]);
    sums[i].field += field;
  }
  return outer(dipole, field) - Mat3::identity() * (dot(dipole, field) / 2);
}

/// Sums at the points. If those are the charges' own positions, `smooth_virial` may ask for the
/// part of the virial that belongs to no pair.
inline std::vector<PointSum> sums_at(const Box& box, const Charges& charges,
                                     std::span<const Vec3d> points, const Options& options,
                                     Mat3* smooth_virial = nullptr) {
  check_input(box, charges, options);
  if (box.periodic_axes() == 0 || charges.size() == 0 || points.empty()) {
    return direct_sums(charges, points);
  }
  const Region region(box, charges.positions, points);
  const Splitting splitting =
      options.cutoff > 0
          ? Splitting(region, options.accuracy, options.cutoff)
          : cheapest_splitting(region, options.accuracy, static_cast<double>(charges.size()),
                               static_cast<double>(points.size()));
  std::vector<PointSum> sums = RealSpace(region, splitting, charges).sums(points);
  const WaveSpace waves(region, splitting, charges);
  const std::vector<PointSum> smooth = waves.sums(points);
  for (std::size_t i = 0; i < points.size(); ++i) {
    sums[i].potential += smooth[i].potential;
    sums[i].field += smooth[i].field;
  }
  const bool has_surface = options.vacuum && box.periodic_axes() == 3;
  const Mat3 surface = has_surface ? add_surface(box.volume(), charges, points, sums) : Mat3{};
  if (smooth_virial != nullptr) {
    *smooth_virial = waves.virial(charges, smooth) + surface;
  }
  return sums;
}

inline void scale_pairs(const Box& box, const Charges& charges, std::span<const ScaledPair> pairs,
                        std::span<PointSum> sums) {
  const MinimumImage nearest(box);
  const double box_size = box.periodic_axes() > 0 ? longest_diagonal(box.completed().vectors) : 0;
  const auto exists = [&](std::int64_t i) { return 0 <= i && i < std::ssize(sums); };
  for (const auto& [i, j, scale] : pairs) {
    require(exists(i) && exists(j) && i != j && std::isfinite(scale), "the scaled pair (", i, ", ",
            j, ") needs two different indices below ", sums.size(), " and a finite scale");
    const Vec3d separation = nearest(charges.positions[i] - charges.positions[j]);
    const auto correct = [&, factor = scale - 1](std::int64_t to, std::int64_t from, double sign) {
      if (!IsZero(norm(charges.positions[to]) + box_size)(separation)) {
        sums[to].add_coulomb(sign * separation, factor * charges.values[from]);
      } else if (factor == -1) {
        --sums[to].coincident;
      }
    };
    correct(i, j, 1);
    correct(j, i, -1);
  }
}

}  // namespace detail

/// Everything about a set of charges, wrapped or not, at a cost of order N^1.5 (N^2 with no
/// periodic axis). Throws on input that is not finite, a flat box, a slab or wire with a net
/// charge, and two charges at one point that are not a pair of scale 0.
inline Result coulomb(const Box& box, std::span<const Vec3d> positions,
                      std::span<const double> charges, const Options& options = {}) {
  Result result;
  auto sums = detail::sums_at(box, {positions, charges}, positions, options, &result.virial);
  detail::scale_pairs(box, {positions, charges}, options.scaled_pairs, sums);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    require(sums[i].coincident <= 1, "charge ", i, " and another are at one point, ", positions[i]);
    result.potentials.push_back(sums[i].potential);
    result.forces.push_back(charges[i] * sums[i].field);
    result.energy += charges[i] * sums[i].potential / 2;
    result.virial += sums[i].virial * (charges[i] / 2);
  }
  result.virial = symmetrised(result.virial);
  return result;
}

/// The potential and field at chosen points, at a cost of order N each or less. A charge on a point
/// (to rounding) is left out there, though its images count: at its own position a charge finds
/// what `coulomb` gives it. Points have no index, so `scaled_pairs` must be empty.
inline Fields coulomb_at(const Box& box, std::span<const Vec3d> positions,
                         std::span<const double> charges, std::span<const Vec3d> points,
                         const Options& options = {}) {
  require(options.scaled_pairs.empty(), "scaled pairs do not apply to the field at points");
  for (std::size_t i = 0; i < points.size(); ++i) {
    require(is_finite(points[i]), "point ", i, " is not finite");
  }
  Fields result;
  for (const detail::PointSum& sum : detail::sums_at(box, {positions, charges}, points, options)) {
    result.potentials.push_back(sum.potential);
    result.fields.push_back(sum.field);
  }
  return result;
}

}  // namespace cellfmm::reference
