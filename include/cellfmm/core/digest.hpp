#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <type_traits>

#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// A hash of a sequence of numbers, vectors and ranges of those. It tells accidents, not forgeries.
class Digest {
 public:
  /// Numbers that were computed differ in their last bits from one build to another. `leading` has
  /// the digits of a float, and takes for zero what may be left of a cancellation.
  enum class Digits : bool { all, leading };

  explicit Digest(Digits digits = Digits::all) : digits_(digits) {}

  template <class... Values>
  Digest& add(const Values&... values) {
    (take(values), ...);
    return *this;
  }

  /// 32 bits, so that a sum over all atoms, in any order, fits a 64-bit integer.
  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(state_ >> 32); }

 private:
  template <class T>
  void take(const T& value) {
    if constexpr (std::is_same_v<T, Vec3d>) {
      add(value.x, value.y, value.z);
    } else if constexpr (std::ranges::range<T>) {
      take(std::size(value));
      for (const auto& element : value) {
        take(element);
      }
    } else if constexpr (std::is_same_v<T, double>) {
      const double leading = std::abs(value) < 1e-12 ? 0.0F : static_cast<float>(value);
      take(std::bit_cast<std::uint64_t>(digits_ == Digits::all ? value : leading));
    } else {
      state_ ^= static_cast<std::uint64_t>(value);
      for (int round = 0; round < 2; ++round) {
        state_ = (state_ ^ state_ >> 32) * 0x9E3779B97F4A7C15U + 1;
      }
    }
  }

  Digits digits_;
  std::uint64_t state_ = 0;
};

}  // namespace cellfmm
