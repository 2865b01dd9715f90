#pragma once

// Kernels are built from small functions that must melt into their loop at any -O level, and in a
// source file so large that the compiler has stopped inlining of its own accord.
#define CELLFMM_INLINE [[gnu::always_inline]] inline
#define CELLFMM_INLINE_LAMBDA __attribute__((always_inline))
#define CELLFMM_UNROLL _Pragma("GCC unroll 16")
