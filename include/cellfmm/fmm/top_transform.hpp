#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numbers>
#include <vector>

#include "cellfmm/expansion/lattice_split.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// A range of degrees of the transformed lattice sum, in double.
class LatticeTransform {
 public:
  explicit LatticeTransform(const LatticeSplit& split)
      : split_(split),
        lengths_(padded_lengths(split.shape(), split.periodic())),
        cells_{lengths_.x, lengths_.y, std::min(lengths_.z, split.cell_reach().z + 1)},
        classes_(CellBox::around_origin(split.wave_reach()).shape()),
        dft_({{{cells_.x, lengths_.x, 0}, {cells_.y, lengths_.y, 0}, {cells_.z, lengths_.z, 0}}}) {
    for (int axis = 0; axis < 3; ++axis) {
      if (split.periodic()[axis]) {
        classes_[axis] = std::min(classes_[axis], lengths_[axis]);
      }
    }
  }

  /// About how many rows `compute` holds.
  [[nodiscard]] std::int64_t rows() const { return std::max(product(lengths_), product(classes_)); }

  /// Calls `take(line, k_z, row)` once for each wave vector, from several threads, with T in a row
  /// of this layout. T_n is i^n times the transform.
  template <class Take>
  void compute(const LatticeRow& layout, const Take& take) {
    const Range degrees = layout.degrees();
    columns_ = round_up(layout.size(), simd::width<double>);
    dft_.prepare(columns_, columns_);

    // The cells below z = 0 would add the complex conjugate of what those above add.
    CellBox offsets = CellBox::around_origin(split_.cell_reach());
    offsets.lo.z = 0;
    sum_terms(layout, cells_, lengths_, offsets, [&](const Int3& d) {
      LatticeTerm term = split_.cell_term(d, degrees.end);
      term.factor.value *= d.z == 0 ? 1 : 2;
      return term;
    });
    const Range lines{0, dft_.waves().count()};
    parallel([&](Worker thread) { dft_.forward_planes(thread, rows_.data(), columns_, lines); });

    const CellBox smooth{{0, 0, 0}, sum_smooth_part(layout)};
    const std::size_t spectrum_size = std::size_t{2} * columns_ * lengths_.z;
    AlignedVector<double> spectra(thread_count() * spectrum_size);
    parallel([&](Worker thread) {
      double* spectrum = &spectra[thread.index * spectrum_size];
      const Range share = thread.share(lines.size());
      for (int line = share.begin; line < share.end; ++line) {
        dft_.forward_line(thread, line, spectrum);
        for (Int3 k = dft_.waves().start(line); k.z < lengths_.z; ++k.z) {
          double* row = spectrum + 2 * k.z * columns_;
          remove_phases(layout, row);
          if (const Int3 place = smooth_place(k); smooth.contains(place)) {
            std::transform(row, row + columns_, &rows_[smooth.index(place) * columns_], row,
                           std::plus{});
          }
          take(line, k.z, row);
        }
      }
    });
  }

 private:
  /// Overwrites the real parts of a complex row with those of i^n times it.
  void remove_phases(const LatticeRow& layout, double* row) const {
    for (int n = layout.degrees().begin; n < layout.degrees().end; ++n) {
      const double* part = row + n % 2 * columns_;
      const double sign = parity((n + 1) / 2);
      for (int component = 0; component < layout.components(); ++component) {
        const int first = layout.column(component, n * n);
        for (int c = first; c <= first + 2 * n; ++c) {
          row[c] = sign * part[c];
        }
      }
    }
  }

