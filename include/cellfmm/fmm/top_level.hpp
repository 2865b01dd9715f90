#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "cellfmm/fmm/layout.hpp"
#include "cellfmm/fmm/pencil_dft.hpp"
#include "cellfmm/fmm/top_collective.hpp"
#include "cellfmm/fmm/top_grid.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The top grid of a tree on many ranks. Either each gathers all its multipoles and computes it
/// whole, or they share it out and none holds more than its part. A rank's own rows are those of
/// the cells that cover its block.
template <class Real>
class TopLevel {
 public:
  TopLevel(const ProcessGrid<3>& ranks, const Decomposition& decomposition, const FmmLayout& layout,
           const Periodicity& periodic, const Mat3& cell, const NearList& near)
      : ranks_(ranks),
        layout_(layout),
        grid_{{0, 0, 0}, layout.cells / (1 << layout.depth)},
        periodic_(periodic),
        stride_(expansion_stride<Real>(layout.order)) {
    if (layout.share_top && ranks.comm().size() > 1) {
      pencils_.emplace(ranks, decomposition, periodic, 1 << layout.depth);
    }
    move_cuts(decomposition);
    tabulate(cell, near);
  }

  [[nodiscard]] const CellBox& grid() const { return grid_; }
  [[nodiscard]] const CellBox& led_here() const { return led_; }

  void move_cuts(const Decomposition& decomposition) {
    led_ = led_cells(decomposition.block(ranks_.coordinates()), 1 << layout_.depth);
    if (pencils_) {
      pencils_->move_cuts(decomposition);
    } else {
      collective_.emplace(ranks_, decomposition, layout_.depth, layout_.order);
    }
  }

  /// Makes the lattice sums for cells of this shape.
  void tabulate(const Mat3& cell, const NearList& near) {
    if (pencils_) {
      lines_.emplace(cell, grid_.shape(), periodic_, near, layout_.order, pencils_->lines());
    } else {
      whole_.emplace(cell, grid_.shape(), periodic_, near, layout_.order);
    }
  }

  void set_strain(const Mat3& strain) {
    pencils_ ? lines_->set_strain(strain) : whole_->set_strain(strain);
  }

  /// How often one `gather` and one `apply` call their `meanwhile` in all.
  [[nodiscard]] int waits() const { return pencils_ ? 2 * pencils_->waits() : 0; }

  /// Takes in the multipoles, which must last, and reduces `rider`. Collective.
  void gather(const CellBox& held, const Real* rows, Rider& rider, Timers& timers,
              const Meanwhile& meanwhile) {
    sums_ = {rider};
    if (pencils_) {
      ranks_.comm().count_collective();
      timers.time("top grid", [&] {
        led_.for_each([&](const Int3& c) { sums_.add(rows + held.index(c) * stride_); });
        pencils_->forward(held, {rows, stride_}, TopLines<Real>::columns(layout_.order), sums_,
                          timers, meanwhile);
      });
    } else {
      timers.time("multipole exchange",
                  [&] { all_ = collective_->gather(held, rows, sums_.rider); });
      for (std::size_t at = 0; at < all_.size(); at += stride_) {
        sums_.add(&all_[at]);
      }
    }
    rider = sums_.rider;
  }

  /// Of the last `gather`.
  [[nodiscard]] const TopSums& sums() const { return sums_; }

  /// Overwrites the local expansions, in rows of `expansion_stride(order)`. Collective only if the
  /// grid is shared out.
  void apply(int order, const CellBox& held, Real* locals, Timers& timers,
             const Meanwhile& meanwhile) {
    const std::ptrdiff_t stride = expansion_stride<Real>(order);
    if (pencils_) {
      ranks_.comm().count_collective();
      lines_->prepare(order);
      const auto convolve = [&](LineView<Real> out) {
        parallel(
            [&](Worker thread) { lines_->convolve(thread, order, pencils_->transformed(), out); });
      };
      pencils_->inverse(held, {locals, stride}, TopLines<Real>::columns(order), timers, meanwhile,
                        convolve);
    } else {
      whole_->apply(order, all_, held, {locals, locals + held.size() * stride}, stride_);
    }
  }

  /// This rank's share of `TopGrid::virial`. Sends nothing.
  Mat3 virial(int order) {
    if (pencils_) {
      return lines_->virial(order, pencils_->transformed());
    }
    return ranks_.comm().rank() == 0 ? whole_->virial(order, all_, stride_) : Mat3{};
  }

 private:
  ProcessGrid<3> ranks_;
  FmmLayout layout_;
  CellBox grid_;
  CellBox led_;
  Periodicity periodic_;
  std::ptrdiff_t stride_;
  TopSums sums_;

  // If each rank computes it whole.
  std::optional<TopCollective<Real>> collective_;
  std::optional<TopGrid<Real>> whole_;
  std::span<const Real> all_;

  // If it is shared out.
  std::optional<PencilDft<Real>> pencils_;
  std::optional<TopLines<Real>> lines_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
