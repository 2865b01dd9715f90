#pragma once

#include "cellfmm/simd/batch.hpp"

// For loops that are short of both registers and load ports. These emit no instruction of their
// own; they only take a choice away from the compiler.

namespace cellfmm::simd::inline CELLFMM_ISA {

/// `value`, computed here: it is not fused into the instructions that use it.
template <class T>
CELLFMM_INLINE Batch<T> unfused(const Batch<T>& value) {
  auto held = value.data;
#if defined(__SSE2__)
  asm("" : "+v"(held));
#endif
  return held;
}

/// A load that is not repeated as the memory operand of each instruction that uses it.
template <class T>
CELLFMM_INLINE Batch<T> load_once(const T* from) {
  return unfused(load(from));
}

/// Where registers are few, stops what was loaded through `pointer` from being held in them.
template <class T>
CELLFMM_INLINE void forget_loads(const T*& pointer) {
  if constexpr (registers < 32) {
    asm("" : "+r"(pointer));
  }
}

}  // namespace cellfmm::simd::inline CELLFMM_ISA
