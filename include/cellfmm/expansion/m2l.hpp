#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "cellfmm/expansion/m2l_orbits.hpp"
#include "cellfmm/expansion/shift_operators.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// M2L below the top grid, for all eight children of many parents at once.
///
/// A reflection s only flips the signs S of an expansion, and the operator for a source at d obeys
/// T(s d) = S T(d) S. So M2L between two orbits is a convolution over the symmetry group, and a
/// Walsh-Hadamard transform turns its 64 matrix products into 8. The outer loop is over the orbits
/// and the inner over the parents, so that each matrix is read once for a batch.
template <class Real>
class M2l {
 public:
  /// The most parents in one call.
  static constexpr int batch = 48;

  struct Sources {
    /// For each parent and each of its near cells, the row of that cell's first child, or -1.
    std::span<const int> rows;
    std::span<const Real> weights;  ///< A factor for each of `rows`; all 1 if empty.
    ChildRows child_rows;
    std::span<const ChildRows> own_child_rows{};  ///< For each parent, if they differ.
  };

  /// One for each thread.
  using Scratch = AlignedVector<Real>;

  /// `cell` has the edges of a cell in units of its scale.
  M2l(const Mat3& cell, const NearList& near, int order)
      : geometry_(cell, near),
        neighbours_(near.size()),
        order_(order),
        stride_(expansion_stride<Real>(order)),
        signs_(8 * stride_),
        zeros_(stride_),
        matrices_(geometry_.orbits().size()) {
    for (int e = 0; e < geometry_.elements(); ++e) {
      const Int3 s = geometry_.signs(e);
      for (int n = 0; n <= order; ++n) {
        for (int i = 0; i <= 2 * n; ++i) {
          signs_[e * stride_ + n * n + i] = static_cast<Real>(reflection_sign(s, n, i));
        }
      }
    }
    for (std::size_t o = 0; o < matrices_.size(); ++o) {
      for (const M2lOrbits::Coupling& coupling : geometry_.orbits()[o].couplings) {
        const int size = coefficient_count(geometry_.order_of(coupling, order));
        matrices_[o].emplace_back(geometry_.elements() *
                                  round_up(size * std::max(size, columns_of(size)), lanes));
      }
    }
    parallel([&](Worker worker) {
      for (int o = worker.index; o < std::ssize(matrices_); o += worker.count) {
        for (int c = 0; c < std::ssize(matrices_[o]); ++c) {
          tabulate(geometry_.orbits()[o], c, cell, near, matrices_[o][c]);
        }
      }
    });
  }

  [[nodiscard]] Scratch make_scratch() const { return Scratch(16 * plane()); }

  /// Calls `deliver(parent, octant, local)` with what each child receives, up to `order`.
  template <class Deliver>
  void apply(const Sources& sources, int order, simd::MatrixView<const Real> multipoles,
             Scratch& scratch, const Deliver& deliver) const {
    const int parents = static_cast<int>(sources.rows.size()) / neighbours_;
    if (geometry_.elements() == 8) {
      convolve<8>(sources, parents, order, multipoles, scratch.data());
    } else {
      convolve<2>(sources, parents, order, multipoles, scratch.data());
    }
    for (int k = 0; k < 8; ++k) {
      const int octant = M2lOrbits::octant_at(
          geometry_.image(k % geometry_.elements(), geometry_.targets()[k / geometry_.elements()]));
      for (int p = 0; p < parents; ++p) {
        deliver(p, octant, scratch.data() + k * plane() + p * stride_);
      }
    }
  }

 private:
  using B = simd::Batch<Real>;
  static constexpr int lanes = simd::width<Real>;

  /// Matrices are stored in panels of this many columns, the widest that the product takes at once.
  /// A small batch is bound by reading them, and so reads them as one stream.
  static constexpr int panel = (simd::registers == 32 ? 3 : 2) * lanes;

