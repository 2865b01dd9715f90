#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "cellfmm/simd/batch.hpp"

// Transposition between rows in memory, one for each lane, and batches that each hold a column.
// Loads and stores move 128-bit pieces, so that no shuffle has to cross from one piece to another.

namespace cellfmm::simd::inline CELLFMM_ISA {

/// How many columns move together.
template <class T>
inline constexpr int piece_size = 16 / sizeof(T);

template <class T>
using Columns = std::array<Batch<T>, piece_size<T>>;

namespace pieces {

// The compiler's own vectors, as xsimd's versions disagree on what an interleave does.
template <class T, int Lanes>
using Vector [[gnu::vector_size(Lanes * sizeof(T))]] = T;

template <class T, int Lanes, int... Lane>
CELLFMM_INLINE Vector<T, Lanes> gather(const T* const* rows, int column,
                                       std::integer_sequence<int, Lane...> /*lanes*/) {
  if constexpr (Lanes == piece_size<T>) {
    Vector<T, Lanes> piece;
    std::memcpy(&piece, *rows + column, sizeof piece);
    return piece;
  } else {
    constexpr auto half = std::make_integer_sequence<int, Lanes / 2>{};
    return __builtin_shufflevector(gather<T, Lanes / 2>(rows, column, half),
                                   gather<T, Lanes / 2>(rows + Lanes / 2, column, half), Lane...);
  }
}

template <class T, int First, int... Lane>
CELLFMM_INLINE void scatter(T* const* rows, int column, const Batch<T>& value,
                            std::integer_sequence<int, Lane...> lanes) {
  if constexpr (First < width<T>) {
    const auto whole = std::bit_cast<Vector<T, width<T>>>(value);
    const auto piece = __builtin_shufflevector(whole, whole, (First + Lane)...);
    std::memcpy(rows[First] + column, &piece, sizeof piece);
    scatter<T, First + piece_size<T>>(rows, column, value, lanes);
  }
}

/// Interleaves the lower or upper halves of each piece.
template <class T, int Half, int... Lane>
CELLFMM_INLINE Batch<T> interleave(const Batch<T>& a, const Batch<T>& b,
                                   std::integer_sequence<int, Lane...> /*lanes*/) {
  using Whole = Vector<T, width<T>>;
  constexpr int n = piece_size<T>;
  return std::bit_cast<Batch<T>>(__builtin_shufflevector(
      std::bit_cast<Whole>(a), std::bit_cast<Whole>(b),
      (Lane / n * n + Half * n / 2 + Lane % n / 2 + Lane % 2 * width<T>)...));
}

/// Transposes each square of pieces, by perfect shuffles.
template <class T>
CELLFMM_INLINE Columns<T> transposed(Columns<T> x) {
  constexpr int n = piece_size<T>;
  constexpr auto lanes = std::make_integer_sequence<int, width<T>>{};
  CELLFMM_UNROLL
  for (int round = 1; round < n; round *= 2) {
    const Columns<T> old = x;
    CELLFMM_UNROLL
    for (int i = 0; i < n / 2; ++i) {
      x[2 * i] = interleave<T, 0>(old[i], old[i + n / 2], lanes);
      x[2 * i + 1] = interleave<T, 1>(old[i], old[i + n / 2], lanes);
    }
  }
  return x;
}

}  // namespace pieces

/// Lane r of batch c is `rows[r][column + c]`.
template <class T>
CELLFMM_INLINE Columns<T> load_columns(const T* const* rows, int column) {
  Columns<T> x;
  CELLFMM_UNROLL
  for (int i = 0; i < piece_size<T>; ++i) {
    x[i] = std::bit_cast<Batch<T>>(
        pieces::gather<T, width<T>>(rows + i, column, std::make_integer_sequence<int, width<T>>{}));
  }
  return pieces::transposed<T>(x);
}

/// The reverse of `load_columns`.
template <class T>
CELLFMM_INLINE void store_columns(T* const* rows, int column, const Columns<T>& columns) {
  const Columns<T> x = pieces::transposed<T>(columns);
  CELLFMM_UNROLL
  for (int i = 0; i < piece_size<T>; ++i) {
    pieces::scatter<T, 0>(rows + i, column, x[i], std::make_integer_sequence<int, piece_size<T>>{});
  }
}

}  // namespace cellfmm::simd::inline CELLFMM_ISA
