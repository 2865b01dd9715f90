#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <span>
#include <type_traits>
#include <vector>

#include "cellfmm/cells/cell_list.hpp"
#include "cellfmm/cells/sweep_plan.hpp"
#include "cellfmm/comm/process_grid.hpp"

namespace cellfmm {

/// Runs a `SweepPlan` on data of any trivially copyable type, per cell or per atom.
///
/// `gather` overwrites the halo with the owners' values. `scatter` is its reverse: it combines each
/// halo value into the owner's, in a fixed order, and leaves the halo undefined. Values are copied
/// as they are, so positions should be relative to their cell. Both are collective, and allocate
/// only when a message is larger than any before.
class HaloExchanger {
 public:
  HaloExchanger(const ProcessGrid<3>& grid, const Decomposition& decomposition,
                const HaloWidths& widths)
      : HaloExchanger(grid, make_sweeps(decomposition, widths)) {}

  /// For widths that differ from rank to rank, or cells that several ranks hold.
  HaloExchanger(const ProcessGrid<3>& grid, const Sweeps& sweeps) : comm_(grid.comm()) {
    const Int3 positions{sweeps[0].positions(), sweeps[1].positions(), sweeps[2].positions()};
    require(positions == grid.shape(), "the decomposition is for ", positions,
            " ranks, but the grid has ", grid.shape());
    const SweepPlan plan{sweeps, grid.coordinates()};
    block_ = plan.block;
    extent_ = plan.extent;
    for (const SweepPlan::Stage& stage : plan.stages) {
      stages_.push_back({messages(grid, stage.sends), messages(grid, stage.receives)});
    }
  }

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] const CellBox& block() const { return block_; }
  [[nodiscard]] const CellBox& extent() const { return extent_; }

  template <class T>
  void gather(CellField<T>& field) {
    gather_rows(checked(field), 1);
  }

  template <class T, class Combine>
  void scatter(CellField<T>& field, const Combine& combine) {
    sweep(
        Arrays<T, 1>{checked(field).data()}, [](int cell) { return cell; }, combine);
  }

  /// For `stride` values a cell.
  template <class T>
  void gather_rows(std::span<T> rows, std::ptrdiff_t stride) {
    require(std::ssize(rows) >= extent_.size() * stride, "the array is shorter than the extent");
    sweep(
        Arrays<T, 1>{rows.data()}, [&](int cell) { return cell * stride; }, Overwrite{});
  }

  /// For arrays of one type with a value for each slot of `cells`. They share the messages.
  template <class... Array>
  void gather(const CellList& cells, Array&&... arrays) {
    scatter(cells, Overwrite{}, arrays...);
  }

  template <class Combine, class... Array>
  void scatter(const CellList& cells, const Combine& combine, Array&&... arrays) {
    require(cells.extent() == extent_, "the cell list was built for another halo");
    require(((std::ssize(arrays) >= cells.slot_count()) && ...),
            "an array lacks room for the halo");
    const int* tags = cells.tags().data();
    sweep(
        std::array{std::data(arrays)...}, [tags](int cell) { return tags[cell]; }, combine);
  }

 private:
  template <class T, std::size_t N>
  using Arrays = std::array<T*, N>;

  /// Stands for the combining function in a forward sweep.
  struct Overwrite {};

  struct Message {
    int peer;
    int tag;
    std::vector<Range> runs;  ///< Of cell indices.
    AlignedVector<std::byte> buffer;
  };

  struct Stage {
    std::vector<Message> sends;
    std::vector<Message> receives;
  };

  [[nodiscard]] std::vector<Message> messages(
      const ProcessGrid<3>& grid, std::span<const SweepPlan::Transfer> transfers) const {
    std::vector<Message> list;
    for (const SweepPlan::Transfer& transfer : transfers) {
      std::vector<Range> runs;
      transfer.cells.for_each([&](const Int3& cell) {
        const int index = extent_.index(cell);
        if (runs.empty() || runs.back().end != index) {
          runs.push_back({index, index});
        }
        ++runs.back().end;
      });
      list.push_back({grid.rank_at(transfer.peer), transfer.side, runs, {}});
    }
    return list;
  }

