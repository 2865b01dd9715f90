#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/simd/register_hints.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The particles of one job of the near field, brought to one origin, and what they receive. Each
/// column starts on a cache line, and has two batches to spare.
template <class Real>
struct Packed {
  static constexpr int columns = 8;

  Real* values;
  std::ptrdiff_t stride;

  [[nodiscard]] Real* position(int axis) const { return values + axis * stride; }
  [[nodiscard]] Real* charge() const { return values + 3 * stride; }
  /// The field or force along three axes and then the potential, each over `CoulombKernel::unit`.
  [[nodiscard]] Real* result(int c) const { return values + (4 + c) * stride; }

  [[nodiscard]] CELLFMM_INLINE Vec3<simd::Batch<Real>> batch_at(int j) const {
    return {simd::load(position(0) + j), simd::load(position(1) + j), simd::load(position(2) + j)};
  }
  [[nodiscard]] CELLFMM_INLINE Vec3<Real> at(int i) const {
    return {position(0)[i], position(1)[i], position(2)[i]};
  }
};

/// The inner loop: a few targets, held in registers, against a run of sources, with no branch.
///
/// A guarded kernel looks out for pairs that are closer than a limit. Leaving them out costs a
/// third more than watching for them, so it does that only among the first sources, where most are.
template <class Real, bool WithPotential, bool Guarded>
class CoulombKernel {
 public:
  using B = simd::Batch<Real>;
  static constexpr int lanes = simd::width<Real>;
  static constexpr int results = WithPotential ? 4 : 3;
  static constexpr int most_targets = 3;

  /// Otherwise it gives forces, which need one weight for a pair where fields need two.
  static constexpr bool gives_fields = WithPotential || Guarded;

  /// Leaving a constant factor to the caller saves the single-precision loop a product.
  static constexpr Real unit = std::is_same_v<Real, float> && simd::has_rsqrt_estimate ? -1.5 : 1;

  CELLFMM_INLINE static B distance2(const Vec3<B>& d) {
    return simd::fma(d.z, d.z, simd::fma(d.y, d.y, d.x * d.x));
  }

  struct Guard {
    Real close2;  ///< The square of the limit.
    int end;      ///< Of the sources among which close pairs are left out.
  };

  struct Outcome {
    bool left_out = false;  ///< Whether a close pair was left out.
    bool spoiled = false;   ///< Whether one was not.
  };

  /// Target `first + k` meets the sources from `partners[k]` up to `end`, for k below `count`.
  template <int Targets = most_targets>
  static Outcome run(const Packed<Real>& packed, int first, int count, const int* partners, int end,
                     Guard guard) {
    if constexpr (Targets > 1) {
      if (count < Targets) {
        return run<Targets - 1>(packed, first, count, partners, end, guard);
      }
    }
    const Packed<Real> p = packed;
    State<Targets> state;
    int lowest = end;
    int highest = Guarded ? guard.end : 0;
    CELLFMM_UNROLL
    for (int k = 0; k < Targets; ++k) {
      state.position[k] = simd::broadcast(p.at(first + k));
      state.charge[k] = B(p.charge()[first + k]);
      state.partners[k] = B(static_cast<Real>(partners[k])) - simd::iota<Real>();
      CELLFMM_UNROLL
      for (int c = 0; c < results; ++c) {  // `fill` would become a slow string instruction.
        state.sums[k][c] = B(0);
      }
      lowest = std::min(lowest, partners[k]);
      highest = std::max(highest, partners[k]);
    }
    state.close2 = state.least = B(guard.close2);
    int j = lowest / lanes * lanes;
    if constexpr (looks_ahead) {
      measure(p, j, state);
    }
    for (; j < highest; j += lanes) {
      step<Targets, true>(p, j, state);
    }
    const bool left_out = Guarded && simd::any(state.least < state.close2);
    state.least = state.close2;
    for (; j < end; j += lanes) {
      step<Targets, false>(p, j, state);
    }
    CELLFMM_UNROLL
    for (int k = 0; k < Targets; ++k) {
      CELLFMM_UNROLL
      for (int c = 0; c < results; ++c) {
        p.result(c)[first + k] += (c == 3 ? 1 : -1) * simd::sum(state.sums[k][c]);
      }
    }
    return {left_out, Guarded && simd::any(state.least < state.close2)};
  }

  /// The same, with the lanes summed after every few batches. In a crystal a lane may get charges
  /// of one sign only, and its sum then grows far beyond the total.
  static Outcome run_in_parts(const Packed<Real>& packed, int first, int count, const int* partners,
                              int end, Guard guard) {
    constexpr int part = 4 * lanes;
    Outcome all;
    // The small terms of the far sources come first.
    for (int begin = (end - 1) / part * part; begin >= 0; end = begin, begin -= part) {
      std::array<int, most_targets> within{};
      for (int k = 0; k < count; ++k) {
        within[k] = std::clamp(partners[k], begin, end);
      }
      const Outcome some =
          run(packed, first, count, within.data(), end, {guard.close2, std::min(guard.end, end)});
      all = {all.left_out || some.left_out, all.spoiled || some.spoiled};
    }
    return all;
  }

