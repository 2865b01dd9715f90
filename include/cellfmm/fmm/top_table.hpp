#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "cellfmm/fmm/top_product.hpp"
#include "cellfmm/fmm/top_transform.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The tables of `WaveProduct`, for each block of wave vectors and each component. Wave vectors are
/// numbered by line, from the first that is held, and k_z. The weights of the inverse transform are
/// included.
template <class Real>
class TopTable {
 public:
  TopTable() = default;

  TopTable(const LatticeSplit& split, Summand summand, int order, Range held)
      : order_(order), components_(component_count(summand)) {
    const WaveLines waves = WaveLines::of(split.shape(), split.periodic());
    const std::size_t count = static_cast<std::size_t>(held.size()) * waves.lengths().z;
    values_.resize((count + width - 1) / width * components_ * table_size());
    for (Range piece{held.begin, held.begin}; piece.end < held.end;) {
      piece = waves.first_piece({piece.end, held.end});
      tabulate(split, summand, waves, piece, held.begin);
    }
  }

  /// Becomes `base` plus each component of `slopes` times its weight. All three have one order.
  void extrapolate(const TopTable& base, const TopTable& slopes, std::span<const Real> weights) {
    const std::size_t size = table_size();
    parallel([&](Worker worker) {
      const Range blocks = worker.share(values_.size() / size);
      for (int block = blocks.begin; block < blocks.end; ++block) {
        Real* out = &values_[offset(block, 0)];
        std::copy_n(base.at(block, 0), size, out);
        for (int c = 0; c < slopes.components_; ++c) {
          const Real* slope = slopes.at(block, c);
          for (std::size_t k = 0; weights[c] != 0 && k < size; k += width) {
            simd::add_to(out + k, simd::load(slope + k) * weights[c]);
          }
        }
      }
    });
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

  /// A few degrees at a time, so that the set-up needs little memory beside the result.
  void tabulate(const LatticeSplit& split, Summand summand, const WaveLines& waves, Range lines,
                int first_line) {
    LatticeTransform transform(split, lines);
    const auto most_columns =
        std::max<std::int64_t>(coefficient_count(order_) / 2, (1 << 19) / transform.rows());
    for (Range degrees; degrees.end <= 2 * order_;) {
      degrees = {degrees.end, degrees.end + 1};
      while (degrees.end <= 2 * order_ &&
             components_ * (coefficient_count(degrees.end) - degrees.begin * degrees.begin) <=
                 most_columns) {
        ++degrees.end;
      }
      const LatticeRow layout(summand, degrees);
      const double first_power = std::pow(scale(split), degrees.begin);
      transform.compute(layout, [&](int line, int kz, const double* row) {
        const std::size_t wave =
            static_cast<std::size_t>(line - first_line) * waves.lengths().z + kz;
        for (int component = 0; component < components_; ++component) {
          round_into(&values_[offset(wave / width, component) + wave % width], layout, component,
                     row, first_power * waves.weight(line), scale(split));
        }
      });
    }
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
