#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "cellfmm/core/views.hpp"
#include "cellfmm/fmm/layout_choices.hpp"

namespace cellfmm {

/// The least tolerance that rounding allows.
template <class Real>
inline constexpr double least_tolerance = std::is_same_v<Real, float> ? 1e-5 : 1e-11;

/// The same on all ranks.
struct SolverOptions {
  /// The RMS force error allowed, over the RMS force. Where forces cancel, as in a crystal, it is
  /// over 0.1 mean(q^2) / s^2 instead, s being the median distance to the nearest charge.
  /// If not given: 1e-6 in double precision and 1e-4 in single.
  std::optional<double> tolerance{};
  /// The same as an absolute figure, in place of the tolerance.
  std::optional<double> force_error{};
  /// With three periodic axes: vacuum around the images, in place of tin foil. That adds
  /// 2 pi |sum q r|^2 / 3V to the energy, with the positions as given and not wrapped.
  bool vacuum = false;
  LayoutChoices layout{};
};

/// Two particles whose nearest images interact `scale` times as strongly as others; 0 excludes
/// them.
struct ScaledCharges {
  std::int64_t first = 0;
  std::int64_t second = 0;
  double scale = 0;

  friend bool operator==(const ScaledCharges&, const ScaledCharges&) = default;
};

/// One rank's particles: any number of them, in any order, anywhere in space.
struct SolverInput {
  Vectors positions{};
  Numbers charges{};

  /// Particles with the same group id, which is not negative, are kept in one cell if they lie
  /// close together. For small neutral molecules that makes the energy smoother in time.
  std::span<const std::int64_t> groups{};

  /// What `pairs` calls the particles. By default they are numbered from 0, rank after rank.
  std::span<const std::int64_t> ids{};
  /// Any rank may list any pair, and more than one may. Excluded particles may coincide.
  std::span<const ScaledCharges> pairs{};

  /// Points at which the potential and the field are wanted. A charge on one is left out there.
  Vectors probes{};
};

/// What to compute. The arrays that are given are overwritten, in the order of the input.
struct SolverOutput {
  MutableVectors forces{};
  MutableNumbers potentials{};  ///< dE/dq: from all other charges and all images.
  MutableVectors probe_fields{};
  MutableNumbers probe_potentials{};
  bool energy = false;
  bool virial = false;  ///< The energy comes with it.
};

/// The same on all ranks.
struct SolverResult {
  double energy = 0;  ///< If it was asked for.
  Mat3 virial{};      ///< -dE/d(strain), if it was asked for. Its trace is the energy.

  FmmLayout layout;  ///< What the solver chose.
  int near_cells = 0;
  int refinements = 0;  ///< The most times that a crowded cell was split.

  double force_scale = 0;  ///< What the tolerance was relative to.
  /// A bound, as far as the solver can tell, on the RMS force error; 0 if the order was fixed.
  double error_bound = 0;
};

}  // namespace cellfmm
