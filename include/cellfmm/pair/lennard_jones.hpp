#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/pair/pair_potential.hpp"

namespace cellfmm {

/// How Lennard-Jones is brought to an end at the cutoff.
enum class LjEnd {
  shift,          ///< The energy is shifted to zero there; forces are those of `truncate`.
  truncate,       ///< It just stops.
  switch_energy,  ///< The energy is multiplied by CHARMM's cubic in r^2.
  switch_force    ///< The force switch of Steinbach and Brooks, as in CHARMM.
};

struct LjOptions {
  LjEnd end = LjEnd::shift;
  /// Where a switch starts, in nm; if not given, 0.2 before the cutoff.
  std::optional<double> switch_from{};
  /// Whether energy and virial include what the cutoff leaves out, for a uniform fluid.
  bool dispersion_correction = true;
};

inline namespace CELLFMM_ISA {

/// c12 / r^12 - c6 / r^6 from a force field's full table of types: a `PairPotential`.
class LennardJones {
 public:
  static constexpr int parameter_count = 2;

  /// A cutoff of 0 means none.
  LennardJones(const ForceField& force_field, double cutoff, const LjOptions& options = {})
      : types_(force_field.lj_types),
        table_(force_field.lj),
        cutoff_(cutoff),
        from_(options.switch_from.value_or(cutoff - 0.2)),
        end_(cutoff > 0 ? options.end : LjEnd::truncate) {
    require(!switched() || (0 < from_ && from_ < cutoff),
            "the switch must start between 0 and the ", "cutoff of ", cutoff, " nm, not at ",
            from_);
  }

  /// The force's own factors are applied here, once.
  [[nodiscard]] std::array<double, 2> parameters(int a, int b) const {
    const LjCoefficients& c = table_[a * types_ + b];
    return {12 * c.c12, 6 * c.c6};
  }

  /// Beyond it the force is less than `fraction` of the pair's strongest attraction, which is 2.4
  /// epsilon / sigma. The force there is at most 24 epsilon sigma^6 / r^7.
  [[nodiscard]] double reach(int a, int b, double fraction) const {
    const LjCoefficients& c = table_[a * types_ + b];
    if (c.c12 > 0 && c.c6 > 0) {
      return std::pow(c.c12 / c.c6, 1.0 / 6) * std::pow(10 / fraction, 1.0 / 7);
    }
    return c.c12 == 0 && c.c6 == 0 ? 0 : std::numeric_limits<double>::infinity();
  }

  template <class B>
  struct Law {
    LjEnd end;
    B from2, cutoff2, switch_norm;
    std::array<B, 2> shift;  // For r^-12 and r^-6, like all pairs here.
    std::array<B, 2> steepening;
    std::array<B, 2> drop;

    CELLFMM_INLINE PairValue<B> operator()(const B& r2, const std::array<B, 2>& c) const {
      const auto as_form = [&]<LjEnd End>()
                               CELLFMM_INLINE_LAMBDA { return as<End>(r2, c, start_as<End>(r2)); };
      return end == LjEnd::switch_energy  ? as_form.template operator()<LjEnd::switch_energy>()
             : end == LjEnd::switch_force ? as_form.template operator()<LjEnd::switch_force>()
                                          : as_form.template operator()<LjEnd::shift>();
    }

    /// 1 / r for the force switch, which has an odd power, and otherwise 1 / r^2.
    template <LjEnd End>
    CELLFMM_INLINE static B start_as(const B& r2) {
      return End == LjEnd::switch_force ? simd::rsqrt(r2) : B(1) / r2;
    }

    template <LjEnd End>
    [[nodiscard]] CELLFMM_INLINE PairValue<B> as(const B& r2, const std::array<B, 2>& c,
                                                 const B& inverse) const {
      const B i2 = End == LjEnd::switch_force ? inverse * inverse : inverse;
      const B i4 = i2 * i2;
      const B i6 = End == LjEnd::switch_force ? (i2 * inverse) * (i2 * inverse) : i4 * i2;
      const PairValue<B> v{energy(c, i6 * i6 - shift[0], i6 - shift[1]),
                           simd::fms(c[0], i6, c[1]) * (i4 * i4)};
      if constexpr (End == LjEnd::switch_energy) {
        const B past = simd::max(r2, from2) - from2;
        const B left = cutoff2 - from2 - past;
        const B s = left * left * (left + B(3) * past) * switch_norm;
        return {v.energy * s, v.force_over_r * s + v.energy * B(12) * left * past * switch_norm};
      } else if constexpr (End == LjEnd::switch_force) {
        // Across the switch, a factor r^-6 or r^-3 of each force falls linearly in itself to zero.
        const B i3 = i2 * inverse;
        const B twelve = simd::min(i6, simd::fms(steepening[0], i6, drop[0]));
        const B six = simd::min(i3, simd::fms(steepening[1], i3, drop[1]));
        const B switched = energy(c, twelve * twelve / steepening[0], six * six / steepening[1]);
        return {simd::select(r2 > from2, switched, v.energy),
                simd::fms(c[0] * i3, twelve, c[1] * six) * (i2 * i3)};
      } else {
        return v;
      }
    }

    CELLFMM_INLINE static B energy(const std::array<B, 2>& c, const B& twelve, const B& six) {
      return c[0] * twelve * B(1.0 / 12) - c[1] * six * B(1.0 / 6);
    }
  };

  /// The same law, free of branches.
  template <class B, LjEnd End>
  struct QuickLaw {
    Law<B> all;

    CELLFMM_INLINE static B start(const B& r2) { return Law<B>::template start_as<End>(r2); }
    CELLFMM_INLINE PairValue<B> operator()(const B& r2, const std::array<B, 2>& c,
                                           const B& inverse) const {
      return all.template as<End>(r2, c, inverse);
    }
  };

  template <class B, class Use>
  void with_quick_law(const Use& use) const {
    if (end_ == LjEnd::switch_energy) {
      use(QuickLaw<B, LjEnd::switch_energy>{law<B>()});
    } else if (end_ == LjEnd::switch_force) {
      use(QuickLaw<B, LjEnd::switch_force>{law<B>()});
    } else {
      use(QuickLaw<B, LjEnd::shift>{law<B>()});
    }
  }

  template <class B>
  [[nodiscard]] Law<B> law() const {
    const auto all = [](double value) { return B(static_cast<typename B::value_type>(value)); };
    Law<B> law{end_, all(from_ * from_), all(cutoff_ * cutoff_), B(0), {}, {}, {}};
    law.switch_norm = all(switched() ? std::pow(cutoff_ * cutoff_ - from_ * from_, -3) : 0);
    for (int k = 0; k < 2; ++k) {
      const int half_power = k == 0 ? 6 : 3;
      const double start = end_ == LjEnd::shift ? cutoff_ : from_;
      const bool shifted = end_ == LjEnd::shift || end_ == LjEnd::switch_force;
      law.shift[k] = all(shifted ? std::pow(start * cutoff_, -half_power) : 0);
      const double steepening = switched() ? 1 / (1 - std::pow(from_ / cutoff_, half_power)) : 0;
      law.steepening[k] = all(steepening);
      law.drop[k] = all(switched() ? steepening * std::pow(cutoff_, -half_power) : 0);
    }
    return law;
  }

  /// What the plain potential to infinity has more than this one, in a uniform fluid with
  /// `counts[t]` atoms of type t.
  [[nodiscard]] Tally dispersion_correction(std::span<const std::int64_t> counts,
                                            double volume) const {
    if (cutoff_ == 0) {
      return {};
    }
    std::array<double, 2> sum{};
    for (int a = 0; a < types_; ++a) {
      for (int b = 0; b < types_; ++b) {
        const double pairs = static_cast<double>(counts[a]) * static_cast<double>(counts[b]);
        sum = {sum[0] + pairs * parameters(a, b)[0], sum[1] + pairs * parameters(a, b)[1]};
      }
    }
    // The integrals of r^2 E and r^3 F beyond the cutoff, then of the differences within it.
    const double far12 = sum[0] / 9 * std::pow(cutoff_, -9);
    const double far6 = sum[1] / 3 * std::pow(cutoff_, -3);
    double energy = far12 / 12 - far6 / 6;
    double virial = far12 - far6;
    using B = simd::Batch<double>;
    const Law<B> used = law<B>();
    Law<B> plain = used;
    plain.end = LjEnd::truncate;
    plain.shift = {B(0), B(0)};
    const auto missing = [&](double r) {
      const PairValue<B> a = plain(B(r * r), {B(sum[0]), B(sum[1])});
      const PairValue<B> b = used(B(r * r), {B(sum[0]), B(sum[1])});
      return PairValue<double>{(a.energy - b.energy).get(0),
                               (a.force_over_r - b.force_over_r).get(0)};
    };
    const double start = switched() ? from_ : cutoff_;
    energy += missing(start).energy * std::pow(start, 3) / 3;  // A constant, up to the switch.
    constexpr int steps = 1000;
    const double width = (cutoff_ - start) / steps;
    for (int k = 0; k < steps && switched(); ++k) {
      const double r = start + (k + 0.5) * width;
      energy += missing(r).energy * r * r * width;
      virial += missing(r).force_over_r * std::pow(r, 4) * width;
    }
    const double factor = 2 * std::numbers::pi / volume;
    return {factor * energy, Mat3::identity() * (factor * virial / 3)};
  }

 private:
  [[nodiscard]] bool switched() const {
    return end_ == LjEnd::switch_energy || end_ == LjEnd::switch_force;
  }

  int types_;
  std::vector<LjCoefficients> table_;
  double cutoff_;
  double from_;
  LjEnd end_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
