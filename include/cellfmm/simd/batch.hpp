#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

// GCC 12 warns of its own AVX-512 intrinsics, which start from an undefined register on purpose.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop
#else
#include <xsimd/xsimd.hpp>
#endif

#include "cellfmm/core/vec.hpp"

// Code that depends on the instruction set lives in an inline namespace of this name, so that
// source files built with different -march flags link together safely.
#if defined(__AVX512F__)
#define CELLFMM_ISA avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define CELLFMM_ISA avx2_fma
#elif defined(__AVX2__)
#define CELLFMM_ISA avx2
#elif defined(__AVX__)
#define CELLFMM_ISA avx
#elif defined(__SSE4_1__)
#define CELLFMM_ISA sse4
#elif defined(__SSE2__)
#define CELLFMM_ISA sse2
#elif defined(__aarch64__)
#define CELLFMM_ISA neon
#else
#define CELLFMM_ISA generic
#endif

namespace cellfmm::simd::inline CELLFMM_ISA {

template <class T>
using Batch = xsimd::batch<T>;

template <class T>
using Mask = typename Batch<T>::batch_bool_type;

template <class T>
inline constexpr int width = static_cast<int>(Batch<T>::size);

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

inline const char* instruction_set() { return xsimd::default_arch::name(); }

using xsimd::abs;
using xsimd::acos;
using xsimd::all;
using xsimd::any;
using xsimd::atan2;
using xsimd::exp;
using xsimd::fma;   // a * b + c
using xsimd::fms;   // a * b - c
using xsimd::fnma;  // c - a * b
using xsimd::max;
using xsimd::min;
using xsimd::select;
using xsimd::sqrt;

template <class T>
CELLFMM_INLINE Batch<T> load(const T* from) {
  return Batch<T>::load_unaligned(from);
}

template <class T>
CELLFMM_INLINE void store(T* to, const Batch<T>& value) {
  value.store_unaligned(to);
}

/// For an address that is a multiple of the batch's size. Some tunings split other stores in two.
template <class T>
CELLFMM_INLINE void store_aligned(T* to, const Batch<T>& value) {
  value.store_aligned(to);
}

template <class T>
CELLFMM_INLINE void add_to(T* to, const Batch<T>& value) {
  store(to, load(to) + value);
}

template <class T>
CELLFMM_INLINE Vec3<Batch<T>> broadcast(const Vec3<T>& v) {
  return {Batch<T>(v.x), Batch<T>(v.y), Batch<T>(v.z)};
}

/// `value` where `keep` holds and zero elsewhere, even where `value` is not finite.
template <class T>
CELLFMM_INLINE Batch<T> keep_if(const Mask<T>& keep, const Batch<T>& value) {
#if defined(__AVX512F__) || !defined(__SSE2__)
  return select(keep, value, Batch<T>(0));
#else
  return value & Batch<T>(keep.data);  // Cheaper than a blend.
#endif
}

/// 0, 1, 2, ... across the lanes.
template <class T>
CELLFMM_INLINE Batch<T> iota() {
  static constexpr std::array<T, 16> values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(values.data());
}

/// The sum of the lanes.
template <class T>
CELLFMM_INLINE T sum(const Batch<T>& value) {
#if defined(__AVX__) && !defined(__AVX512F__)  // xsimd's horizontal additions take twice as long.
  if constexpr (std::is_same_v<T, float>) {
    __m128 v = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    v += _mm_movehl_ps(v, v);
    return v[0] + v[1];
  } else {
    const __m128d v = _mm256_castpd256_pd128(value) + _mm256_extractf128_pd(value, 1);
    return v[0] + v[1];
  }
#elif XSIMD_VERSION_MAJOR < 9
  return xsimd::hadd(value);
#else
  return xsimd::reduce_add(value);
#endif
}

template <class T>
CELLFMM_INLINE Vec3<T> sum(const Vec3<Batch<T>>& v) {
  return {sum(v.x), sum(v.y), sum(v.z)};
}

/// Bit k is set where lane k holds.
template <class T>
CELLFMM_INLINE unsigned bits(const Mask<T>& mask) {
#if XSIMD_VERSION_MAJOR >= 9
  return static_cast<unsigned>(mask.mask());
#elif defined(__AVX512F__)
  return mask.data;
#else
#if defined(__AVX__)
  if constexpr (std::is_same_v<T, float>) {
    return _mm256_movemask_ps(mask.data);
  }
#endif
  static constexpr std::array<T, 8> powers{1, 2, 4, 8, 16, 32, 64, 128};
  return static_cast<unsigned>(sum(keep_if<T>(mask, load(powers.data()))));
#endif
}

/// The lanes whose bit is set: the reverse of `bits`.
template <class T>
CELLFMM_INLINE Mask<T> lanes_of(unsigned bits) {
  // The bits ride in the mantissa of 1.0, which needs no integer batch of the same width.
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Word one = std::bit_cast<Word>(T{1});
  static constexpr auto single = [] {
    std::array<T, width<T>> values{};
    for (int k = 0; k < width<T>; ++k) {
      values[k] = std::bit_cast<T>(one | Word{1} << k);
    }
    return values;
  }();
  return (Batch<T>(std::bit_cast<T>(one | bits)) & load(single.data())) > Batch<T>(1);
}

#if defined(__SSE2__)
inline constexpr bool has_rsqrt_estimate = true;
#else
inline constexpr bool has_rsqrt_estimate = false;  // NEON's 8 bits gain nothing on division.
#endif

/// 1 / sqrt(x) to 11 bits or more, for x within the range of float.
template <class T>
CELLFMM_INLINE Batch<T> rsqrt_estimate(const Batch<T>& x) {
#if defined(__AVX512F__)  // xsimd 8.1 does not compile its own.
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_maskz_rsqrt14_ps(0xFFFF, x);
  } else {
    return _mm512_maskz_rsqrt14_pd(0xFF, x);
  }
#else
  return xsimd::rsqrt(x);
#endif
}

/// 1 / sqrt(x), to a few units in the last place.
template <class T>
CELLFMM_INLINE Batch<T> rsqrt(const Batch<T>& x) {
  using B = Batch<T>;
  if constexpr (has_rsqrt_estimate && std::is_same_v<T, float>) {
    const B y = rsqrt_estimate(x);
    return fma(y * B(0.5), fnma(x * y, y, B(1)), y);
  } else {
    return B(1) / sqrt(x);
  }
}

}  // namespace cellfmm::simd::inline CELLFMM_ISA
