#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// Philox4x64-10, of Salmon, Moraes, Dror and Shaw (2011): 256 random bits for each counter.
constexpr std::array<std::uint64_t, 4> philox(std::array<std::uint64_t, 4> counter,
                                              std::array<std::uint64_t, 2> key) {
  __extension__ using Wide = unsigned __int128;
  for (int round = 0; round < 10; ++round) {
    const Wide a = Wide{0xD2E7470EE14C6C93} * counter[0];
    const Wide b = Wide{0xCA5A826395121157} * counter[2];
    counter = {
        static_cast<std::uint64_t>(b >> 64) ^ counter[1] ^ key[0], static_cast<std::uint64_t>(b),
        static_cast<std::uint64_t>(a >> 64) ^ counter[3] ^ key[1], static_cast<std::uint64_t>(a)};
    key[0] += 0x9E3779B97F4A7C15;
    key[1] += 0xBB67AE8584CAA73B;
  }
  return counter;
}

/// What random numbers are drawn for, so that two uses of one seed are independent.
enum class RandomStream : std::uint64_t {
  user,
  velocities,
  thermostat,
  water_box,
  langevin,
  barostat,
  overlaps
};

struct RandomKey {
  std::uint64_t seed = 0;
  std::int64_t step = 0;
  std::int64_t id = 0;
  RandomStream stream = RandomStream::user;
};

/// A sequence of random numbers that depends on its key alone. It costs nothing to make, so each
/// atom can have its own on each step, whichever rank holds it, and a checkpoint needs no state.
/// The distributions are written out because those of <random> differ between libraries.
class Random {
 public:
  explicit Random(const RandomKey& key) : key_(key) {}

  std::uint64_t bits() {
    if (drawn_ % 4 == 0) {
      block_ = philox({drawn_ / 4, static_cast<std::uint64_t>(key_.step),
                       static_cast<std::uint64_t>(key_.id), 0},
                      {key_.seed, static_cast<std::uint64_t>(key_.stream)});
    }
    return block_[drawn_++ % 4];
  }

  /// Uniform in (0, 1), neither end included.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  double uniform(double low, double high) { return low + (high - low) * uniform(); }

  /// Mean 0 and variance 1, by the transform of Box and Muller (1958).
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) {
      return spare_;
    }
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

  Vec3d normal_vector() { return {normal(), normal(), normal()}; }

  /// Uniform on the unit sphere.
  Vec3d direction() {
    const Vec3d v = normal_vector();
    return v / norm(v);
  }

  /// Gamma distributed with a positive shape and scale 1, after Marsaglia and Tsang (2000).
  double gamma(double shape) {
    const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
    const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    const double c = 1 / std::sqrt(9 * d);
    while (true) {
      const double x = normal();
      const double v = std::pow(1 + c * x, 3);
      if (v > 0 && std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) {
        return boost * d * v;
      }
    }
  }

  /// The sum of the squares of `degrees` normal deviates, at a cost that does not depend on it.
  double chi_squared(double degrees) { return degrees > 0 ? 2 * gamma(degrees / 2) : 0; }

 private:
  RandomKey key_;
  std::uint64_t drawn_ = 0;
  std::array<std::uint64_t, 4> block_{};
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace cellfmm
