#pragma once

#include <algorithm>

namespace cellfmm {

/// Two numbers that need a global reduction, and can ride on a collective that happens anyway.
struct Rider {
  double sum = 0;
  double max = 0;

  void join(const Rider& other) {
    sum += other.sum;
    max = std::max(max, other.max);
  }
};

}  // namespace cellfmm
