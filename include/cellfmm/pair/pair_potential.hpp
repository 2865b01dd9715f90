#pragma once

#include <array>
#include <concepts>

#include "cellfmm/simd/batch.hpp"

namespace cellfmm {

/// What a pair potential gives at one distance, for each lane of a batch.
template <class Batch>
struct PairValue {
  Batch energy;
  Batch force_over_r;  ///< -(dE/dr) / r
};

/// A short-range potential that `ShortRangeForces` can run in SIMD.
///
/// `parameters(a, b)` gives the numbers for two atom types, the same either way round, and all
/// zero if they do not interact. `law<Batch>()` returns a function from squared distances and those
/// parameters to a `PairValue`. It need not apply the cutoff; its energy is optimised away on the
/// steps that do not ask for it.
///
/// A potential with several forms may also have `with_quick_law<Batch>(use)`, which calls `use`
/// with the form that applies, so that those steps get a loop without branches.
///
/// It may have `reach(a, b, fraction)`: the distance beyond which the force between two types is
/// less than that fraction of its usual size. Pairs may be left out where rounding would lose them.
///
/// A quick law that begins with a division or a root gains by offering that as `start(r2)`, and
/// taking the result as a third argument. The loop then starts each batch well before it is needed.
template <class P>
concept PairPotential =
    requires(const P& potential, const simd::Batch<float>& r2,
             const std::array<simd::Batch<float>, P::parameter_count>& numbers) {
  { potential.parameters(0, 0) } -> std::same_as<std::array<double, P::parameter_count>>;
  {
    potential.template law<simd::Batch<float>>()(r2, numbers)
    } -> std::same_as<PairValue<simd::Batch<float>>>;
};

namespace detail {

/// Gives any law the form with `start`.
template <class Law>
struct Staged {
  Law law;

  template <class B>
  [[nodiscard]] CELLFMM_INLINE auto start(const B& r2) const {
    if constexpr (requires { law.start(r2); }) {
      return law.start(r2);
    } else {
      return r2;
    }
  }

  template <class B, class Parameters, class Started>
  CELLFMM_INLINE PairValue<B> operator()(const B& r2, const Parameters& parameters,
                                         const Started& started) const {
    if constexpr (requires { law.start(r2); }) {
      return law(r2, parameters, started);
    } else {
      return law(r2, parameters);
    }
  }
};

}  // namespace detail
}  // namespace cellfmm