  /// The columns of a matrix that are in panels. At an even order one would be left over, and fill
  /// a batch alone. It follows the panels, and is taken as a dot product.
  static int columns_of(int size) { return size % lanes == 1 ? size - 1 : round_up(size, lanes); }

  /// One row for each parent of a batch. The odd line spreads the planes over the cache.
  [[nodiscard]] int plane() const { return batch * stride_ + line_size<Real>; }

  template <class T, std::size_t Elements>
  CELLFMM_INLINE static void hadamard(std::array<T, Elements>& v) {
    CELLFMM_UNROLL
    for (std::size_t half = 1; half < Elements; half *= 2) {
      CELLFMM_UNROLL
      for (std::size_t e = 0; e < Elements; ++e) {
        if ((e & half) == 0) {
          const T other = v[e | half];
          v[e | half] = v[e] - other;
          v[e] = v[e] + other;
        }
      }
    }
  }

  /// For each character X, the sum over reflections s of X(s) T(s o - c) S, over their number.
  void tabulate(const M2lOrbits::Orbit& orbit, int c, const Mat3& cell, const NearList& near,
                AlignedVector<Real>& out) const {
    const int elements = geometry_.elements();
    const int order = geometry_.order_of(orbit.couplings[c], order_);
    const int rows = coefficient_count(order);
    const int columns = columns_of(rows);
    const std::size_t size = out.size() / elements;
    std::vector<std::array<double, 8>> terms(size);
    std::vector<double> irregular(coefficient_count(2 * order));
    for (int e = 0; e < elements; ++e) {
      const Int3 source = geometry_.image(e, orbit.position);
      const Int3 target = geometry_.targets()[orbit.couplings[c].target];
      if (const Int3 d = (source - target) / 2; !near.contains(d)) {
        irregular_harmonics(-vec_cast<double>(d) * cell, 2 * order, irregular);
        real_form(
            geometry_.order_between(source, target, order_),
            [&](int j, int l, int n, int m) {
              return coefficient(irregular, n + j, m + l) * static_cast<double>(parity(j));
            },
            [&](int from, int to, double value) {
              const int first = to - to % panel;
              const int at =
                  to == columns
                      ? columns * rows + from
                      : first * rows + from * std::min(panel, columns - first) + to % panel;
              terms[at][e] = value * signs_[e * stride_ + from] / elements;
            });
      }
    }
    for (std::size_t k = 0; k < size; ++k) {
      hadamard(terms[k]);
      for (int x = 0; x < elements; ++x) {
        out[x * size + k] = static_cast<Real>(terms[k][x]);
      }
    }
  }

  /// A call below the full order drops at least one degree everywhere, so that the difference
  /// between the two shows every coupling's error.
  [[nodiscard]] int order_of(const M2lOrbits::Coupling& coupling, int order) const {
    const int most = geometry_.order_of(coupling, order_) - (order < order_ ? 1 : 0);
    return std::min(geometry_.order_of(coupling, order), most);
  }

  /// Transforms one orbit's multipoles into planes of `out`. Returns false if none is there.
  template <int Elements>
  bool transform(const M2lOrbits::Orbit& orbit, const Sources& sources, int parents, int size,
                 simd::MatrixView<const Real> multipoles, Real* out) const {
    bool any = false;
    for (int p = 0; p < parents; ++p) {
      std::array<const Real*, Elements> rows;
      std::array<Real, Elements> weights;
      const ChildRows& child_rows =
          sources.own_child_rows.empty() ? sources.child_rows : sources.own_child_rows[p];
      for (int e = 0; e < Elements; ++e) {
        const int at = p * neighbours_ + orbit.images[e].neighbour;
        weights[e] = sources.weights.empty() ? 1 : sources.weights[at];
        const bool present = sources.rows[at] >= 0 && weights[e] != 0;
        rows[e] = present ? multipoles.row(sources.rows[at] + child_rows[orbit.images[e].octant])
                          : zeros_.data();
        any = any || present;
      }
      for (int k = 0; k < size; k += lanes) {
        std::array<B, Elements> v;
        CELLFMM_UNROLL
        for (int e = 0; e < Elements; ++e) {
          v[e] = simd::load(rows[e] + k) * simd::load(&signs_[e * stride_ + k]);
          if (!sources.weights.empty()) [[unlikely]] {
            v[e] *= B(weights[e]);
          }
        }
        hadamard(v);
        CELLFMM_UNROLL
        for (int x = 0; x < Elements; ++x) {
          simd::store(out + x * plane() + p * stride_ + k, v[x]);
        }
      }
    }
    return any;
  }

