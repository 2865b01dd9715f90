#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/core/threads.hpp"

namespace cellfmm::detail {

/// Where one row of a line is, for each of some items that are lines alike.
struct RowPlace {
  std::ptrdiff_t first;
  std::ptrdiff_t step;

  RowPlace(std::ptrdiff_t of_first, std::ptrdiff_t between) : first(of_first), step(between) {}
  [[nodiscard]] std::ptrdiff_t of(int item) const { return first + item * step; }
};

/// The rows `present` of a line, starting at `data`. The others read as zero and are not written.
template <class T>
struct LineView {
  T* data;
  std::ptrdiff_t stride;
  Range present;
  std::ptrdiff_t imag = 0;  ///< From a row's real parts to its imaginary parts, if it has any.
  const RowPlace* places = nullptr;  ///< For rows that are not `stride` apart.
  int item = 0;

  [[nodiscard]] T* row_or(int i, int part, T* absent) const {
    if (!present.contains(i)) {
      return absent;
    }
    const int k = i - present.begin;
    return data + (places != nullptr ? places[k].of(item) : k * stride) + part * imag;
  }
  [[nodiscard]] LineView from_column(int column) const {
    return {data + column, stride, present, imag, places, item};
  }
  [[nodiscard]] LineView at(int other_item) const {
    return {data, stride, present, imag, places, other_item};
  }
  template <class U>
  requires std::is_same_v<U, const T>
  operator LineView<U>() const {  // NOLINT(*-explicit-*)
    return {data, stride, present, imag, places, item};
  }
};

/// Consecutive rows, each with its real parts and then its imaginary parts.
template <class T>
LineView<T> complex_rows(T* data, int rows, std::ptrdiff_t columns) {
  return {data, 2 * columns, {0, rows}, columns};
}

/// Where the rows of some lines are, if they lie in a block for each position of a line of ranks.
struct PlacedRows {
  std::vector<RowPlace> places;
  /// A row that is in several blocks is written to the first, and copied to the others.
  std::vector<std::pair<RowPlace, RowPlace>> repeats;

  /// `range_at(position)` has the rows of a block, and `place(position, k)` finds its kth.
  template <class RangeAt, class Place>
  void assign(int positions, const RangeAt& range_at, const Place& place) {
    places.clear();
    repeats.clear();
    int next = -1;
    for (int position = 0; position < positions; ++position) {
      const Range range = range_at(position);
      for (int row = range.begin; row < range.end; ++row) {
        if (row < next) {
          repeats.emplace_back(places.back(), place(position, row - range.begin));
        } else {
          places.push_back(place(position, row - range.begin));
          next = row + 1;
        }
      }
    }
  }

  template <class Real>
  [[nodiscard]] LineView<Real> view(Real* data, int imag) const {
    return {data, 0, {0, static_cast<int>(places.size())}, imag, places.data()};
  }

  template <class Real>
  void repeat_shared(Real* data, int items, int count) const {
    for (const auto& [from, to] : repeats) {
      for (int item = 0; item < items; ++item) {
        std::copy_n(data + from.of(item), count, data + to.of(item));
      }
    }
  }
};

}  // namespace cellfmm::detail
