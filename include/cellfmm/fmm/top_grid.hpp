#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/fmm/top_cost.hpp"
#include "cellfmm/fmm/top_table.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// M2L between all far cells of a grid, and all their periodic images, as a convolution by DFT.
/// Conventions are those of harmonics.hpp.
///
/// With three periodic axes the boundary is tin foil, with a background for any net charge. That
/// potential is not harmonic: the caller adds (2 pi / 3V) sum_j q_j |u_i - u_j|^2, where u is the
/// offset from a cell's centre. A neutral slab or wire, and an open grid, have vacuum outside and
/// need nothing more.
///
/// Calls are threaded, and their results do not depend on the number of threads or ranks.
template <class Real>
class TopGrid {
 public:
  /// On entry rank r has filled `buffer[offsets[r], offsets[r + 1])`; on return it holds all.
  using AllGather =
      std::function<void(std::span<Real> buffer, std::span<const std::int64_t> offsets)>;

  /// The rows of `cell` are a cell's edges, in units of the expansions' scale. The edge of an open
  /// axis is normal to the periodic ones. The tables serve every order up to `order`.
  CELLFMM_ENTRY TopGrid(const Mat3& cell, Int3 shape, Periodicity periodic, const NearList& near,
                        int order)
      : split_(checked_split(cell, shape, periodic, near, order)),
        table_(split_, detail::Summand::value, order),
        product_(order, Table::scale(split_)),
        dft_(detail::convolution_axes(shape, periodic)) {}

  /// `multipoles` has a row of `expansion_stride<Real>(order)` for each cell, in `CellBox` order.
  /// Overwrites `locals` with such rows for `targets`, a part of the grid. Only the first call
  /// allocates.
  CELLFMM_ENTRY void apply(int order, std::span<const Real> multipoles, const CellBox& targets,
                           std::span<Real> locals) {
    const int stride = prepare_apply(order, multipoles, targets, locals);
    parallel([&](Worker thread) {
      convolve(thread, order, multipoles, {0, dft_.waves().count()});
      barrier();
      dft_.inverse_planes(thread, targets, locals.data(), stride);
    });
  }

  /// The same, collective over ranks that all hold all multipoles and share the wave vectors. Calls
  /// `all_gather` once, outside any parallel region.
  CELLFMM_ENTRY void apply(int order, std::span<const Real> multipoles, const CellBox& targets,
                           std::span<Real> locals, Worker ranks, const AllGather& all_gather) {
    const int stride = prepare_apply(order, multipoles, targets, locals);
    const int lines = dft_.waves().count();
    offsets_.resize(ranks.count + 1);
    for (int rank = 0; rank < ranks.count; ++rank) {
      offsets_[rank + 1] = Worker{rank, ranks.count}.share(lines).end * dft_.line_stride();
    }
    parallel([&](Worker thread) { convolve(thread, order, multipoles, ranks.share(lines)); });
    all_gather(dft_.lines(), offsets_);
    parallel([&](Worker thread) { dft_.inverse_planes(thread, targets, locals.data(), stride); });
  }

  /// -dE/d(strain) of E = 1/2 sum L M, evaluated at `order`, when strain moves the cells' centres
  /// and the lattice but leaves the multipoles as they are. Their rows are `stride` apart, at least
  /// `expansion_stride<Real>(order)`. Builds its tables when an order is the highest so far.
  CELLFMM_ENTRY Mat3 virial(int order, std::span<const Real> multipoles, int stride) {
    prepare(order, multipoles, stride);
    tabulate_strain(order);
    const Range lines{0, dft_.waves().count()};
    line_sums_.assign(lines.size(), {});
    parallel([&](Worker thread) {
      dft_.forward_planes(thread, multipoles.data(), stride, lines);
      barrier();
      const auto contract = [&](const Block& block) { add_strain_sums(order, block); };
      for_blocks(thread, order, lines, contract, [](int /*line*/, const Real* /*spectrum*/) {});
    });
    Mat3 virial{};
    for (const auto& sums : line_sums_) {
      for (int c = 0; c < 6; ++c) {
        const auto [a, b] = detail::strain_components[c];
        virial[b][a] = virial[a][b] -= sums[c] / 2;
      }
    }
    return virial;
  }

