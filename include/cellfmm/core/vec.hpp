#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <ostream>
#include <type_traits>

#include "cellfmm/core/inlining.hpp"

namespace cellfmm {

/// Three components of any arithmetic type, SIMD batches included.
template <class T>
struct Vec3 {
  T x, y, z;

  constexpr T& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr const T& operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

  CELLFMM_INLINE constexpr Vec3& operator+=(const Vec3& b) { return *this = *this + b; }
  CELLFMM_INLINE constexpr Vec3& operator-=(const Vec3& b) { return *this = *this - b; }
  CELLFMM_INLINE constexpr Vec3& operator*=(const T& s) { return *this = *this * s; }

  CELLFMM_INLINE friend constexpr Vec3 operator+(const Vec3& a, const Vec3& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  CELLFMM_INLINE friend constexpr Vec3 operator-(const Vec3& a, const Vec3& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  CELLFMM_INLINE friend constexpr Vec3 operator-(const Vec3& a) { return {-a.x, -a.y, -a.z}; }
  CELLFMM_INLINE friend constexpr Vec3 operator*(const Vec3& a, const T& s) {
    return {a.x * s, a.y * s, a.z * s};
  }
  CELLFMM_INLINE friend constexpr Vec3 operator*(const T& s, const Vec3& a) { return a * s; }
  CELLFMM_INLINE friend constexpr Vec3 operator/(const Vec3& a, const T& s) {
    return {a.x / s, a.y / s, a.z / s};
  }
  friend constexpr bool operator==(const Vec3& a, const Vec3& b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
  }
  friend std::ostream& operator<<(std::ostream& out, const Vec3& a) {
    return out << a.x << ',' << a.y << ',' << a.z;
  }
};

using Vec3d = Vec3<double>;
using Int3 = Vec3<int>;

template <class To, class From>
CELLFMM_INLINE constexpr Vec3<To> vec_cast(const Vec3<From>& a) {
  return {static_cast<To>(a.x), static_cast<To>(a.y), static_cast<To>(a.z)};
}

template <class T>
CELLFMM_INLINE constexpr T dot(const Vec3<T>& a, const Vec3<T>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class T>
CELLFMM_INLINE constexpr Vec3<T> cross(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class T>
CELLFMM_INLINE constexpr T norm2(const Vec3<T>& a) {
  return dot(a, a);
}

CELLFMM_INLINE double norm(const Vec3d& a) { return std::sqrt(norm2(a)); }

inline bool is_finite(const Vec3d& a) {
  return std::isfinite(a.x) && std::isfinite(a.y) && std::isfinite(a.z);
}

/// The number of points in a grid of this shape.
constexpr std::int64_t product(const Int3& n) { return std::int64_t{n.x} * n.y * n.z; }

/// Division that rounds towards minus infinity; `b` is positive.
constexpr int floor_div(int a, int b) { return a / b - (a % b < 0 ? 1 : 0); }

/// The remainder in [0, b); `b` is positive.
constexpr int floor_mod(int a, int b) { return a - b * floor_div(a, b); }

/// The least multiple of `step` that is not below `n`.
template <class Int>
constexpr Int round_up(Int n, std::type_identity_t<Int> step) {
  return (n + step - 1) / step * step;
}

/// A 3 x 3 matrix, by rows. Vectors are rows too, and multiply from the left.
struct Mat3 {
  std::array<Vec3d, 3> rows{};

  static constexpr Mat3 diagonal(const Vec3d& d) {
    return {{{{d.x, 0, 0}, {0, d.y, 0}, {0, 0, d.z}}}};
  }
  static constexpr Mat3 identity() { return diagonal({1, 1, 1}); }

  constexpr Vec3d& operator[](int row) { return rows[row]; }
  constexpr const Vec3d& operator[](int row) const { return rows[row]; }

  CELLFMM_INLINE constexpr Mat3& operator+=(const Mat3& b) { return *this = *this + b; }

  CELLFMM_INLINE friend constexpr Mat3 operator+(const Mat3& a, const Mat3& b) {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}};
  }
  friend constexpr Mat3 operator-(const Mat3& a, const Mat3& b) { return a + b * -1.0; }
  CELLFMM_INLINE friend constexpr Mat3 operator*(const Mat3& a, double s) {
    return {{a[0] * s, a[1] * s, a[2] * s}};
  }
  CELLFMM_INLINE friend constexpr Vec3d operator*(const Vec3d& v, const Mat3& m) {
    return v.x * m[0] + v.y * m[1] + v.z * m[2];
  }
  friend constexpr Mat3 operator*(const Mat3& a, const Mat3& b) {
    return {{a[0] * b, a[1] * b, a[2] * b}};
  }
  friend constexpr bool operator==(const Mat3& a, const Mat3& b) { return a.rows == b.rows; }
};

CELLFMM_INLINE constexpr Mat3 outer(const Vec3d& a, const Vec3d& b) {
  return {{a.x * b, a.y * b, a.z * b}};
}

constexpr Mat3 transpose(const Mat3& m) {
  return {{{{m[0].x, m[1].x, m[2].x}, {m[0].y, m[1].y, m[2].y}, {m[0].z, m[1].z, m[2].z}}}};
}

constexpr Mat3 symmetrised(const Mat3& m) { return (m + transpose(m)) * 0.5; }

constexpr double trace(const Mat3& m) { return m[0].x + m[1].y + m[2].z; }

constexpr double determinant(const Mat3& m) { return dot(m[0], cross(m[1], m[2])); }

constexpr Mat3 inverse(const Mat3& m) {
  const Mat3 cofactors{{cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])}};
  return transpose(cofactors) * (1 / determinant(m));
}

}  // namespace cellfmm