  /// Overwrites `rows_`, a grid of this shape, with the sums of the terms in `range` whose indices
  /// are the same modulo `modulus`.
  template <class Term>
  void sum_terms(const LatticeRow& layout, const Int3& shape, const Int3& modulus,
                 const CellBox& range, const Term& term_at) {
    const CellBox grid{{0, 0, 0}, shape};
    rows_.resize(grid.size() * columns_);
    std::vector<LatticeRow> adders(thread_count(), layout);
    parallel([&](Worker thread) {
      // In turns, as the terms gather in the corners.
      for (int i = thread.index; i < grid.size(); i += thread.count) {
        double* row = &rows_[i * columns_];
        std::fill_n(row, columns_, 0.0);
        Int3 first = grid.cell(i);
        for (int axis = 0; axis < 3; ++axis) {
          first[axis] = range.lo[axis] + floor_mod(first[axis] - range.lo[axis], modulus[axis]);
        }
        for (int z = first.z; z < range.hi.z; z += modulus.z) {
          for (int y = first.y; y < range.hi.y; y += modulus.y) {
            for (int x = first.x; x < range.hi.x; x += modulus.x) {
              adders[thread.index].add(term_at(Int3{x, y, z}), row);
            }
          }
        }
      }
    });
  }

  /// Overwrites `rows_` with the smooth part, and returns the shape of that grid. Along a periodic
  /// axis it leaves out the short waves, which have no term.
  Int3 sum_smooth_part(const LatticeRow& layout) {
    if (split_.open_axes() == 3) {
      return {0, 0, 0};
    }
    Int3 shape = classes_;
    shape.x = split_.periodic()[0] ? shape.x / 2 + 1 : shape.x;
    sum_terms(layout, shape, classes_, CellBox::around_origin(split_.wave_reach()),
              [&](const Int3& h) { return split_.wave_term(h, layout.degrees().end); });
    for (int axis = 0; axis < 3; ++axis) {
      if (!split_.periodic()[axis]) {
        const int count = axis == 0 ? dft_.waves().planes() : lengths_[axis];
        resample(shape, axis, count);
        shape[axis] = count;
      }
    }
    return shape;
  }

  /// Where a wave vector is in that grid; outside it if it was left out.
  [[nodiscard]] Int3 smooth_place(Int3 k) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (const int half = classes_[axis] / 2; split_.periodic()[axis] && k[axis] > half) {
        const int negative = k[axis] - lengths_[axis];
        k[axis] = negative < -half ? -1 : negative + classes_[axis];
      }
    }
    return k;
  }

  /// Takes an open axis of `rows_` from the split's wave numbers to the first `count` of the DFT's.
  /// Summing the one at the offsets between cells, and transforming, gives Dirichlet's kernel.
  void resample(const Int3& shape, int axis, int count) {
    const int inner = shape[axis];
    const int reach = split_.wave_reach()[axis];
    const int length = lengths_[axis];
    const double period = split_.periods()[axis];
    std::vector<double> kernel(static_cast<std::size_t>(count) * inner);
    for (int k = 0; k < count; ++k) {
      for (int h = -reach; h <= reach; ++h) {
        const double angle = std::numbers::pi * std::remainder(h / period - 1.0 * k / length, 1.0);
        kernel[k * inner + floor_mod(h, inner)] =
            (angle == 0 ? length : std::sin(length * angle) / std::sin(angle)) / period;
      }
    }
    const int faster = axis == 0 ? 1 : axis == 1 ? shape.x : shape.x * shape.y;
    const int lines = static_cast<int>(product(shape) / inner);
    const std::ptrdiff_t stride = faster * columns_;
    resampled_.resize(lines * columns_ * count);
    parallel([&](Worker thread) {
      const Range share = thread.share(lines);
      for (int i = share.begin; i < share.end; ++i) {
        const std::ptrdiff_t within = i % faster * columns_;
        simd::multiply<double>({count, static_cast<int>(columns_), inner}, {kernel.data(), inner},
                               {&rows_[i / faster * stride * inner + within], stride},
                               {&resampled_[i / faster * stride * count + within], stride},
                               simd::Write::overwrite);
      }
    });
    rows_.swap(resampled_);
  }

  const LatticeSplit& split_;
  Int3 lengths_;
  Int3 cells_;
  Int3 classes_;  ///< The split's wave numbers are summed modulo these.
  GridDft<double> dft_;
  std::ptrdiff_t columns_ = 0;
  AlignedVector<double> rows_;
  AlignedVector<double> resampled_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
