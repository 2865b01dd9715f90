#pragma once

#include <array>
#include <cstddef>

#include "cellfmm/simd/batch.hpp"

namespace cellfmm::simd::inline CELLFMM_ISA {

/// A row-major matrix that somebody else owns.
template <class T>
struct MatrixView {
  T* data;
  std::ptrdiff_t stride;

  [[nodiscard]] T* row(std::ptrdiff_t i) const { return data + i * stride; }
  [[nodiscard]] MatrixView from(std::ptrdiff_t i, std::ptrdiff_t j) const {
    return {row(i) + j, stride};
  }
};

/// C is `rows` x `columns`, and `inner` is the length of the sum.
struct ProductShape {
  int rows;
  int columns;  ///< A multiple of the SIMD width.
  int inner;
};

enum class Write : bool { overwrite, add };

namespace tiles {

template <class T, int Rows, int Batches>
void multiply(int inner, MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c,
              Write write) {
  std::array<std::array<Batch<T>, Batches>, Rows> sums;
  CELLFMM_UNROLL
  for (int i = 0; i < Rows; ++i) {
    CELLFMM_UNROLL
    for (int j = 0; j < Batches; ++j) {
      sums[i][j] = write == Write::add ? load(c.row(i) + j * width<T>) : Batch<T>(0);
    }
  }
  for (int k = 0; k < inner; ++k) {
    __builtin_prefetch(b.row(k) + 2048 / sizeof(T));  // M2L streams its tables from a far cache.
    CELLFMM_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> factor(a.row(i)[k]);
      CELLFMM_UNROLL
      for (int j = 0; j < Batches; ++j) {
        sums[i][j] = fma(factor, load(b.row(k) + j * width<T>), sums[i][j]);
      }
    }
  }
  CELLFMM_UNROLL
  for (int i = 0; i < Rows; ++i) {
    CELLFMM_UNROLL
    for (int j = 0; j < Batches; ++j) {
      store(c.row(i) + j * width<T>, sums[i][j]);
    }
  }
}

/// A strip of C, in tiles of `Rows` rows and then one smaller tile.
template <class T, int Rows, int Batches>
void multiply_strip(int rows, int inner, MatrixView<const T> a, MatrixView<const T> b,
                    MatrixView<T> c, Write write) {
  int i = 0;
  for (; i + Rows <= rows; i += Rows) {
    multiply<T, Rows, Batches>(inner, a.from(i, 0), b, c.from(i, 0), write);
  }
  if constexpr (Rows > 1) {
    if (i < rows) {
      multiply_strip<T, Rows - 1, Batches>(rows - i, inner, a.from(i, 0), b, c.from(i, 0), write);
    }
  }
}

}  // namespace tiles

/// C = A B or C += A B, for matrices that fit in cache. Lanes run along the rows of B and C.
template <class T>
void multiply(ProductShape shape, MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c,
              Write write) {
  constexpr int rows = 6;
  constexpr int widest = registers == 32 ? 3 : 2;
  int j = 0;
  for (; j + widest * width<T> <= shape.columns; j += widest * width<T>) {
    tiles::multiply_strip<T, rows, widest>(shape.rows, shape.inner, a, b.from(0, j), c.from(0, j),
                                           write);
  }
  if (shape.columns - j == 2 * width<T>) {
    tiles::multiply_strip<T, rows, 2>(shape.rows, shape.inner, a, b.from(0, j), c.from(0, j),
                                      write);
  } else if (j < shape.columns) {
    tiles::multiply_strip<T, rows, 1>(shape.rows, shape.inner, a, b.from(0, j), c.from(0, j),
                                      write);
  }
}

}  // namespace cellfmm::simd::inline CELLFMM_ISA
