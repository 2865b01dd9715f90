#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <type_traits>
#include <vector>

#include "cellfmm/fmm/top_table.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The middle of the top grid's convolution, for some of its `WaveLines`: the DFT along z, the
/// product with the lattice sum, and the way back. Lines are the items of a `LineView`, counted
/// from the first that is held, and their rows are the cells along z.
template <class Real>
class TopLines {
 public:
  /// As `TopGrid`'s. Only the tables of the lines `held` are made.
  TopLines(const Mat3& cell, Int3 shape, Periodicity periodic, const NearList& near, int order,
           Range held)
      : held_(held),
        split_(checked_split(cell, shape, periodic, near, order, held)),
        axis_(convolution_axes(shape, periodic)[2]),
        table_(split_, Summand::value, order, held),
        product_(order, Table::scale(split_)),
        forward_(axis_, axis_.waves(), -1),
        inverse_(axis_.waves(), axis_, 1) {}

  /// Of a row of this order, without its padding to a cache line.
  static int columns(int order) { return round_up(coefficient_count(order), width); }

  [[nodiscard]] int order() const { return table_.order(); }

  /// Call it before `convolve`, outside any parallel region. Only the first call allocates.
  void prepare(int order) {
    const int most = table_.order();
    require(0 <= order && order <= most, "order ", order, " is not between 0 and ", most);
    scratch_.resize(std::max<std::size_t>(scratch_.size(), thread_count()));
    for (Scratch& s : scratch_) {
      s.ring.resize(std::size_t{2} * columns(most) * ring_lines() * axis_.length);
      s.spare.assign(2 * columns(most), 0);
      s.in.resize(Product::block_size(most));
      s.out.resize(Product::block_size(most));
      s.axis.resize(inverse_.scratch_size());
    }
  }

  /// Overwrites this thread's share of `locals`, which may be `multipoles`.
  void convolve(Worker thread, int order, LineView<const Real> multipoles, LineView<Real> locals) {
    const auto multiply = [&](const Block& block) {
      multiply_by(table_, 0, order, block);
      product_.unpack(order, block.out, block.rows.data(), columns(order));
    };
    for_blocks(thread, order, multipoles, multiply, [&](int line, const Real* spectrum) {
      inverse_(complex_rows(spectrum, axis_.length, columns(order)), locals.at(line),
               columns(order), scratch_[thread.index].axis.data());
    });
  }

  /// These lines' part of `TopGrid::virial`.
  Mat3 virial(int order, LineView<const Real> multipoles) {
    prepare(order);
    tabulate_strain(order);
    line_sums_.assign(held_.size(), {});
    parallel([&](Worker thread) {
      const auto contract = [&](const Block& block) { add_strain_sums(order, block); };
      for_blocks(thread, order, multipoles, contract,
                 [](int /*line*/, const Real* /*spectrum*/) {});
    });
    Mat3 virial{};
    for (const auto& sums : line_sums_) {
      for (int c = 0; c < 6; ++c) {
        const auto [a, b] = strain_components[c];
        virial[b][a] = virial[a][b] -= sums[c] / 2;
      }
    }
    return virial;
  }

  /// As `TopGrid::set_strain`.
  void set_strain(const Mat3& strain) {
    std::array<Real, 6> weights{};
    for (int c = 0; c < 6; ++c) {
      const auto [a, b] = strain_components[c];
      const double weight = a == b ? strain[a][a] : strain[a][b] + strain[b][a];
      weights[c] = std::abs(weight) < 1e-12 ? 0 : static_cast<Real>(weight);  // Rounding noise.
    }
    if (unstrained_.order() < 0) {
      if (weights == std::array<Real, 6>{}) {
        return;
      }
      unstrained_ = table_;
      tabulate_strain(table_.order());
    }
    table_.extrapolate(unstrained_, strain_table_, weights);
  }

 private:
  using Table = TopTable<Real>;
  using Product = WaveProduct<Real>;
  static constexpr int width = simd::width<Real>;

  struct Scratch {
    AlignedVector<Real> ring;   ///< The spectra of the lines that a block can touch.
    AlignedVector<Real> spare;  ///< A row of zeros, for the lanes that are not this thread's.
    AlignedVector<Real> in;
    AlignedVector<Real> out;
    AlignedVector<Real> axis;
  };

