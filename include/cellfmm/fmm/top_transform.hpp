#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "cellfmm/expansion/lattice_row.hpp"
#include "cellfmm/expansion/lattice_split.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// A range of degrees of the transformed lattice sum, in double, on some of the `WaveLines`.
class LatticeTransform {
 public:
  /// The work follows the box around `lines`, which are not none.
  LatticeTransform(const LatticeSplit& split, Range lines)
      : split_(split),
        has_mirrors_(split.has_mirrors()),
        lengths_(padded_lengths(split.shape(), split.periodic())),
        waves_(lengths_),
        lines_(lines),
        axes_{short_range_axis(0), short_range_axis(1), short_range_axis(2)},
        classes_(CellBox::around_origin(split.wave_reach()).shape()),
        dft_(axes_, lines),
        along_z_(axes_[2], axes_[2].waves(), -1) {
    const CellBox wanted = waves_.around(lines);
    for (int axis = 0; axis < 3; ++axis) {
      cells_.set(axis, {-axes_[axis].origin, axes_[axis].cells - axes_[axis].origin});
      Range summed{0, classes_[axis]};
      if (split.periodic()[axis]) {
        classes_[axis] = std::min(classes_[axis], lengths_[axis]);
        summed = {};
        for (int k = wanted.lo[axis]; k < wanted.hi[axis]; ++k) {
          const int place = smooth_place(axis, k);
          summed = place < 0 ? summed : hull(summed, {place, place + 1});
        }
      }
      summed_.set(axis, summed);
    }
  }

  /// About how many rows `compute` holds.
  [[nodiscard]] std::int64_t rows() const {
    return std::max({product(cells_.shape()), product(summed_.shape()),
                     2 * product(waves_.around(lines_).shape())});
  }

  /// Calls `take(line, k_z, row)` once for each wave vector, from several threads, with T in a row
  /// of this layout. T_n is i^n times the transform.
  template <class Take>
  void compute(const LatticeRow& layout, const Take& take) {
    const Range degrees = layout.degrees();
    columns_ = layout.size();
    dft_.prepare(columns_, columns_);

    // The cells below z = 0 would add the complex conjugate of what those above add.
    CellBox offsets = CellBox::around_origin(split_.cell_reach());
    offsets.lo.z = 0;
    sum_terms(layout, cells_, lengths_, offsets, [&](const Int3& d) {
      LatticeTerm term = split_.cell_term(d, degrees.end);
      term.factor.value *= d.z == 0 ? 1 : 2;
      return term;
    });
    parallel([&](Worker thread) { dft_.forward_planes(thread, rows_.data(), columns_); });

    const CellBox smooth = sum_smooth_part(layout);
    const std::size_t spectrum_size = std::size_t{2} * columns_ * lengths_.z;
    const std::size_t scratch_size = spectrum_size + along_z_.scratch_size();
    AlignedVector<double> scratch(thread_count() * scratch_size);
    parallel([&](Worker thread) {
      double* spectrum = &scratch[thread.index * scratch_size];
      const Range share = thread.share(lines_.size());
      for (int item = share.begin; item < share.end; ++item) {
        along_z_(dft_.lines().at(item), complex_rows(spectrum, lengths_.z, columns_), columns_,
                 spectrum + spectrum_size);
        for (Int3 k = waves_.start(lines_.begin + item); k.z < lengths_.z; ++k.z) {
          double* row = spectrum + 2 * k.z * columns_;
          remove_phases(layout, row);
          const Int3 place{smooth_place(0, k.x), smooth_place(1, k.y), smooth_place(2, k.z)};
          if (smooth.contains(place)) {
            const double* terms = &rows_[smooth.index(place) * columns_];
            for (int c = 0; c < columns_; c += simd::width<double>) {
              simd::add_to(row + c, simd::load(terms + c));
            }
          }
          take(lines_.begin + item, k.z, row);
        }
      }
    });
  }

 private:
  /// The cells that have a short-range term, or all if those go round the axis.
  [[nodiscard]] DftAxis short_range_axis(int axis) const {
    const int below = axis < 2 ? split_.cell_reach()[axis] : 0;
    const int cells = below + split_.cell_reach()[axis] + 1;
    return cells < lengths_[axis] ? DftAxis{cells, lengths_[axis], below}
                                  : DftAxis{lengths_[axis], lengths_[axis], 0};
  }

  /// Overwrites the real parts of a complex row with those of i^n times it.
  void remove_phases(const LatticeRow& layout, double* row) const {
    for (int n = layout.degrees().begin; n < layout.degrees().end; ++n) {
      const double* part = row + n % 2 * columns_;
      const double sign = parity((n + 1) / 2);
      for (int component = 0; component < layout.components(); ++component) {
        const int first = layout.column(component, n * n);
#pragma omp simd
        for (int c = first; c <= first + 2 * n; ++c) {
          row[c] = sign * part[c];
        }
      }
    }
  }