  /// Adds the product with the first `size` rows and columns of a matrix that has `rows`.
  void multiply(const Real* matrix, int rows, int size, int parents, const Real* in,
                Real* out) const {
    const int stored = columns_of(rows);
    const int columns = std::min(stored, round_up(size, lanes));
    for (int first = 0; first < columns; first += panel) {
      simd::multiply<Real>({parents, std::min(panel, columns - first), size}, {in, stride_},
                           {matrix + first * rows, std::min(panel, stored - first)},
                           {out + first, stride_}, simd::Write::add);
    }
    const Real* last = matrix + stored * rows;
    for (int p = 0; size > columns && p < parents; ++p, in += stride_, out += stride_) {
      B sum(0);
      for (int k = 0; k < columns; k += lanes) {
        sum = simd::fma(simd::load(in + k), simd::load(last + k), sum);
      }
      out[columns] += simd::sum(sum) + in[columns] * last[columns];
    }
  }

  /// Leaves the locals in the first eight planes of `scratch`, by target and group element.
  template <int Elements>
  void convolve(const Sources& sources, int parents, int order,
                simd::MatrixView<const Real> multipoles, Real* scratch) const {
    Real* locals = scratch;
    Real* transformed = scratch + 8 * plane();
    for (int k = 0; k < 8; ++k) {
      std::fill_n(locals + k * plane(), parents * stride_, Real{0});
    }
    for (std::size_t o = 0; o < matrices_.size(); ++o) {
      const M2lOrbits::Orbit& orbit = geometry_.orbits()[o];
      int highest = -1;
      for (const M2lOrbits::Coupling& coupling : orbit.couplings) {
        highest = std::max(highest, order_of(coupling, order));
      }
      if (!transform<Elements>(orbit, sources, parents, coefficient_count(highest), multipoles,
                               transformed)) {
        continue;
      }
      for (std::size_t c = 0; c < orbit.couplings.size(); ++c) {
        const M2lOrbits::Coupling& coupling = orbit.couplings[c];
        const int size = coefficient_count(order_of(coupling, order));
        const int rows = coefficient_count(geometry_.order_of(coupling, order_));
        const AlignedVector<Real>& matrix = matrices_[o][c];
        for (int x = 0; x < Elements; ++x) {
          multiply(matrix.data() + x * (matrix.size() / Elements), rows, size, parents,
                   transformed + x * plane(), locals + (coupling.target * Elements + x) * plane());
        }
      }
    }
    for (Real* target = locals; target < transformed; target += Elements * plane()) {
      for (int p = 0; p < parents; ++p) {
        for (int k = 0; k < coefficient_count(order); k += lanes) {
          Real* first = target + p * stride_ + k;
          std::array<B, Elements> v;
          CELLFMM_UNROLL
          for (int x = 0; x < Elements; ++x) {
            v[x] = simd::load(first + x * plane());
          }
          hadamard(v);
          CELLFMM_UNROLL
          for (int e = 0; e < Elements; ++e) {
            simd::store(first + e * plane(), v[e] * simd::load(&signs_[e * stride_ + k]));
          }
        }
      }
    }
  }

  M2lOrbits geometry_;
  int neighbours_;
  int order_;
  int stride_;
  AlignedVector<Real> signs_;  ///< By group element.
  AlignedVector<Real> zeros_;
  std::vector<std::vector<AlignedVector<Real>>> matrices_;  ///< By orbit and coupling.
};

}  // namespace cellfmm::inline CELLFMM_ISA
