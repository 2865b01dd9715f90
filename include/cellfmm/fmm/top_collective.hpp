#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The step's one collective: gives every rank all multipoles of the top grid, and reduces a rider.
///
/// It is an all-gather along each line of ranks in x, then y, then z, by the algorithm of Bruck and
/// others, with the riders joined after each axis. So a rank sends log2(ranks) messages, and
/// neither their size nor its tables grow with more than the length of a line.
template <class Real>
class TopCollective {
 public:
  TopCollective(const ProcessGrid<3>& ranks, const Decomposition& decomposition, int depth,
                int order)
      : ranks_(ranks),
        grid_{{0, 0, 0}, decomposition.cells() / (1 << depth)},
        stride_(expansion_stride<Real>(order)) {
    const Int3 here = ranks.coordinates();
    CellBox known = led_cells(decomposition.block(here), 1 << depth);
    for (int axis = 0; axis < 3; ++axis) {
      Line& line = lines_[axis];
      for (int k = 0; k < ranks.shape()[axis]; ++k) {
        Int3 other = here;
        other[axis] = (here[axis] + k) % ranks.shape()[axis];
        known.set(axis, led_cells(decomposition.block(other), 1 << depth).along(axis));
        line.parts.push_back(known);
        line.starts.push_back(line.starts.back() + header + known.size() * stride_);
      }
      known.set(axis, grid_.along(axis));
      if (line.parts.size() > 1) {
        buffer_.resize(std::max(buffer_.size(), line.starts.back()));
        all_.resize(grid_.size() * stride_);
      }
    }
  }

  [[nodiscard]] const CellBox& grid() const { return grid_; }

  /// `rows` are the multipoles of the cells `held`. Returns those of the whole grid, which last as
  /// long as `rows` and until the next call.
  std::span<const Real> gather(CellBox held, const Real* rows, Rider& rider) {
    if (ranks_.comm().size() > 1) {
      ranks_.comm().count_collective();
    }
    for (int axis = 0; axis < 3; ++axis) {
      const auto& [parts, starts] = lines_[axis];
      const int n = ranks_.shape()[axis];
      if (n == 1) {
        continue;
      }
      std::memcpy(buffer_.data(), &rider, sizeof rider);
      copy(parts[0], held, rows, parts[0], buffer_.data() + header);
      spread(axis);
      rider = {};
      for (int position = 0; position < n; ++position) {  // The same order on every rank.
        const int k = floor_mod(position - ranks_.coordinates()[axis], n);
        const Real* theirs = buffer_.data() + starts[k];
        Rider part;
        std::memcpy(static_cast<void*>(&part), theirs, sizeof part);
        rider.join(part);
        if (k > 0 || rows != all_.data()) {
          copy(parts[k], parts[k], theirs + header, grid_, all_.data());
        }
      }
      held = grid_;
      rows = all_.data();
    }
    return {rows, grid_.size() * stride_};
  }

 private:
  static constexpr std::size_t header = sizeof(Rider) / sizeof(Real);

  /// What each rank of a line brings, from this one upwards and around.
  struct Line {
    std::vector<CellBox> parts;
    std::vector<std::size_t> starts{0};  ///< In the buffer.
  };

  /// Each round doubles the number of parts that a rank has.
  void spread(int axis) {
    const Communicator& comm = ranks_.comm();
    const std::vector<std::size_t>& starts = lines_[axis].starts;
    const auto parts = [&](int first, int count) {
      return std::as_writable_bytes(
          std::span{buffer_}.subspan(starts[first], starts[first + count] - starts[first]));
    };
    const int tag = comm.fresh_tags();
    for (int have = 1, n = ranks_.shape()[axis]; have < n; have *= 2) {
      const int count = std::min(have, n - have);
      Int3 step{};
      step[axis] = have;
      comm.post_receive(parts(have, count), ranks_.rank_at(ranks_.coordinates() + step), tag);
      comm.post_send(parts(0, count), ranks_.rank_at(ranks_.coordinates() - step), tag);
      comm.wait();
    }
  }

  void copy(const CellBox& cells, const CellBox& from_box, const Real* from, const CellBox& to_box,
            Real* to) const {
    CellBox{cells.lo, {std::min(cells.lo.x + 1, cells.hi.x), cells.hi.y, cells.hi.z}}.for_each(
        [&](const Int3& c) {
          std::copy_n(from + from_box.index(c) * stride_, cells.shape().x * stride_,
                      to + to_box.index(c) * stride_);
        });
  }

  ProcessGrid<3> ranks_;
  CellBox grid_;
  std::size_t stride_;
  std::array<Line, 3> lines_;
  AlignedVector<Real> buffer_;
  AlignedVector<Real> all_;
};

}  // namespace cellfmm::inline CELLFMM_ISA
