#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// An array that threads add to without conflict. Each has a copy of its own, of which only the
/// parts that it announces take memory or time. Thread 0's copy is the total.
template <class Real>
class ThreadSums {
 public:
  /// Makes room for `size` values and the current number of threads. All are zero afterwards.
  void reset(std::size_t size) {
    size_ = round_up(size, chunk);
    copies_.resize(thread_count());
    for (Copy& copy : copies_) {
      if (copy.touched.size() * chunk < size_) {
        copy = Copy(round_up(size_ + size_ / 16, chunk));
      }
    }
    parallel([&](Worker worker) {
      const Range mine = worker.share(static_cast<std::int64_t>(size_ / chunk));
      reduce(mine);  // Anything left over from a step that was cut short.
      std::fill(total() + mine.begin * chunk, total() + mine.end * chunk, Real{0});
    });
  }

  [[nodiscard]] Real* total() const { return copies_[0].values; }

  /// The worker's copy, of which it may change [begin, end) until the next `reduce`.
  Real* claim(const Worker& worker, std::size_t begin, std::size_t end) {
    Copy& copy = copies_[worker.index];
    if (begin < end) {
      std::fill(copy.touched.data() + begin / chunk, copy.touched.data() + (end - 1) / chunk + 1,
                1);
    }
    return copy.values;
  }

  /// Moves all copies into the total, in a fixed order. Every thread of a region calls it, between
  /// barriers.
  void reduce(const Worker& worker) {
    // Chunks are dealt in turn, as the touched ones lie together.
    for (int c = worker.index; c < static_cast<int>(size_ / chunk); c += worker.count) {
      reduce(Range{c, c + 1});
    }
  }

 private:
  static constexpr std::size_t chunk = 1024;

  struct Copy {
    Copy() = default;
    // The pages of calloc take no memory until they are written to.
    explicit Copy(std::size_t size)
        : memory(std::calloc(size + line_size<Real>, sizeof(Real))), touched(size / chunk) {
      if (!memory) {
        throw std::bad_alloc();
      }
      void* start = memory.get();
      std::size_t space = size * sizeof(Real) + alignment;
      values = static_cast<Real*>(std::align(alignment, size * sizeof(Real), start, space));
    }

    struct Free {
      void operator()(void* p) const { std::free(p); }
    };
    std::unique_ptr<void, Free> memory;
    Real* values = nullptr;
    std::vector<std::uint8_t> touched;
  };

  void reduce(Range chunks) {
    for (std::size_t t = 1; t < copies_.size(); ++t) {
      for (int c = chunks.begin; c < chunks.end; ++c) {
        if (copies_[t].touched[c] != 0) {
          copies_[t].touched[c] = 0;
          Real* from = copies_[t].values + c * chunk;
          Real* to = total() + c * chunk;
#pragma omp simd
          for (std::size_t i = 0; i < chunk; ++i) {
            to[i] += from[i];
            from[i] = 0;
          }
        }
      }
    }
  }

  std::size_t size_ = 0;
  std::vector<Copy> copies_;
};

}  // namespace cellfmm
