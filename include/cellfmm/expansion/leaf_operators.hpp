#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cellfmm/cells/particles.hpp"
#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm {

/// An occupied cell that has no children.
struct Leaf {
  Range slots;
  int row = 0;     ///< Of its expansions.
  int level = 0;   ///< Its scale is the grid's, halved this many times.
  Vec3d centre{};  ///< From the centre of its top cell, in units of the grid's scale.
};

/// The potential a |w|^2 + b . w + c, with w a position from the centre of its top cell.
struct QuadraticPotential {
  double a = 0;
  Vec3d b{};
  double c = 0;
};

inline namespace CELLFMM_ISA {

/// P2M and L2P. The SIMD lanes run across leaves, so small leaves waste none and nothing is summed
/// across lanes; a batch is quickest if its leaves hold equally many particles.
///
/// R_n^m is a constant times (x + iy)^m Z_n^m, where Z_m^m = 1 and
/// Z_(n+1)^m = z Z_n^m - (n^2 - m^2) / (4 n^2 - 1) r^2 Z_(n-1)^m.
/// Terms are visited by m and then by n, and the constants are applied once a leaf.
template <class Real>
class LeafOperators {
 public:
  static constexpr int lanes = simd::width<Real>;

  /// One for each thread.
  using Scratch = AlignedVector<Real>;

  explicit LeafOperators(int order) : order_(order) {
    double diagonal = 1;
    for (int m = 0; m <= order; ++m) {
      double constant = diagonal;
      for (int n = m; n <= order; ++n) {
        constants_.push_back(static_cast<Real>(constant));
        recurrence_.push_back(static_cast<Real>((n * n - m * m) / (4.0 * n * n - 1)));
        constant *= (2.0 * n + 1) / ((n + 1 + m) * (n + 1 - m));
      }
      diagonal *= -0.5 / (m + 1);
    }
  }

  [[nodiscard]] Scratch make_scratch() const {
    return Scratch((8 * constants_.size() + coefficient_count(order_)) * lanes);
  }

  /// Overwrites the multipoles of up to `lanes` leaves.
  void p2m(std::span<const Leaf> leaves, const Particles<Real>& particles,
           simd::MatrixView<Real> multipoles, Scratch& scratch) const {
    Real* sums = scratch.data();
    std::fill_n(sums, 2 * constants_.size() * lanes, Real{0});
    const B shrink = inverse_scales(leaves, particles.grid.scale());
    Tile tile;
    for (int first = 0, most = Tile::most_in(leaves); first < most; first += Tile::capacity) {
      const int count = tile.read(leaves, particles, first);
      for (int k = 0; k < count; k += together) {
        accumulate(tile, k, shrink, sums);
      }
    }
    for (int m = 0, term = 0; m <= order_; ++m) {
      for (int n = m; n <= order_; ++n, ++term) {
        const Real* sum = sums + 2 * term * lanes;
        for (int lane = 0; lane < std::ssize(leaves); ++lane) {
          Real* row = multipoles.row(leaves[lane].row);
          row[imag_index(n, m)] = -constants_[term] * sum[lanes + lane];  // Replaced if m is 0.
          row[real_index(n, m)] = constants_[term] * sum[lane];
        }
      }
    }
  }

  /// Adds to `out` what the locals of up to `lanes` leaves, cut to `order`, and `extra` give their
  /// particles. Adds the sum of lever (x) force to `virial`, unless that is null: the lever is from
  /// the leaf's centre for the locals, and from the top cell's for `extra`.
  void l2p(std::span<const Leaf> leaves, const Particles<Real>& particles, int order,
           simd::MatrixView<const Real> locals, const QuadraticPotential& extra,
           const ForceColumns<Real>& out, Mat3* virial, Scratch& scratch) const {
    Real* transposed = scratch.data() + 8 * constants_.size() * lanes;
    for (int lane = 0; lane < lanes; ++lane) {
      const Real* row = locals.row(leaves[lane < std::ssize(leaves) ? lane : 0].row);
      for (int k = 0; k < coefficient_count(order); ++k) {
        transposed[k * lanes + lane] = row[k];
      }
    }
    if (out.potential != nullptr) {
      evaluate<4>(leaves, particles, order, transposed, extra, out, virial, scratch.data());
    } else {
      evaluate<3>(leaves, particles, order, transposed, extra, out, virial, scratch.data());
    }
  }

 private:
  using B = simd::Batch<Real>;
  using Lanes = std::array<Real, lanes>;

  /// Particles that P2M takes at once, to hide the latency of the recurrence.
  static constexpr int together = 3;

  /// Some particles of each leaf of a batch, one leaf to a lane.
  struct Tile {
    static constexpr int capacity = 12 * together;

    /// x, y, z and charge. L2P leaves the field and the potential in their place.
    alignas(alignment) std::array<std::array<Lanes, 4>, capacity> values;

    static int count_of(const Leaf& leaf, int first) {
      return std::clamp(leaf.slots.size() - first, 0, capacity);
    }

    static int most_in(std::span<const Leaf> leaves) {
      int most = 0;
      for (const Leaf& leaf : leaves) {
        most = std::max(most, leaf.slots.size());
      }
      return most;
    }

    /// Returns the most particles in a lane. The others are filled up with zero charges.
    int read(std::span<const Leaf> leaves, const Particles<Real>& particles, int first) {
      const int most = std::min(most_in(leaves) - first, capacity);
      std::fill_n(values.begin(), round_up(most, together), std::array<Lanes, 4>{});
      for (int lane = 0; lane < std::ssize(leaves); ++lane) {
        const int begin = leaves[lane].slots.begin + first;
        for (int k = 0, count = count_of(leaves[lane], first); k < count; ++k) {
          values[k][0][lane] = particles.x[begin + k];
          values[k][1][lane] = particles.y[begin + k];
          values[k][2][lane] = particles.z[begin + k];
          values[k][3][lane] = particles.charge[begin + k];
        }
      }
      return most;
    }

    [[nodiscard]] B at(int k, int c) const { return simd::load(values[k][c].data()); }
    [[nodiscard]] Vec3<B> offset(int k) const { return {at(k, 0), at(k, 1), at(k, 2)}; }
  };

  template <class Value>
  static B across(std::span<const Leaf> leaves, const Value& value) {
    Lanes values{};
    for (int lane = 0; lane < std::ssize(leaves); ++lane) {
      values[lane] = static_cast<Real>(value(leaves[lane]));
    }
    return simd::load(values.data());
  }

  static B inverse_scales(std::span<const Leaf> leaves, double scale) {
    return across(leaves, [&](const Leaf& leaf) {
      return static_cast<double>(std::int64_t{1} << leaf.level) / scale;
    });
  }

  /// (re + i im) times (x + i y)
  CELLFMM_INLINE static void rotate(B& re, B& im, const Vec3<B>& u) {
    const B old = re;
    re = simd::fms(old, u.x, im * u.y);
    im = simd::fma(old, u.y, im * u.x);
  }

  /// Adds q (x + iy)^m Z_n^m of particles `k` and following.
  void accumulate(const Tile& tile, int k, const B& shrink, Real* sums) const {
    std::array<Vec3<B>, together> u;
    std::array<B, together> r2;
    std::array<B, together> re;
    std::array<B, together> im;
    CELLFMM_UNROLL
    for (int a = 0; a < together; ++a) {
      u[a] = tile.offset(k + a) * shrink;
      r2[a] = norm2(u[a]);
      re[a] = tile.at(k + a, 3);
      im[a] = B(0);
    }
    const Real* factor = recurrence_.data();
    for (int m = 0; m <= order_; ++m) {
      std::array<B, together> previous;
      std::array<B, together> current;
      simd::add_to(sums, re[0] + re[1] + re[2]);
      simd::add_to(sums + lanes, im[0] + im[1] + im[2]);
      sums += 2 * lanes;
      ++factor;
      CELLFMM_UNROLL
      for (int a = 0; a < together; ++a) {
        previous[a] = B(1);
        current[a] = u[a].z;
      }
      for (int n = m + 1; n <= order_; ++n, sums += 2 * lanes, ++factor) {
        B sum_re = simd::load(sums);
        B sum_im = simd::load(sums + lanes);
        const B c(*factor);
        CELLFMM_UNROLL
        for (int a = 0; a < together; ++a) {
          sum_re = simd::fma(current[a], re[a], sum_re);
          sum_im = simd::fma(current[a], im[a], sum_im);
          const B next = simd::fms(u[a].z, current[a], c * r2[a] * previous[a]);
          previous[a] = current[a];
          current[a] = next;
        }
        simd::store(sums, sum_re);
        simd::store(sums + lanes, sum_im);
      }
      CELLFMM_UNROLL
      for (int a = 0; a < together; ++a) {
        rotate(re[a], im[a], u[a]);
      }
    }
  }

  /// For each term up to degree `top`, the weights of the real and imaginary part of
  /// (x + iy)^m Z_n^m in the three components of the field and, if there are 4, in the potential.
  template <int Components>
  void differentiate(int order, int top, const Real* locals, const B& shrink, Real* weights) const {
    const auto local = [&](int n, int m) -> std::array<B, 2> {
      if (n > order) {
        return {B(0), B(0)};
      }
      const int a = std::abs(m);  // m is -1 at the least.
      const B re = simd::load(locals + real_index(n, a) * lanes);
      return {m < 0 ? -re : re, m == 0 ? B(0) : simd::load(locals + imag_index(n, a) * lanes)};
    };
    for (int m = 0; m <= top; ++m) {
      for (int n = m; n <= top; ++n, weights += 2 * Components * lanes) {
        const B potential = shrink * B(constants_[term(n, m)] * (m == 0 ? 1 : 2));
        const B field = -potential * shrink;
        const B half = field * B(0.5);
        const auto below = local(n + 1, m - 1);
        const auto above = local(n + 1, m + 1);
        for (int part = 0; part < 2; ++part) {
          const B across = (below[1 - part] + above[1 - part]) * half;
          simd::store(weights + part * lanes, (below[part] - above[part]) * half);
          simd::store(weights + (2 + part) * lanes, part == 0 ? -across : across);
          simd::store(weights + (4 + part) * lanes, local(n + 1, m)[part] * field);
          if constexpr (Components == 4) {
            simd::store(weights + (6 + part) * lanes, local(n, m)[part] * potential);
          }
        }
      }
    }
  }

  template <int Components>
  CELLFMM_INLINE void add_series(const Vec3<B>& u, int top, const Real* weights,
                                 std::array<B, Components>& result) const {
    constexpr int parts = 2 * Components;
    const B r2 = norm2(u);
    B re(1);
    B im(0);
    for (int m = 0; m <= top; ++m) {
      std::array<B, parts> sums;
      CELLFMM_UNROLL
      for (int c = 0; c < parts; ++c) {
        sums[c] = simd::load(weights + c * lanes);
      }
      weights += parts * lanes;
      const Real* factor = recurrence_.data() + term(m, m) + 1;
      B previous(1);
      B current = u.z;
      for (int n = m + 1; n <= top; ++n, weights += parts * lanes, ++factor) {
        CELLFMM_UNROLL
        for (int c = 0; c < parts; ++c) {
          sums[c] = simd::fma(current, simd::load(weights + c * lanes), sums[c]);
        }
        const B next = simd::fms(u.z, current, B(*factor) * r2 * previous);
        previous = current;
        current = next;
      }
      CELLFMM_UNROLL
      for (int c = 0; c < Components; ++c) {
        result[c] = simd::fma(sums[2 * c], re, simd::fma(sums[2 * c + 1], im, result[c]));
      }
      rotate(re, im, u);
    }
  }

  template <int Components>
  void evaluate(std::span<const Leaf> leaves, const Particles<Real>& particles, int order,
                const Real* locals, const QuadraticPotential& extra, const ForceColumns<Real>& out,
                Mat3* virial, Real* weights) const {
    const double scale = particles.grid.scale();
    const B shrink = inverse_scales(leaves, scale);
    const int top = Components == 4 ? order : order - 1;
    differentiate<Components>(order, top, locals, shrink, weights);
    Vec3<B> centre;
    for (int axis = 0; axis < 3; ++axis) {
      centre[axis] = across(leaves, [&](const Leaf& leaf) { return leaf.centre[axis] * scale; });
    }
    const B a(static_cast<Real>(extra.a));
    const Vec3<B> b = simd::broadcast(vec_cast<Real>(extra.b));
    Tile tile;
    for (int first = 0, most = Tile::most_in(leaves); first < most; first += Tile::capacity) {
      const int count = tile.read(leaves, particles, first);
      std::array<Vec3<B>, 3> moments;
      moments.fill({B(0), B(0), B(0)});
      for (int k = 0; k < count; ++k) {
        const Vec3<B> w = tile.offset(k) + centre;
        const Vec3<B> slope = a * w + b;
        const Vec3<B> field = -(slope + a * w);
        std::array<B, Components> result{field.x, field.y, field.z};
        if constexpr (Components == 4) {
          result[3] = dot(slope, w) + B(static_cast<Real>(extra.c));
        }
        add_series<Components>(tile.offset(k) * shrink, top, weights, result);
        const B charge = tile.at(k, 3);
        if (virial != nullptr) {
          CELLFMM_UNROLL
          for (int c = 0; c < 3; ++c) {
            moments[c] += (tile.offset(k) * result[c] + centre * field[c]) * charge;
          }
        }
        CELLFMM_UNROLL
        for (int c = 0; c < Components; ++c) {
          simd::store(tile.values[k][c].data(),
                      c == 3 || particles.as_fields ? result[c] : result[c] * charge);
        }
      }
      if (virial != nullptr) {
        const auto total = [&](int c) { return vec_cast<double>(simd::sum(moments[c])); };
        *virial += transpose({{total(0), total(1), total(2)}});
      }
      for (int lane = 0; lane < std::ssize(leaves); ++lane) {
        const int begin = leaves[lane].slots.begin + first;
        for (int k = 0, n = Tile::count_of(leaves[lane], first); k < n; ++k) {
          const auto& v = tile.values[k];
          out.add(begin + k, {v[0][lane], v[1][lane], v[2][lane]});
          if constexpr (Components == 4) {
            out.potential[begin + k] += v[3][lane];
          }
        }
      }
    }
  }

  [[nodiscard]] int term(int n, int m) const { return m * (2 * order_ + 1 - m) / 2 + n; }

  int order_;
  std::vector<Real> constants_;
  std::vector<Real> recurrence_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
