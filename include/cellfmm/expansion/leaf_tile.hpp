#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "cellfmm/cells/particles.hpp"
#include "cellfmm/simd/columns.hpp"

namespace cellfmm {

/// An occupied cell that has no children.
struct Leaf {
  Range slots;
  int row = 0;     ///< Of its expansions.
  int level = 0;   ///< Its scale is the grid's, halved this many times.
  Vec3d centre{};  ///< From the centre of its top cell, in units of the grid's scale.
};

namespace detail::inline CELLFMM_ISA {

/// Some particles of each leaf of a batch, one leaf to a SIMD lane.
template <class Real>
class LeafTile {
 public:
  using B = simd::Batch<Real>;

  /// For each lane. A multiple of 3 and of 4.
  static constexpr int capacity = 36;

  static int most_in(std::span<const Leaf> leaves) {
    int most = 0;
    for (const Leaf& leaf : leaves) {
      most = std::max(most, leaf.slots.size());
    }
    return most;
  }

  /// Takes x, y, z and charge of each leaf's particles from its `first` on, and returns the most in
  /// a lane. The others are filled up with zeros, as far as a multiple of `step`.
  int read(std::span<const Leaf> leaves, const Particles<Real>& particles, int first,
           int step = 1) {
    const int most = std::min(most_in(leaves) - first, capacity);
    std::array<Range, lanes> slots{};
    std::array<Real, lanes> counts{};
    for (int lane = 0; lane < std::ssize(leaves); ++lane) {
      slots[lane] = {leaves[lane].slots.begin + first, leaves[lane].slots.end};
      counts[lane] = static_cast<Real>(std::min(slots[lane].size(), capacity));
    }
    const std::array arrays{particles.x.data(), particles.y.data(), particles.z.data(),
                            particles.charge.data()};
    for (int k = 0; k < round_up(most, step); k += piece) {
      const B left = simd::load(counts.data()) - B(static_cast<Real>(k));
      CELLFMM_UNROLL
      for (int c = 0; c < 4; ++c) {
        std::array<const Real*, lanes> rows;
        CELLFMM_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          rows[lane] = arrays[c] + std::min(slots[lane].begin + k, slots[lane].end);
        }
        const simd::Columns<Real> columns = simd::load_columns(rows.data(), 0);
        CELLFMM_UNROLL
        for (int i = 0; i < piece; ++i) {
          set(k + i, c, simd::keep_if<Real>(left > B(static_cast<Real>(i)), columns[i]));
        }
      }
    }
    return most;
  }

  [[nodiscard]] B at(int k, int c) const { return simd::load(values_[k][c].data()); }
  [[nodiscard]] Vec3<B> offset(int k) const { return {at(k, 0), at(k, 1), at(k, 2)}; }
  void set(int k, int c, const B& value) { simd::store(values_[k][c].data(), value); }

  /// The reverse of `read`, for a force and, if there are four components, a potential.
  template <int Components>
  void add_to(const ForceColumns<Real>& columns, std::span<const Leaf> leaves, int first) const {
    const ForceColumns<Real> out = columns;
    for (int lane = 0; lane < std::ssize(leaves); ++lane) {
      const int begin = leaves[lane].slots.begin + first;
      for (int k = 0, n = std::min(leaves[lane].slots.end - begin, capacity); k < n; ++k) {
        const auto& v = values_[k];
        out.add(begin + k, {v[0][lane], v[1][lane], v[2][lane]});
        if constexpr (Components == 4) {
          out.potential[begin + k] += v[3][lane];
        }
      }
    }
  }

 private:
  static constexpr int lanes = simd::width<Real>;
  static constexpr int piece = simd::piece_size<Real>;

  alignas(alignment) std::array<std::array<std::array<Real, lanes>, 4>, capacity> values_;
};

}  // namespace detail::inline CELLFMM_ISA
}  // namespace cellfmm