 private:
  template <int Targets>
  struct State {
    std::array<Vec3<B>, Targets> position;
    std::array<B, Targets> charge;
    std::array<B, Targets> partners;  ///< Where the first batch that counts starts, by lane.
    std::array<std::array<B, results>, Targets> sums;
    std::array<B, Targets> r2;
    B close2;
    B least;
  };

  /// Cores with 16 registers tend to have short queues, which one batch's chain of dependent
  /// operations fills. There each step starts on the next batch, and takes its differences twice.
  static constexpr bool looks_ahead = simd::registers < 32;

  /// With one weight there are just enough registers, if the steps are kept in the order written,
  /// and the adders can take some work off the multipliers.
  static constexpr bool by_hand = looks_ahead && !gives_fields;

  CELLFMM_INLINE static B in_order(const B& value) {
    return by_hand ? simd::unfused(value) : value;
  }

  template <int Targets>
  CELLFMM_INLINE static void measure(const Packed<Real>& p, int j, State<Targets>& state) {
    CELLFMM_UNROLL
    for (int c = 0; c < 3; ++c) {
      const B source = simd::load(p.position(c) + j);
      CELLFMM_UNROLL
      for (int k = 0; k < Targets; ++k) {
        const B d = source - state.position[k][c];
        state.r2[k] = in_order(c == 0 ? d * d : simd::fma(d, d, state.r2[k]));
      }
    }
  }

  /// r^-3 over `unit`. With y an estimate of 1/r and e = 1 - r^2 y^2, r^-3 = y^3 (1 - e)^(-3/2).
  /// The series is cut where it errs by 1e-6 at worst in float, and by 1e-12 in double.
  CELLFMM_INLINE static B inverse_cube(const B& r2) {
    if constexpr (!simd::has_rsqrt_estimate) {
      return B(1) / (r2 * simd::sqrt(r2));
    }
    const B y = simd::rsqrt_estimate(r2);
    const B y2 = y * y;
    if constexpr (std::is_same_v<Real, float>) {
      return (y * y2) * simd::fms(r2, y2, B(5.0F / 3));
    } else {
      const B e = simd::fnma(r2, y2, B(1));
      const B series = simd::fma(simd::fma(B(35.0 / 16), e, B(15.0 / 8)), e, B(1.5));
      return (y * y2) * simd::fma(series, e, B(1));
    }
  }

  template <int Targets, bool Masked>
  CELLFMM_INLINE static void step(const Packed<Real>& p, int j, State<Targets>& state) {
    if constexpr (!looks_ahead) {
      measure(p, j, state);
    }
    std::array<B, Targets> r2 = state.r2;
    std::array<B, Targets> cube;
    CELLFMM_UNROLL
    for (int k = 0; k < Targets; ++k) {
      cube[k] = inverse_cube(r2[k]);
      if constexpr (Masked) {
        const auto wanted = B(static_cast<Real>(j)) >= state.partners[k];
        cube[k] = simd::keep_if<Real>(wanted, cube[k]);
        r2[k] = Guarded ? simd::select(wanted, r2[k], state.close2) : r2[k];
      }
      if constexpr (Guarded && Masked) {
        cube[k] = simd::keep_if<Real>(r2[k] >= state.close2, cube[k]);
      }
      if constexpr (Guarded) {
        state.least = simd::min(state.least, r2[k]);
      }
    }
    const B charge = simd::load(p.charge() + j);
    std::array<B, Targets> on_target;
    std::array<B, Targets> on_source;
    CELLFMM_UNROLL
    for (int k = 0; k < Targets; ++k) {
      on_target[k] = in_order(cube[k] * (gives_fields ? charge : charge * state.charge[k]));
      on_source[k] = gives_fields ? cube[k] * state.charge[k] : on_target[k];
    }
    if constexpr (looks_ahead) {
      measure(p, j + lanes, state);
    }
    const Vec3<B> source = looks_ahead ? Vec3<B>{} : p.batch_at(j);
    CELLFMM_UNROLL
    for (int c = 0; c < results; ++c) {
      const B along = c == 3 ? B(0) : looks_ahead ? simd::load(p.position(c) + j) : source[c];
      B back = simd::load(p.result(c) + j);
      CELLFMM_UNROLL
      for (int k = 0; k < Targets; ++k) {
        const B d = c == 3 ? r2[k] : along - state.position[k][c];
        if (by_hand && c == 2) {
          const B force = simd::unfused(on_target[k] * d);
          state.sums[k][c] += force;
          back += force;
        } else {
          state.sums[k][c] = simd::fma(on_target[k], d, state.sums[k][c]);
          back = simd::fma(on_source[k], d, back);
        }
      }
      simd::store_aligned(p.result(c) + j, back);
    }
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