  /// Overwrites `rows_`, which has the cells of `grid`, with the sums of the terms in `range` whose
  /// indices are the same modulo `modulus`.
  template <class Term>
  void sum_terms(const LatticeRow& layout, const CellBox& grid, const Int3& modulus,
                 const CellBox& range, const Term& term_at) {
    rows_.resize(std::max<std::size_t>(rows_.size(), grid.size() * columns_));
    std::vector<LatticeRow> adders(thread_count(), layout);
    std::array<std::vector<double>, 8> signs;
    for (int bits = 1; bits < 8 && has_mirrors_; ++bits) {
      signs[bits] = layout.mirror_signs({parity(bits), parity(bits / 2), parity(bits / 4)});
    }
    // A row whose mirror image comes earlier is copied from it. Gives that row, and the reflection.
    const auto original = [&](int i) {
      Int3 cell = grid.cell(i);
      int bits = 0;
      for (int axis = 0; axis < 3 && has_mirrors_; ++axis) {
        const int image = grid.lo[axis] + floor_mod(-cell[axis] - grid.lo[axis], modulus[axis]);
        if (image < cell[axis] && range.lo[axis] + range.hi[axis] == 1) {
          cell[axis] = image;
          bits += 1 << axis;
        }
      }
      return std::pair{grid.index(cell), bits};
    };
    parallel([&](Worker thread) {
      // In turns, as the terms gather in the corners.
      for (int i = 0, turn = 0; i < grid.size(); ++i) {
        if (original(i).first == i && turn++ % thread.count == thread.index) {
          sum_class(grid.cell(i), modulus, range, term_at, adders[thread.index],
                    &rows_[i * columns_]);
        }
      }
      barrier();
      const Range share = thread.share(grid.size());
      for (int i = share.begin; i < share.end; ++i) {
        if (const auto [from, bits] = original(i); from != i) {
          multiply_each(&rows_[from * columns_], signs[bits].data(), &rows_[i * columns_]);
        }
      }
    });
  }

  /// Overwrites `row` with the sum of the terms in `range` that are `first` modulo `modulus`.
  template <class Term>
  static void sum_class(Int3 first, const Int3& modulus, const CellBox& range, const Term& term_at,
                        LatticeRow& adder, double* row) {
    std::fill_n(row, adder.size(), 0.0);
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = range.lo[axis] + floor_mod(first[axis] - range.lo[axis], modulus[axis]);
    }
    for (int z = first.z; z < range.hi.z; z += modulus.z) {
      for (int y = first.y; y < range.hi.y; y += modulus.y) {
        for (int x = first.x; x < range.hi.x; x += modulus.x) {
          adder.add(term_at(Int3{x, y, z}), row);
        }
      }
    }
  }

  void multiply_each(const double* row, const double* factors, double* to) const {
    for (int c = 0; c < columns_; c += simd::width<double>) {
      simd::store(to + c, simd::load(row + c) * simd::load(factors + c));
    }
  }

  /// Overwrites `rows_` with the smooth part, and returns its box. Along a periodic axis it leaves
  /// out the short waves, which have no term.
  CellBox sum_smooth_part(const LatticeRow& layout) {
    if (split_.open_axes() == 3 || summed_.empty()) {
      return {};
    }
    CellBox box = summed_;
    sum_terms(layout, box, classes_, CellBox::around_origin(split_.wave_reach()),
              [&](const Int3& h) { return split_.wave_term(h, layout.degrees().end); });
    for (int axis = 0; axis < 3; ++axis) {
      if (!split_.periodic()[axis]) {
        const Range wanted = waves_.around(lines_).along(axis);
        resample(box.shape(), axis, wanted);
        box.set(axis, wanted);
      }
    }
    return box;
  }

  /// Where a wave number is in that box; -1 if it was left out.
  [[nodiscard]] int smooth_place(int axis, int k) const {
    const int half = classes_[axis] / 2;
    if (!split_.periodic()[axis] || k <= half) {
      return k;
    }
    const int negative = k - lengths_[axis];
    return negative < -half ? -1 : negative + classes_[axis];
  }

  /// Takes an open axis of `rows_` from the split's wave numbers to those `wanted` of the DFT's.
  /// Summing the one at the offsets between cells, and transforming, gives Dirichlet's kernel.
  void resample(const Int3& shape, int axis, Range wanted) {
    const int count = wanted.size();
    const int inner = shape[axis];
    const int reach = split_.wave_reach()[axis];
    const int length = lengths_[axis];
    const double period = split_.periods()[axis];
    std::vector<double> kernel(static_cast<std::size_t>(count) * inner);
    for (int k = 0; k < count; ++k) {
      for (int h = -reach; h <= reach; ++h) {
        const double angle =
            std::numbers::pi * std::remainder(h / period - 1.0 * (wanted.begin + k) / length, 1.0);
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
  bool has_mirrors_;
  Int3 lengths_;
  WaveLines waves_;
  Range lines_;
  std::array<DftAxis, 3> axes_;
  CellBox cells_;
  Int3 classes_;    ///< The split's wave numbers are summed modulo these.
  CellBox summed_;  ///< The classes that the lines need.
  GridDft<double> dft_;
  AxisDft<double, DftKind::complex_to_complex> along_z_;
  std::ptrdiff_t columns_ = 0;
  AlignedVector<double> rows_;
  AlignedVector<double> resampled_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