  template <class T>
  std::span<T> checked(CellField<T>& field) const {
    require(field.extent() == extent_, "the field was made for another halo");
    return field.values();
  }

  template <class T, class Combine>
  static void deliver(const T* from, std::ptrdiff_t count, T* to, const Combine& combine) {
    if constexpr (std::is_same_v<Combine, Overwrite>) {
      std::copy_n(from, count, to);
    } else if constexpr (std::is_arithmetic_v<T>) {
#pragma omp simd
      for (std::ptrdiff_t i = 0; i < count; ++i) {
        to[i] = combine(to[i], from[i]);
      }
    } else {
      std::transform(to, to + count, from, to, combine);
    }
  }

  /// `start(cell)` is the index of a cell's first value.
  template <class T, std::size_t N, class Start, class Combine>
  void sweep(const Arrays<T, N>& arrays, const Start& start, const Combine& combine) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignment);
    if constexpr (std::is_same_v<Combine, Overwrite>) {
      for (Stage& stage : stages_) {
        exchange(stage.sends, stage.receives, arrays, start, combine);
      }
    } else {
      for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
        exchange(stage->receives, stage->sends, arrays, start, combine);
      }
    }
  }

  template <class T, std::size_t N, class Start, class Combine>
  void exchange(std::vector<Message>& outgoing, std::vector<Message>& incoming,
                const Arrays<T, N>& arrays, const Start& start, const Combine& combine) {
    // A single range travels from and to its place. Several are joined, to make one message.
    const auto single = [](const Message& m) { return N == 1 && m.runs.size() == 1; };
    const auto lands = [&](const Message& m) {
      return single(m) && std::is_same_v<Combine, Overwrite>;
    };
    const auto for_each_piece = [&](Message& m, const auto& visit) {
      std::ptrdiff_t at = 0;
      for (T* array : arrays) {
        for (const Range& run : m.runs) {
          const std::ptrdiff_t count = start(run.end) - start(run.begin);
          visit(array + start(run.begin), count, at);
          at += count;
        }
      }
      return at;
    };
    const auto storage = [&](Message& m, bool in_place) -> std::span<T> {
      const std::size_t count = for_each_piece(m, [](T*, std::ptrdiff_t, std::ptrdiff_t) {});
      if (in_place) {
        return {arrays[0] + start(m.runs[0].begin), count};
      }
      resize_snugly(m.buffer, std::max(m.buffer.size(), count * sizeof(T)));
      return {reinterpret_cast<T*>(m.buffer.data()), count};
    };

    for (Message& m : incoming) {
      if (m.peer != comm_.rank()) {
        if (const std::span<T> data = storage(m, lands(m)); !data.empty()) {
          comm_.post_receive(std::as_writable_bytes(data), m.peer, m.tag);
        }
      }
    }
    for (Message& m : outgoing) {
      if (m.peer != comm_.rank()) {
        const std::span<T> data = storage(m, single(m));
        if (!single(m)) {
          for_each_piece(m, [&](const T* piece, std::ptrdiff_t count, std::ptrdiff_t at) {
            std::copy_n(piece, count, data.data() + at);
          });
        }
        if (!data.empty()) {
          comm_.post_send(std::as_bytes(data), m.peer, m.tag);
        }
      }
    }
    comm_.wait();
    for (Message& m : incoming) {
      if (m.peer == comm_.rank()) {
        const Message& source = *std::find_if(outgoing.begin(), outgoing.end(), [&](const auto& o) {
          return o.peer == m.peer && o.tag == m.tag;
        });
        for (std::size_t k = 0; k < m.runs.size(); ++k) {
          const Range from = source.runs[k];
          for (T* array : arrays) {
            deliver(array + start(from.begin), start(from.end) - start(from.begin),
                    array + start(m.runs[k].begin), combine);
          }
        }
      } else if (!lands(m)) {
        const T* data = reinterpret_cast<const T*>(m.buffer.data());
        for_each_piece(m, [&](T* piece, std::ptrdiff_t count, std::ptrdiff_t at) {
          deliver(data + at, count, piece, combine);
        });
      }
    }
  }

  Communicator comm_;
  CellBox block_;
  CellBox extent_;
  std::vector<Stage> stages_;
};

}  // namespace cellfmm
