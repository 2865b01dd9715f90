#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace cellfmm {

/// A cache line, and the widest SIMD register.
inline constexpr std::size_t alignment = 64;

/// Values in a cache line. Stored arrays are padded to this, whatever the instruction set.
template <class T>
inline constexpr int line_size = static_cast<int>(alignment / sizeof(T));

template <class T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <class U>
  explicit AlignedAllocator(const AlignedAllocator<U>& /*other*/) {}

  T* allocate(std::size_t n) {
    return static_cast<T*>(::operator new (n * sizeof(T), std::align_val_t{alignment}));
  }
  void deallocate(T* p, std::size_t /*n*/) { ::operator delete (p, std::align_val_t{alignment}); }

  friend bool operator==(const AlignedAllocator&, const AlignedAllocator&) = default;
};

template <class T>
using AlignedVector = std::vector<T, AlignedAllocator<T>>;

/// Resizes an array whose length wanders from sort to sort. It grows with a little room to spare,
/// where `std::vector` would double.
template <class Vector>
void resize_snugly(Vector& values, std::size_t size) {
  if (size > values.capacity()) {
    values.reserve(size + size / 16);
  }
  values.resize(size);
}

}  // namespace cellfmm
