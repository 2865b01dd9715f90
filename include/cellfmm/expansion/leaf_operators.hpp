#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/expansion/leaf_tile.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm {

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
/// Terms are visited by m and then by n, and the constants are applied once a leaf. Rows of
/// expansions have the padding of `expansion_stride`.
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
    sources_.resize(round_up(coefficient_count(order), piece));
    for (int n = 0; n <= order; ++n) {
      for (int m = 0; m <= n; ++m) {
        const int k = term(n, m);
        sources_[imag_index(n, m)] = {(2 * k + 1) * lanes, -constants_[k]};  // Replaced if m is 0.
        sources_[real_index(n, m)] = {2 * k * lanes, constants_[k]};
      }
    }
  }

  [[nodiscard]] Scratch make_scratch() const {
    return Scratch((8 * constants_.size() + sources_.size()) * lanes);
  }

  /// Overwrites the multipoles of up to `lanes` leaves.
  void p2m(std::span<const Leaf> leaves, const Particles<Real>& particles,
           simd::MatrixView<Real> multipoles, Scratch& scratch) const {
    Real* sums = scratch.data();
    std::fill_n(sums, 2 * constants_.size() * lanes, Real{0});
    const B shrink = inverse_scales(leaves, particles.grid.scale());
    Tile tile;
    for (int first = 0, most = Tile::most_in(leaves); first < most; first += Tile::capacity) {
      const int count = tile.read(leaves, particles, first, together);
      for (int k = 0; k < count; k += together) {
        accumulate(tile, k, shrink, sums);
      }
    }
    std::array<Real*, lanes> rows;
    for (int lane = 0; lane < lanes; ++lane) {
      rows[lane] = lane < std::ssize(leaves) ? multipoles.row(leaves[lane].row) : spare(scratch);
    }
    for (int k = 0; k < std::ssize(sources_); k += piece) {
      simd::Columns<Real> columns;
      CELLFMM_UNROLL
      for (int i = 0; i < piece; ++i) {
        columns[i] = simd::load(sums + sources_[k + i].at) * sources_[k + i].factor;
      }
      simd::store_columns(rows.data(), k, columns);
    }
  }

  /// Adds to `out` what the locals of up to `lanes` leaves, cut to `order`, and `extra` give their
  /// particles. Adds the sum of lever (x) force to `virial`, unless that is null: the lever is from
  /// the leaf's centre for the locals, and from the top cell's for `extra`.
  void l2p(std::span<const Leaf> leaves, const Particles<Real>& particles, int order,
           simd::MatrixView<const Real> locals, const QuadraticPotential& extra,
           const ForceColumns<Real>& out, Mat3* virial, Scratch& scratch) const {
    std::array<const Real*, lanes> rows;
    for (int lane = 0; lane < lanes; ++lane) {
      rows[lane] = locals.row(leaves[lane < std::ssize(leaves) ? lane : 0].row);
    }
    Real* transposed = spare(scratch);
    for (int k = 0; k < coefficient_count(order); k += piece) {
      const simd::Columns<Real> columns = simd::load_columns(rows.data(), k);
      CELLFMM_UNROLL
      for (int i = 0; i < piece; ++i) {
        simd::store(transposed + (k + i) * lanes, columns[i]);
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
  using Tile = detail::LeafTile<Real>;
  static constexpr int piece = simd::piece_size<Real>;

  /// Particles that P2M takes at once, to hide the latency of the recurrence.
  static constexpr int together = 3;
  static_assert(Tile::capacity % together == 0);

  /// Which of P2M's sums gives a coefficient.
  struct Source {
    int at = 0;
    Real factor = 0;
  };

  /// Room for a batch of expansions, after the sums or weights.
  Real* spare(Scratch& scratch) const { return scratch.data() + 8 * constants_.size() * lanes; }

  template <class Value>
  static B across(std::span<const Leaf> leaves, const Value& value) {
    std::array<Real, lanes> values{};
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
          tile.set(k, c, c == 3 || particles.as_fields ? result[c] : result[c] * charge);
        }
      }
      if (virial != nullptr) {
        const auto total = [&](int c) { return vec_cast<double>(simd::sum(moments[c])); };
        *virial += transpose({{total(0), total(1), total(2)}});
      }
      tile.template add_to<Components>(out, leaves, first);
    }
  }

  [[nodiscard]] int term(int n, int m) const { return m * (2 * order_ + 1 - m) / 2 + n; }

  int order_;
  std::vector<Real> constants_;
  std::vector<Real> recurrence_;
  std::vector<Source> sources_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
