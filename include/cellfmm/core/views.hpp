#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// Somebody else's floats or doubles, evenly spaced. `Void` is `const void` if they are only read.
template <class Void>
class BasicNumbers {
  template <class T>
  using Like = std::conditional_t<std::is_const_v<Void>, const T, T>;

 public:
  /// No array at all, which differs from an array of no numbers.
  BasicNumbers() = default;

  BasicNumbers(Like<float>* data, std::size_t size, std::ptrdiff_t stride = 1)
      : data_(data), size_(size), stride_(stride), bytes_(sizeof(float)) {}
  BasicNumbers(Like<double>* data, std::size_t size, std::ptrdiff_t stride = 1)
      : data_(data), size_(size), stride_(stride), bytes_(sizeof(double)) {}

  /// A vector, array or span.
  template <std::ranges::contiguous_range Array>
  BasicNumbers(Array&& array)  // NOLINT(*-explicit-*, bugprone-forwarding-reference-overload)
      : BasicNumbers(std::ranges::data(array), std::ranges::size(array)) {}

  [[nodiscard]] bool given() const { return bytes_ != 0; }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] double operator[](std::ptrdiff_t i) const {
    return bytes_ == sizeof(float) ? at<float>(i) : at<double>(i);
  }
  void set(std::ptrdiff_t i, double value) const requires(!std::is_const_v<Void>) {
    if (bytes_ == sizeof(float)) {
      at<float>(i) = static_cast<float>(value);
    } else {
      at<double>(i) = value;
    }
  }

 private:
  template <class T>
  [[nodiscard]] Like<T>& at(std::ptrdiff_t i) const {
    return static_cast<Like<T>*>(data_)[i * stride_];
  }

  Void* data_ = nullptr;
  std::size_t size_ = 0;
  std::ptrdiff_t stride_ = 1;
  std::size_t bytes_ = 0;
};

/// Where the x, y and z of some vectors are: what `interleaved` and `columns` return.
template <class T>
struct Strided3 {
  std::array<T*, 3> first;
  std::size_t size;
  std::ptrdiff_t stride;
};

/// Somebody else's vectors, of floats or doubles in any layout.
template <class Void>
class BasicVectors {
 public:
  BasicVectors() = default;

  template <class T>
  BasicVectors(const Strided3<T>& s)  // NOLINT(*-explicit-*)
      : x_(s.first[0], s.size, s.stride),
        y_(s.first[1], s.size, s.stride),
        z_(s.first[2], s.size, s.stride) {}

  [[nodiscard]] bool given() const { return x_.given(); }
  [[nodiscard]] std::size_t size() const { return x_.size(); }
  [[nodiscard]] Vec3d operator[](std::ptrdiff_t i) const { return {x_[i], y_[i], z_[i]}; }
  void set(std::ptrdiff_t i, const Vec3d& v) const requires(!std::is_const_v<Void>) {
    x_.set(i, v.x);
    y_.set(i, v.y);
    z_.set(i, v.z);
  }

 private:
  BasicNumbers<Void> x_, y_, z_;
};

using Numbers = BasicNumbers<const void>;
using Vectors = BasicVectors<const void>;
using MutableNumbers = BasicNumbers<void>;
using MutableVectors = BasicVectors<void>;

/// `count` vectors that start `stride` numbers apart: x, y, z, x, y, z, ...
template <std::floating_point T>
Strided3<T> interleaved(T* xyz, std::size_t count, std::ptrdiff_t stride = 3) {
  const std::ptrdiff_t step = count > 0 ? 1 : 0;  // An empty array may be null.
  return {{xyz, xyz + step, xyz + 2 * step}, count, stride};
}

/// An array of 3 N numbers, or of N things that are three numbers, such as `Vec3` or `std::array`.
template <std::ranges::contiguous_range Array>
auto interleaved(Array&& array) {
  auto* data = std::ranges::data(array);
  const std::size_t size = std::ranges::size(array);
  if constexpr (std::is_floating_point_v<std::remove_pointer_t<decltype(data)>>) {
    require(size % 3 == 0, size, " numbers are not a list of vectors");
    return interleaved(data, size / 3);
  } else {
    using Number = std::remove_reference_t<decltype((*data)[0])>;
    static_assert(sizeof(*data) == 3 * sizeof(Number));
    return interleaved(reinterpret_cast<Number*>(data), size);
  }
}

/// Three arrays of N numbers.
template <std::ranges::contiguous_range Array>
auto columns(Array&& x, Array&& y, Array&& z) {
  using std::ranges::data;
  using std::ranges::size;
  require(size(x) == size(y) && size(y) == size(z), "the three columns differ in length");
  return Strided3<std::remove_pointer_t<decltype(data(x))>>{
      {data(x), data(y), data(z)}, size(x), 1};
}

}  // namespace cellfmm
