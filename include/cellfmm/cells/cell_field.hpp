#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"

namespace cellfmm {

/// One value for each cell of a box, with x fastest.
template <class T>
class CellField {
  static_assert(!std::is_same_v<T, bool>, "std::vector<bool> is not contiguous: use char");

 public:
  CellField() = default;
  explicit CellField(const CellBox& extent, const T& value = {}) { assign(extent, value); }

  void assign(const CellBox& extent, const T& value = {}) {
    extent_ = extent;
    values_.assign(extent.size(), value);
  }

  [[nodiscard]] const CellBox& extent() const { return extent_; }
  T& operator[](const Int3& cell) { return values_[extent_.index(cell)]; }
  const T& operator[](const Int3& cell) const { return values_[extent_.index(cell)]; }
  [[nodiscard]] std::span<T> values() { return values_; }
  [[nodiscard]] std::span<const T> values() const { return values_; }

 private:
  CellBox extent_;
  std::vector<T> values_;
};

}  // namespace cellfmm
