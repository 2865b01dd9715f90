#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>
#include <vector>

#include "cellfmm/core/timers.hpp"
#include "cellfmm/simd/batch.hpp"

// What one core of this machine can do at best.
namespace cellfmm::benchmark {

/// The shortest of several runs, in seconds: whatever disturbs a run makes it longer.
template <class Work>
double least_time(const Work& work) {
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 9; ++run) {
    const double start = wall_time();
    work();
    least = std::min(least, wall_time() - start);
  }
  return least;
}

/// Multiply-adds a second, counted lane by lane.
template <class Real>
double peak_fma_rate() {
  using B = simd::Batch<Real>;
  // Enough independent sums to fill the pipes, and few enough to stay in 16 registers.
  constexpr int chains = 12;
  constexpr int rounds = 1 << 19;
  volatile Real hidden = 0.5;  // The compiler can neither know the input nor drop the output.
  const double seconds = least_time([&] {
    const B half(static_cast<Real>(hidden));
    std::array<B, chains> sums;
    CELLFMM_UNROLL
    for (int k = 0; k < chains; ++k) {
      sums[k] = B(static_cast<Real>(k));
    }
    for (int round = 0; round < rounds; ++round) {
      CELLFMM_UNROLL
      for (int k = 0; k < chains; ++k) {
        sums[k] = simd::fma(sums[k], half, half);
      }
    }
    B total(0);
    CELLFMM_UNROLL
    for (int k = 0; k < chains; ++k) {
      total += sums[k];
    }
    hidden = simd::sum(total) / (2 * chains * simd::width<Real>);  // Each sum tends to 1.
  });
  return static_cast<double>(rounds) * chains * simd::width<Real> / seconds;
}

/// Bytes a second, between two arrays of this size.
inline double copy_rate(std::size_t bytes) {
  std::vector<char> from(bytes, 1);
  std::vector<char> to(bytes);
  char* volatile hidden = to.data();
  return static_cast<double>(bytes) / least_time([&] { std::memcpy(hidden, from.data(), bytes); });
}

}  // namespace cellfmm::benchmark
