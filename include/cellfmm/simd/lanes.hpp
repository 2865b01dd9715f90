#pragma once

#include <array>
#include <utility>

#include "cellfmm/core/vec.hpp"
#include "cellfmm/simd/batch.hpp"

// Moves scattered values into and out of the lanes of a batch. Plain loads and inserts are used:
// the gather instructions are slower on many processors, and missing on others.
namespace cellfmm::simd::inline CELLFMM_ISA {

template <class T, class Value, int... Lane>
CELLFMM_INLINE Batch<T> from_lanes(const Value& value, std::integer_sequence<int, Lane...>) {
  using Native [[gnu::vector_size(sizeof(Batch<T>))]] = T;
  return Batch<T>(typename Batch<T>::register_type(Native{value(Lane)...}));
}

/// The batch with `value(k)` in lane k.
template <class T, class Value>
CELLFMM_INLINE Batch<T> from_lanes(const Value& value) {
  return from_lanes<T>(value, std::make_integer_sequence<int, width<T>>{});
}

/// Lane k gets `from[index[k]]`.
template <class T>
CELLFMM_INLINE Batch<T> gather(const T* from, const int* index) {
  return from_lanes<T>([=](int lane) { return from[index[lane]]; });
}

template <class T>
CELLFMM_INLINE Vec3<Batch<T>> gather(const Vec3<T>* from, const int* index) {
  return {from_lanes<T>([=](int lane) { return from[index[lane]].x; }),
          from_lanes<T>([=](int lane) { return from[index[lane]].y; }),
          from_lanes<T>([=](int lane) { return from[index[lane]].z; })};
}

/// Calls `take(k, vector)` with the vector in each lane k, in order.
template <class T, class Take>
CELLFMM_INLINE void for_each_lane(const Vec3<Batch<T>>& value, const Take& take) {
  std::array<T, width<T>> x, y, z;
  store(x.data(), value.x);
  store(y.data(), value.y);
  store(z.data(), value.z);
  CELLFMM_UNROLL
  for (int lane = 0; lane < width<T>; ++lane) {
    take(lane, Vec3<T>{x[lane], y[lane], z[lane]});
  }
}

/// `to[index[k]]` gets lane k.
template <class T>
CELLFMM_INLINE void scatter(Vec3<T>* to, const int* index, const Vec3<Batch<T>>& value) {
  for_each_lane<T>(value, [=](int lane, const Vec3<T>& v) { to[index[lane]] = v; });
}

/// A sum of outer products, kept lane by lane until it is asked for.
template <class T>
class OuterSum {
 public:
  CELLFMM_INLINE void add(const Vec3<Batch<T>>& a, const Vec3<Batch<T>>& b) {
    rows_.x += a.x * b;
    rows_.y += a.y * b;
    rows_.z += a.z * b;
  }

  [[nodiscard]] Mat3 total() const {
    return {{vec_cast<double>(sum(rows_.x)), vec_cast<double>(sum(rows_.y)),
             vec_cast<double>(sum(rows_.z))}};
  }

 private:
  Vec3<Vec3<Batch<T>>> rows_{broadcast<T>({}), broadcast<T>({}), broadcast<T>({})};
};

}  // namespace cellfmm::simd::inline CELLFMM_ISA
