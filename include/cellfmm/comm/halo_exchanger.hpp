#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>

#include "cellfmm/cells/arrival.hpp"
#include "cellfmm/cells/cell_list.hpp"
#include "cellfmm/comm/sweeper.hpp"

namespace cellfmm {

/// Runs a `SweepPlan` on data of any trivially copyable type, per cell or per atom.
///
/// `gather` overwrites the halo with the owners' values. `scatter` is its reverse: it combines each
/// halo value into the owner's, in a fixed order, and leaves the halo undefined; several threads
/// may call the combining function at once. Values are copied as they are, so positions should be
/// relative to their cell. Both are collective, and allocate only when a message is larger than any
/// before.
///
/// `start` begins a `gather`, and `advance` and `finish` carry it on. Until it is complete, the
/// arrays and the cell list must stay as they are, and only the cells of `settled()` may be read.
/// Several exchangers may be under way at once, if all ranks start and finish them in one order.
class HaloExchanger final : public Arrival {
 public:
  /// See `set_least_direct_size`.
  static constexpr std::size_t default_direct_size = 65536;

  HaloExchanger(const ProcessGrid<3>& grid, const Decomposition& decomposition,
                const HaloWidths& widths)
      : HaloExchanger(grid, make_sweeps(decomposition, widths)) {}

  /// For widths that differ from rank to rank, or cells that several ranks hold.
  HaloExchanger(const ProcessGrid<3>& grid, const Sweeps& sweeps)
      : HaloExchanger(grid, std::span{&sweeps, 1}) {}

  /// For several grids, such as the levels of a tree, that share their messages. `gather_rows`
  /// takes their extents one after another in one array; all else is about the last grid alone.
  HaloExchanger(const ProcessGrid<3>& grid, std::span<const Sweeps> levels)
      : sweeper_(grid.comm()) {
    for (const Sweeps& sweeps : levels) {
      const Int3 positions{sweeps[0].positions(), sweeps[1].positions(), sweeps[2].positions()};
      require(positions == grid.shape(), "the decomposition is for ", positions,
              " ranks, but the grid has ", grid.shape());
      const SweepPlan plan{sweeps, grid.coordinates()};
      sweeper_.add(grid, plan, rows_);
      rows_ += plan.extent.size();
      block_ = plan.block;
      extent_ = plan.extent;
    }
    settled_ = block_;
    for (int axis = 0; axis < sweeper_.first_remote_axis(); ++axis) {
      settled_.set(axis, extent_.along(axis));
    }
    set_least_direct_size(default_direct_size);
  }

  [[nodiscard]] const Communicator& comm() const { return sweeper_.comm(); }
  [[nodiscard]] const CellBox& block() const { return block_; }
  [[nodiscard]] const CellBox& extent() const { return extent_; }

  /// The block, and that part of the halo which needs no message.
  [[nodiscard]] const CellBox& settled() const { return settled_; }

  /// The sweep along z is one range of each array, and that along y a range for each plane. Ranges
  /// of this many bytes on average travel from and to their place, each as a message; shorter ones
  /// are joined into one. It must be the same on all ranks.
  void set_least_direct_size(std::size_t bytes) { sweeper_.set_least_direct_size(bytes); }

  template <class T>
  void start(CellField<T>& field) {
    begin(field, {});
    advance();
  }

  /// For arrays of one type with a value for each slot of `cells`. They share the messages.
  template <class... Array>
  void start(const CellList& cells, Array&&... arrays) {
    begin(cells, {}, arrays...);
    advance();
  }

  bool advance() override { return sweeper_.run(false); }
  void finish() override { sweeper_.run(true); }

  template <class T>
  void gather(CellField<T>& field) {
    begin(field, {});
    finish();
  }

  template <class... Array>
  void gather(const CellList& cells, Array&&... arrays) {
    begin(cells, {}, arrays...);
    finish();
  }

  /// For `stride` values a cell.
  template <class T>
  void gather_rows(std::span<T> rows, std::ptrdiff_t stride) {
    require(std::ssize(rows) >= rows_ * stride, "the array is shorter than the extent");
    sweeper_.begin({rows.data()}, {.value_size = size_of<T>() * stride});
    finish();
  }

  template <class T, class Combine>
  void scatter(CellField<T>& field, const Combine& combine) {
    const auto call = [&](const T& a, const T& b) { return combine(a, b); };
    begin(field, reversed<T>(call));
    finish();
  }

  template <class Combine, class Array, class... More>
  void scatter(const CellList& cells, const Combine& combine, Array&& array, More&&... more) {
    using T = ValueOf<Array>;
    const auto call = [&](const T& a, const T& b) { return combine(a, b); };
    begin(cells, reversed<T>(call), array, more...);
    finish();
  }

 private:
  using Payload = detail::Sweeper::Payload;

  template <class Array>
  using ValueOf = std::remove_pointer_t<decltype(std::data(std::declval<Array&>()))>;

  template <class T>
  static constexpr std::size_t size_of() {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignment);
    return sizeof(T);
  }

  template <class T>
  void begin(CellField<T>& field, Payload payload) {
    require(field.extent() == extent_ && extent_.size() == rows_,
            "the field was made for another halo");
    payload.value_size = size_of<T>();
    sweeper_.begin({field.values().data()}, payload);
  }

  template <class Array, class... More>
  void begin(const CellList& cells, Payload payload, Array& array, More&... more) {
    static_assert((std::is_same_v<ValueOf<Array>, ValueOf<More>> && ...));
    require(cells.extent() == extent_ && extent_.size() == rows_,
            "the cell list was built for another halo");
    require(std::min({std::ssize(array), std::ssize(more)...}) >= cells.slot_count(),
            "an array lacks room for the halo");
    payload.value_size = size_of<ValueOf<Array>>();
    payload.tags = cells.tags().data();
    sweeper_.begin({std::data(array), std::data(more)...}, payload);
  }

  template <class T, class Combine>
  static Payload reversed(const Combine& combine) {
    return {.combine = combine_values<T, Combine>, .function = &combine};
  }

  template <class T, class Combine>
  static void combine_values(const void* function, const std::byte* from_bytes, std::byte* to_bytes,
                             std::size_t size) {
    const Combine& combine = *static_cast<const Combine*>(function);
    const T* from = reinterpret_cast<const T*>(from_bytes);
    T* to = reinterpret_cast<T*>(to_bytes);
    const std::size_t count = size / sizeof(T);
    if constexpr (std::is_arithmetic_v<T>) {
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        to[i] = combine(to[i], from[i]);
      }
    } else {
      std::transform(to, to + count, from, to, combine);
    }
  }

  detail::Sweeper sweeper_;
  CellBox block_;
  CellBox extent_;
  CellBox settled_;
  int rows_ = 0;  ///< The cells of all extents.
};

}  // namespace cellfmm
