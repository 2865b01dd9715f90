#pragma once

#include <array>
#include <utility>

#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/expansion/lattice_green.hpp"

namespace cellfmm::detail {

/// The six components of a symmetric tensor.
inline constexpr std::array<std::pair<int, int>, 6> strain_components{
    {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}};

/// What a lattice sum is taken of: I_n^m itself, or its six derivatives with respect to strain.
enum class Summand { value, strain };

constexpr int component_count(Summand summand) { return summand == Summand::value ? 1 : 6; }

/// A term of a lattice sum, in real or in reciprocal space: `factor` w_n(|r|) I_n^m(r).
struct LatticeTerm {
  Vec3d direction{0, 0, 1};
  double motion = 0;  ///< Strain moves r by this times strain times r.
  Strained factor{1};
  int degrees = 0;                          ///< Higher ones are negligible.
  std::array<double, most_degree> weights;  ///< w_n / r^(n+1)
  std::array<double, most_degree> slopes;   ///< r w_n' / r^(n+1)
};

}  // namespace cellfmm::detail
