#pragma once

#include <omp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace cellfmm {

/// The indices [begin, end).
struct Range {
  int begin = 0;
  int end = 0;

  [[nodiscard]] constexpr int size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] constexpr bool contains(int i) const { return begin <= i && i < end; }
  friend constexpr bool operator==(const Range&, const Range&) = default;
};

/// The least range that holds both.
constexpr Range hull(const Range& a, const Range& b) {
  if (a.empty() || b.empty()) {
    return a.empty() ? b : a;
  }
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// One of `count` workers: a thread, or a rank. Work is dealt by index and never on demand, so
/// that sums have a fixed order.
struct Worker {
  int index = 0;
  int count = 1;

  [[nodiscard]] constexpr bool is_last() const { return index + 1 == count; }

  /// This worker's part of `n` equal items.
  [[nodiscard]] constexpr Range share(std::int64_t n) const {
    return {static_cast<int>(n * index / count), static_cast<int>(n * (index + 1) / count)};
  }

  /// This worker's part of unequal items, where `total[i]` is the cost of all before item i and
  /// the last entry is the cost of all.
  template <class Cost>
  [[nodiscard]] Range share_by_cost(std::span<const Cost> total) const {
    const int n = static_cast<int>(total.size()) - 1;
    const auto cut = [&](int k) {
      if (k == 0 || k == count) {
        return k == 0 ? 0 : n;
      }
      const auto goal = static_cast<Cost>(static_cast<double>(total.back()) * k / count);
      return static_cast<int>(std::lower_bound(total.begin(), total.end() - 1, goal) -
                              total.begin());
    };
    return {cut(index), cut(index + 1)};
  }
};

/// The most threads that `parallel` will use.
inline int thread_count() { return omp_get_max_threads(); }

/// Runs `body(Worker)` on each thread of one parallel region. The body must not throw.
template <class Body>
void parallel(const Body& body) {
#pragma omp parallel
  body(Worker{omp_get_thread_num(), omp_get_num_threads()});
}

/// Each thread calls `add(Worker, sums)` on zeros of its own. Returns their total, taken in a fixed
/// order. `Sums` is a double, or a struct that holds nothing else.
template <class Sums, class Add>
Sums sum_over_threads(const Add& add) {
  using Members = std::array<double, sizeof(Sums) / sizeof(double)>;  // NOLINT(*-sizeof-*)
  std::vector<Members> parts(thread_count());
  parallel([&](Worker worker) {
    Sums sums{};
    add(worker, sums);
    parts[worker.index] = std::bit_cast<Members>(sums);
  });
  Members total{};
  for (const Members& part : parts) {
    std::ranges::transform(total, part, total.begin(), std::plus{});
  }
  return std::bit_cast<Sums>(total);
}

/// Waits for the other threads of the enclosing `parallel`.
inline void barrier() {
#pragma omp barrier
}

}  // namespace cellfmm
