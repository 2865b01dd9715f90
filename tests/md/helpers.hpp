#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "cellfmm/core/vec.hpp"
#include "cellfmm/md/assemble.hpp"
#include "support/catch.hpp"
#include "support/molecules.hpp"

namespace cellfmm::test {

/// The larger of two errors; NaN if either is, which `std::max` would hide.
inline double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

inline double largest_difference(std::span<const Vec3d> a, std::span<const Vec3d> b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    largest = worse(largest, norm(a[i] - b[i]));
  }
  return largest;
}

inline Vec3d momentum_of(const Atoms& atoms) {
  Vec3d sum{};
  for (int i = 0; i < atoms.size(); ++i) {
    sum += atoms.velocity[i] / atoms.inverse_mass[i];
  }
  return sum;
}

/// Made once for all cases.
inline const System& small_solution() {
  static const System system = solvated_chain({.backbone = 9, .edge = 1.7});
  return system;
}

/// Sets the number of threads while it lives.
class WithThreads {
 public:
  explicit WithThreads(int count) { omp_set_num_threads(count); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { omp_set_num_threads(before_); }

 private:
  int before_ = thread_count();
};

}  // namespace cellfmm::test
