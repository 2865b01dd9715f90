#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The step's one collective: gives every rank all multipoles of the top grid, and reduces a rider.
template <class Real>
class TopCollective {
 public:
  TopCollective(const ProcessGrid<3>& ranks, const Decomposition& decomposition, int depth,
                int order)
      : comm_(ranks.comm()),
        grid_{{0, 0, 0}, decomposition.cells() / (1 << depth)},
        stride_(expansion_stride<Real>(order)) {
    for (int r = 0; r < comm_.size(); ++r) {
      led_.push_back(led_cells(decomposition.block(ranks.coordinates_of(r)), 1 << depth));
      offsets_.push_back(offsets_.back() + header + std::int64_t{led_.back().size()} * stride_);
    }
    if (comm_.size() > 1) {
      buffer_.resize(offsets_.back());
      all_.resize(static_cast<std::size_t>(grid_.size()) * stride_);
    }
  }

  [[nodiscard]] const CellBox& grid() const { return grid_; }

  /// `rows` are the multipoles of the cells `held`. Returns those of the whole grid, which last as
  /// long as `rows` and until the next call.
  std::span<const Real> gather(const CellBox& held, const Real* rows, Rider& rider) {
    if (comm_.size() == 1) {
      return {rows, static_cast<std::size_t>(grid_.size()) * stride_};
    }
    Real* mine = buffer_.data() + offsets_[comm_.rank()];
    std::memcpy(mine, &rider, sizeof rider);
    copy(led_[comm_.rank()], held, rows, led_[comm_.rank()], mine + header);
    comm_.all_gather(std::span{buffer_}, offsets_);
    rider = {};
    for (int r = 0; r < comm_.size(); ++r) {
      const Real* theirs = buffer_.data() + offsets_[r];
      Rider part;
      std::memcpy(static_cast<void*>(&part), theirs, sizeof part);
      rider = {rider.sum + part.sum, std::max(rider.max, part.max)};
      copy(led_[r], led_[r], theirs + header, grid_, all_.data());
    }
    return all_;
  }

 private:
  static constexpr int header = sizeof(Rider) / sizeof(Real);

  void copy(const CellBox& cells, const CellBox& from_box, const Real* from, const CellBox& to_box,
            Real* to) const {
    CellBox{cells.lo, {std::min(cells.lo.x + 1, cells.hi.x), cells.hi.y, cells.hi.z}}.for_each(
        [&](const Int3& c) {
          std::copy_n(from + from_box.index(c) * stride_, cells.shape().x * stride_,
                      to + to_box.index(c) * stride_);
        });
  }

  Communicator comm_;
  CellBox grid_;
  std::ptrdiff_t stride_;
  std::vector<CellBox> led_;  ///< By rank.
  std::vector<std::int64_t> offsets_{0};
  AlignedVector<Real> buffer_;
  AlignedVector<Real> all_;
};

}  // namespace cellfmm::inline CELLFMM_ISA