  /// A SIMD batch of wave vectors, of which `waves` are this thread's.
  struct Block {
    int index;
    Range waves;
    std::array<Real*, width> rows;
    const Real* in;
    Real* out;
  };

  static LatticeSplit checked_split(const Mat3& cell, Int3 shape, Periodicity periodic,
                                    const NearList& near, int order, Range held) {
    require(0 <= order && order <= max_order<Real>, "order ", order, " is not between 0 and ",
            max_order<Real>);
    require(std::isnormal(determinant(cell)), "the top grid's cell is flat or not finite");
    require(near.contains({0, 0, 0}), "the near list is empty");
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) {
        require(periodic[a] || !periodic[b] ||
                    std::abs(dot(cell[a], cell[b])) < 1e-9 * norm(cell[a]) * norm(cell[b]),
                "open axis ", a + 1, " is not normal to periodic axis ", b + 1);
      }
    }
    // Along an open axis, each wave number of the DFT takes all those of the split.
    const double share =
        periodic[0] && periodic[1] ? 1.0 * held.size() / WaveLines::of(shape, periodic).count() : 1;
    return {cell, shape, periodic, near, std::is_same_v<Real, float> ? 1e-9 : 1e-16, share};
  }

  void tabulate_strain(int order) {
    if (strain_table_.order() < order) {
      strain_table_ = {};  // Not both in memory at once.
      strain_table_ = Table(split_, Summand::strain, order, held_);
    }
  }

  /// The most that a block touches.
  [[nodiscard]] int ring_lines() const {
    return (width - std::gcd(width, axis_.length) + axis_.length - 1) / axis_.length + 1;
  }

  void multiply_by(const Table& table, int component, int order, const Block& block) const {
    product_.multiply(order, table.at(block.index, component), table.order(),
                      table.after(block.index, component), block.in, block.out);
  }

  void add_strain_sums(int order, const Block& block) {
    for (int c = 0; c < 6; ++c) {
      multiply_by(strain_table_, c, order, block);
      std::array<Real, width> lanes;
      simd::store(lanes.data(), product_.contract(order, block.in, block.out));
      for (int wave = block.waves.begin; wave < block.waves.end; ++wave) {
        line_sums_[wave / axis_.length][c] += lanes[wave % width];
      }
    }
  }

  /// Streams this thread's share of the lines through the cache: transforms a line along z when a
  /// block first needs it, calls `visit(block)`, and `finish(line, spectrum)` after its last block.
  template <class Visit, class Finish>
  void for_blocks(Worker thread, int order, LineView<const Real> lines, const Visit& visit,
                  const Finish& finish) {
    Scratch& s = scratch_[thread.index];
    const Range share = thread.share(held_.size());
    const int n = axis_.length;
    const int ring = ring_lines() * n;
    const auto row = [&](int wave) {
      return &s.ring[std::size_t{2} * columns(order) * (wave % ring)];
    };
    int started = share.begin;
    int finished = started;
    for (int wave = started * n; wave < share.end * n;) {
      Block block{wave / width,
                  {wave, std::min(share.end * n, round_up(wave + 1, width))},
                  {},
                  s.in.data(),
                  s.out.data()};
      for (; started * n < block.waves.end; ++started) {
        forward_(lines.at(started), complex_rows(row(started * n), n, columns(order)),
                 columns(order), s.axis.data());
      }
      for (int lane = 0; lane < width; ++lane) {
        const int own = block.index * width + lane;
        block.rows[lane] = block.waves.contains(own) ? row(own) : s.spare.data();
      }
      product_.pack(order, block.rows.data(), columns(order), s.in.data());
      visit(block);
      for (wave = block.waves.end; (finished + 1) * n <= wave; ++finished) {
        finish(finished, row(finished * n));
      }
    }
  }

  Range held_;
  LatticeSplit split_;
  DftAxis axis_;
  Table table_;
  Table unstrained_;  ///< Empty until there is a strain.
  Table strain_table_;
  Product product_;
  AxisDft<Real, DftKind::complex_to_complex> forward_, inverse_;
  std::vector<Scratch> scratch_;
  std::vector<std::array<double, 6>> line_sums_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
