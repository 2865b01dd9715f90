#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <vector>

#include "cellfmm/expansion/lattice_split.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/fmm/top_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The lengths of the DFT. An open axis is padded, so that no two offsets fall together.
inline Int3 padded_lengths(Int3 shape, const Periodicity& periodic) {
  for (int axis = 0; axis < 3; ++axis) {
    shape[axis] = periodic[axis] ? shape[axis] : 2 * shape[axis] - 1;
  }
  return shape;
}

/// A range of degrees of the transformed lattice sum, in double.
class LatticeTransform {
 public:
  explicit LatticeTransform(const LatticeSplit& split)
      : split_(split),
        lengths_(padded_lengths(split.shape(), split.periodic())),
        cells_{lengths_.x, lengths_.y, std::min(lengths_.z, split.cell_reach().z + 1)},
        dft_({{{cells_.x, lengths_.x, 0}, {cells_.y, lengths_.y, 0}, {cells_.z, lengths_.z, 0}}}) {}

  /// Calls `take(line, k_z, row)` once for each wave vector, from several threads, with T in a row
  /// of this layout. T_n is i^n times the transform.
  template <class Take>
  void compute(const LatticeRow& layout, int components, const Take& take) {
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

    const CellBox waves{{0, 0, 0}, {dft_.waves().planes(), lengths_.y, lengths_.z}};
    sum_smooth_part(layout, waves.hi);

    const std::size_t line_size = std::size_t{2} * columns_ * lengths_.z;
    AlignedVector<double> spectra(thread_count() * line_size);
    parallel([&](Worker thread) {
      double* spectrum = &spectra[thread.index * line_size];
      const Range share = thread.share(lines.size());
      for (int line = share.begin; line < share.end; ++line) {
        dft_.forward_line(thread, line, spectrum);
        for (Int3 k = dft_.waves().start(line); k.z < lengths_.z; ++k.z) {
          double* row = &rows_[waves.index(k) * columns_];
          for (int n = degrees.begin; n < degrees.end; ++n) {
            const double* part = spectrum + (2 * k.z + n % 2) * columns_;
            const double sign = parity((n + 1) / 2);
            for (int component = 0; component < components; ++component) {
              const int first = layout.column(component, n * n);
              for (int c = first; c <= first + 2 * n; ++c) {
                row[c] += sign * part[c];
              }
            }
          }
          take(line, k.z, row);
        }
      }
    });
  }

 private:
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

  /// Overwrites `rows_` with the smooth part, for a grid of wave vectors.
  void sum_smooth_part(const LatticeRow& layout, const Int3& waves) {
    if (split_.open_axes() == 3) {
      rows_.assign(product(waves) * columns_, 0.0);
      return;
    }
    const CellBox range = CellBox::around_origin(split_.wave_reach());
    Int3 shape = waves;
    Int3 modulus = lengths_;
    for (int axis = 0; axis < 3; ++axis) {
      if (!split_.periodic()[axis]) {
        shape[axis] = modulus[axis] = range.shape()[axis];
      }
    }
    sum_terms(layout, shape, modulus, range,
              [&](const Int3& h) { return split_.wave_term(h, layout.degrees().end); });
    for (int axis = 0; axis < 3; ++axis) {
      if (!split_.periodic()[axis]) {
        resample(shape, axis, waves[axis]);
        shape[axis] = waves[axis];
      }
    }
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
  GridDft<double> dft_;
  std::ptrdiff_t columns_ = 0;
  AlignedVector<double> rows_;
  AlignedVector<double> resampled_;
};

/// The tables of `WaveProduct`, for each block of wave vectors and each component. Wave vectors are
/// numbered by line and k_z. The weights of the inverse transform are included.
template <class Real>
class TopTable {
 public:
  TopTable() = default;

  TopTable(const LatticeSplit& split, Summand summand, int order)
      : order_(order), components_(component_count(summand)) {
    const WaveLines waves(padded_lengths(split.shape(), split.periodic()));
    const int length = waves.lengths().z;
    const std::size_t blocks =
        (static_cast<std::size_t>(waves.count()) * length + width - 1) / width;
    values_.resize(blocks * components_ * table_size());

    // A few degrees at a time, so that the set-up needs little memory beside the result.
    const auto most_columns =
        std::max<std::int64_t>(coefficient_count(order) / 2, (1 << 19) / product(waves.lengths()));
    LatticeTransform transform(split);
    for (Range degrees; degrees.end <= 2 * order;) {
      degrees = {degrees.end, degrees.end + 1};
      while (degrees.end <= 2 * order &&
             components_ * (coefficient_count(degrees.end) - degrees.begin * degrees.begin) <=
                 most_columns) {
        ++degrees.end;
      }
      const LatticeRow layout(summand, degrees);
      const double first_power = std::pow(scale(split), degrees.begin);
      transform.compute(layout, components_, [&](int line, int kz, const double* row) {
        const std::size_t wave = static_cast<std::size_t>(line) * length + kz;
        for (int component = 0; component < components_; ++component) {
          round_into(&values_[offset(wave / width, component) + wave % width], layout, component,
                     row, first_power * waves.weight(line), scale(split));
        }
      });
    }
  }

  /// Degree n is stored times this to the power n, which keeps all within the range of float.
  static double scale(const LatticeSplit& split) { return split.nearest() / 8; }

  [[nodiscard]] int order() const { return order_; }

  [[nodiscard]] const Real* at(int block, int component) const {
    return &values_[offset(block, component)];
  }

  /// The table that follows, or the last one.
  [[nodiscard]] const Real* after(int block, int component) const {
    return &values_[std::min(offset(block, component + 1), values_.size() - table_size())];
  }

 private:
  static constexpr int width = simd::width<Real>;

  [[nodiscard]] std::size_t table_size() const { return WaveProduct<Real>::table_size(order_); }
  [[nodiscard]] std::size_t offset(std::size_t block, int component) const {
    return (block * components_ + component) * table_size();
  }

  void round_into(Real* lane, const LatticeRow& layout, int component, const double* row,
                  double factor, double ratio) const {
    // What symmetry makes zero comes out as rounding noise, whose products could be denormal.
    const double noise = factor * std::pow(std::numeric_limits<Real>::epsilon(), 2);
    const auto rounded = [&](int index) {
      const double value = factor * row[layout.column(component, index)];
      return static_cast<Real>(std::abs(value) < noise ? 0 : value);
    };
    for (int n = layout.degrees().begin; n < layout.degrees().end; ++n, factor *= ratio) {
      for (int m = 0; m <= n; ++m) {
        Real* entry = lane + 2 * width * pair_index(2 * order_, n, m);
        entry[0] = rounded(real_index(n, m));
        entry[width] = m == 0 ? 0 : rounded(imag_index(n, m));
      }
    }
  }

  int order_ = -1;
  int components_ = 0;
  AlignedVector<Real> values_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
