#pragma once

// A project with many source files can compile the large class templates once. It defines
// CELLFMM_EXTERN_INSTANCES everywhere, and instantiates each for float and double in one file.

#if defined(CELLFMM_EXTERN_INSTANCES)
#define CELLFMM_INSTANCES(Name, ...)                            \
  extern template class Name<float __VA_OPT__(, ) __VA_ARGS__>; \
  extern template class Name<double __VA_OPT__(, ) __VA_ARGS__>
#else
#define CELLFMM_INSTANCES(Name, ...) static_assert(true)
#endif

// Marks the entry points of those classes. A function that might be inlined is compiled again even
// where it is declared extern.
#define CELLFMM_ENTRY [[gnu::noinline]]