  /// From now on `apply` serves the constructor's cell times (1 + `strain`), to first order in that
  /// symmetric matrix. `virial` keeps the derivative at no strain.
  CELLFMM_ENTRY void set_strain(const Mat3& strain) {
    std::array<Real, 6> weights{};
    for (int c = 0; c < 6; ++c) {
      const auto [a, b] = detail::strain_components[c];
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
  using Table = detail::TopTable<Real>;
  using Product = detail::WaveProduct<Real>;
  static constexpr int width = simd::width<Real>;

  struct Scratch {
    AlignedVector<Real> ring;   ///< The spectra of the lines that a block can touch.
    AlignedVector<Real> spare;  ///< A row of zeros, for the lanes that are not this thread's.
    AlignedVector<Real> in;
    AlignedVector<Real> out;
  };

  /// A SIMD batch of wave vectors, of which `waves` are this thread's.
  struct Block {
    int index;
    Range waves;
    std::array<Real*, width> rows;
    const Real* in;
    Real* out;
  };

  static detail::LatticeSplit checked_split(const Mat3& cell, Int3 shape, Periodicity periodic,
                                            const NearList& near, int order) {
    require(0 <= order && order <= max_order<Real>, "order ", order, " is not between 0 and ",
            max_order<Real>);
    require(std::min({shape.x, shape.y, shape.z}) > 0 && 1.0 * shape.x * shape.y * shape.z < 1e8,
            "a top grid of ", shape, " cells is empty or too large");
    require(std::isnormal(determinant(cell)), "the top grid's cell is flat or not finite");
    require(near.contains({0, 0, 0}), "the near list is empty");
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) {
        require(periodic[a] || !periodic[b] ||
                    std::abs(dot(cell[a], cell[b])) < 1e-9 * norm(cell[a]) * norm(cell[b]),
                "open axis ", a + 1, " is not normal to periodic axis ", b + 1);
      }
    }
    return {cell, shape, periodic, near, std::is_same_v<Real, float> ? 1e-9 : 1e-16};
  }

  void tabulate_strain(int order) {
    if (strain_table_.order() < order) {
      strain_table_ = {};  // Not both in memory at once.
      strain_table_ = Table(split_, detail::Summand::strain, order);
    }
  }

  static int columns(int order) { return round_up(coefficient_count(order), width); }
  [[nodiscard]] int length() const { return dft_.waves().lengths().z; }
  [[nodiscard]] int ring_lines() const { return (width - 2 + length()) / length() + 1; }

  void prepare(int order, std::span<const Real> multipoles, int stride) {
    const int most = table_.order();
    require(0 <= order && order <= most, "order ", order, " is not between 0 and ", most);
    require(stride >= expansion_stride<Real>(order) &&
                std::ssize(multipoles) >= product(split_.shape()) * stride,
            "too few multipoles for the top grid");
    dft_.prepare(columns(order), columns(most));
    scratch_.resize(std::max<std::size_t>(scratch_.size(), thread_count()));
    for (Scratch& s : scratch_) {
      s.ring.resize(std::size_t{2} * columns(most) * ring_lines() * length());
      s.spare.assign(2 * columns(most), 0);
      s.in.resize(Product::block_size(most));
      s.out.resize(Product::block_size(most));
    }
  }

  int prepare_apply(int order, std::span<const Real> multipoles, const CellBox& targets,
                    std::span<Real> locals) {
    const int stride = expansion_stride<Real>(order);
    const CellBox grid{{0, 0, 0}, split_.shape()};
    require(
        targets.empty() || (grid.contains(targets.lo) && grid.contains(targets.hi - Int3{1, 1, 1})),
        "targets lie outside the top grid");
    require(std::ssize(locals) >= std::int64_t{targets.size()} * stride,
            "too little room for the top grid's local expansions");
    prepare(order, multipoles, stride);
    return stride;
  }

  /// Leaves the lines of the local expansions in `dft_`.
  void convolve(Worker thread, int order, std::span<const Real> multipoles, Range lines) {
    dft_.forward_planes(thread, multipoles.data(), expansion_stride<Real>(order), lines);
    barrier();
    const auto multiply = [&](const Block& block) {
      multiply_by(table_, 0, order, block);
      product_.unpack(order, block.out, block.rows.data(), columns(order));
    };
    for_blocks(thread, order, lines, multiply,
               [&](int line, const Real* spectrum) { dft_.inverse_line(thread, line, spectrum); });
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
        line_sums_[wave / length()][c] += lanes[wave % width];
      }
    }
  }

  /// Streams this thread's share of `lines` through the cache: transforms a line along z when a
  /// block first needs it, calls `visit(block)`, and `finish(line, spectrum)` after its last block.
  template <class Visit, class Finish>
  void for_blocks(Worker thread, int order, Range lines, const Visit& visit, const Finish& finish) {
    Scratch& s = scratch_[thread.index];
    const Range share = thread.share(lines.size());
    const int n = length();
    const int ring = ring_lines() * n;
    const auto row = [&](int wave) {
      return &s.ring[std::size_t{2} * columns(order) * (wave % ring)];
    };
    int started = lines.begin + share.begin;
    int finished = started;
    const int end = (lines.begin + share.end) * n;
    for (int wave = started * n; wave < end;) {
      Block block{wave / width,
                  {wave, std::min(end, round_up(wave + 1, width))},
                  {},
                  s.in.data(),
                  s.out.data()};
      for (; started * n < block.waves.end; ++started) {
        dft_.forward_line(thread, started, row(started * n));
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

  detail::LatticeSplit split_;
  Table table_;
  Table unstrained_;  ///< Empty until there is a strain.
  Table strain_table_;
  Product product_;
  detail::GridDft<Real> dft_;
  std::vector<Scratch> scratch_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::array<double, 6>> line_sums_;
};

CELLFMM_INSTANCES(TopGrid);

}  // namespace cellfmm::inline CELLFMM_ISA
