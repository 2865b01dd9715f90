#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <numbers>
#include <span>
#include <vector>

#include "cellfmm/core/threads.hpp"
#include "cellfmm/reference/direct.hpp"
#include "cellfmm/reference/green.hpp"
#include "cellfmm/reference/splitting.hpp"

namespace cellfmm::reference::detail {

/// exp(i k.r) for a block of positions, as the product of one tabulated factor for each axis.
class PhaseTable {
 public:
  static constexpr std::size_t block = 64;

  struct Phases {
    std::array<double, block> re{}, im{};
  };

  PhaseTable(const Region& region, const Splitting& splitting)
      : region_(region), inverted_(inverse(splitting.period)) {
    for (int axis = 0; axis < 3; ++axis) {
      highest_[axis] = static_cast<int>(splitting.highest_wave(axis));
      factors_[axis].resize(2 * highest_[axis] + 1);
    }
  }

  /// Takes the block that starts at `first`, and returns its size.
  std::size_t load(std::span<const Vec3d> positions, std::size_t first) {
    size_ = std::min(block, positions.size() - first);
    has_row_ = false;
    for (std::size_t i = 0; i < size_; ++i) {
      const Vec3d turns = region_.wrapped(positions[first + i]) * inverted_;
      for (int axis = 0; axis < 3; ++axis) {
        const std::complex step = std::polar(1.0, 2 * std::numbers::pi * turns[axis]);
        std::complex<double> phase = 1;
        Phases* const middle = &factors_[axis][highest_[axis]];
        for (int n = 0; n <= highest_[axis]; ++n, phase *= step) {
          middle[n].re[i] = middle[-n].re[i] = phase.real();
          middle[n].im[i] = phase.imag();
          middle[-n].im[i] = -phase.imag();
        }
      }
    }
    return size_;
  }

  /// The product of the first two axes' factors, times `weights` if there are any. It is kept
  /// until those indices or the block change.
  const Phases& row(const Int3& index, std::span<const double> weights = {}) {
    if (!has_row_ || index.x != row_index_.x || index.y != row_index_.y) {
      const Phases& a = factor(0, index);
      const Phases& b = factor(1, index);
      for (std::size_t i = 0; i < size_; ++i) {
        const double weight = weights.empty() ? 1 : weights[i];
        row_.re[i] = weight * (a.re[i] * b.re[i] - a.im[i] * b.im[i]);
        row_.im[i] = weight * (a.re[i] * b.im[i] + a.im[i] * b.re[i]);
      }
      row_index_ = index;
      has_row_ = true;
    }
    return row_;
  }

  [[nodiscard]] const Phases& factor(int axis, const Int3& index) const {
    return factors_[axis][highest_[axis] + index[axis]];
  }

 private:
  Region region_;
  Mat3 inverted_;
  Int3 highest_{};
  std::array<std::vector<Phases>, 3> factors_;
  std::size_t size_ = 0;
  Phases row_;
  Int3 row_index_{};
  bool has_row_ = false;
};

/// The smooth part of Ewald's sum: the structure factors of a set of charges, and what they give.
class WaveSpace {
 public:
  WaveSpace(const Region& region, const Splitting& splitting, const Charges& charges)
      : region_(region), splitting_(splitting) {
    list_waves();
    parallel([&](Worker worker) {
      const Range share = worker.share(std::ssize(waves_));
      add_structure_factors(charges, std::span(waves_).subspan(share.begin, share.size()));
    });
  }

  /// The potential and field at each point.
  [[nodiscard]] std::vector<PointSum> sums(std::span<const Vec3d> points) const {
    std::vector<PointSum> result(points.size());
#pragma omp parallel
    {
      PhaseTable table(region_, splitting_);
#pragma omp for
      for (std::size_t first = 0; first < points.size(); first += PhaseTable::block) {
        sum_block(table, std::span(result).subspan(first, table.load(points, first)));
      }
    }
    return result;
  }

  /// The virial of the charges, given the `sums` at their own positions.
  [[nodiscard]] Mat3 virial(const Charges& charges, std::span<const PointSum> own) const {
    const Mat3 periodic = region_.periodic_projector();
    Mat3 lattice{};
    for (const Wave& wave : waves_) {
      const Vec3d along = wave.k * periodic;
      lattice += (periodic * wave.weight + outer(along, along) * wave.slope) *
                 (std::norm(wave.structure) / 2);
    }
    // A strain that leaves the lattice alone only moves the charges.
    const Mat3 open = Mat3::identity() - periodic;
    Mat3 moment{};
    for (std::size_t i = 0; i < charges.size(); ++i) {
      moment += outer((charges.positions[i] - charges.positions[0]) * open,
                      charges.values[i] * own[i].field);
    }
    return lattice + symmetrised(moment * 2 - moment * open);
  }

 private:
  struct Wave {
    Int3 index;
    Vec3d k;
    double weight;                   ///< stands for -k too
    double slope;                    ///< of the weight, as in `Truncation`
    std::complex<double> structure;  ///< the sum of q exp(i k.r)
  };

  void list_waves() {
    using std::numbers::pi;
    const int axes = region_.box.periodic_axes();
    const double volume = std::abs(determinant(splitting_.period));
    const double smear = 1 / (4 * splitting_.alpha * splitting_.alpha);
    const Mat3 reciprocal = transpose(inverse(splitting_.period)) * (2 * pi);
    const auto highest = [&](int axis) { return static_cast<int>(splitting_.highest_wave(axis)); };
    const auto add = [&](const Int3& index) {
      std::array<Vec3d, 2> parts{};  // kept apart, so that one that should be zero is exactly so
      for (int axis = 0; axis < 3; ++axis) {
        parts[region_.box.is_periodic[axis] ? 0 : 1] += reciprocal[axis] * index[axis];
      }
      const Vec3d k = parts[0] + parts[1];
      if (const double k2 = norm2(k); k2 <= splitting_.wave_cutoff * splitting_.wave_cutoff) {
        const auto cut = truncation(axes, norm(parts[0]), norm(parts[1]), splitting_.reach);
        const double plain = 8 * pi * std::exp(-k2 * smear) / (k2 * volume);
        const double slope = cut.slope - 2 * cut.factor * (1 / k2 + smear);
        waves_.push_back({index, k, plain * cut.factor, plain * slope, 0});
      }
    };
    waves_.push_back({{}, {}, zero_wave(axes, splitting_.alpha, splitting_.reach) / volume, 0, 0});
    const Int3 top{highest(0), highest(1), highest(2)};
    for (int x = 0; x <= top.x; ++x) {
      for (int y = x == 0 ? 0 : -top.y; y <= top.y; ++y) {
        for (int z = x == 0 && y == 0 ? 1 : -top.z; z <= top.z; ++z) {
          add({x, y, z});
        }
      }
    }
  }

  void add_structure_factors(const Charges& charges, std::span<Wave> waves) const {
    PhaseTable table(region_, splitting_);
    for (std::size_t first = 0; first < charges.size(); first += PhaseTable::block) {
      const std::size_t size = table.load(charges.positions, first);
      for (Wave& wave : waves) {
        const auto& a = table.row(wave.index, charges.values.subspan(first, size));
        const auto& b = table.factor(2, wave.index);
        double re = 0;
        double im = 0;
#pragma omp simd reduction(+ : re, im)
        for (std::size_t i = 0; i < size; ++i) {
          re += a.re[i] * b.re[i] - a.im[i] * b.im[i];
          im += a.re[i] * b.im[i] + a.im[i] * b.re[i];
        }
        wave.structure += std::complex(re, im);
      }
    }
  }

  void sum_block(PhaseTable& table, std::span<PointSum> result) const {
    std::array<double, PhaseTable::block> potential{}, x{}, y{}, z{};
    const std::size_t size = result.size();
    for (const Wave& wave : waves_) {
      const auto& a = table.row(wave.index);
      const auto& b = table.factor(2, wave.index);
      const double even = wave.weight * wave.structure.real();
      const double odd = wave.weight * wave.structure.imag();
#pragma omp simd
      for (std::size_t i = 0; i < size; ++i) {
        const double cosine = a.re[i] * b.re[i] - a.im[i] * b.im[i];
        const double sine = a.re[i] * b.im[i] + a.im[i] * b.re[i];
        const double push = even * sine - odd * cosine;
        potential[i] += even * cosine + odd * sine;
        x[i] += push * wave.k.x;
        y[i] += push * wave.k.y;
        z[i] += push * wave.k.z;
      }
    }
    for (std::size_t i = 0; i < size; ++i) {
      result[i] = {.potential = potential[i], .field = {x[i], y[i], z[i]}};
    }
  }

  Region region_;
  Splitting splitting_;
  std::vector<Wave> waves_;
};

}  // namespace cellfmm::reference::detail
