#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"

namespace cellfmm::detail {

/// Takes a block from each rank of a line to each other, after Bruck and others but in base three:
/// round k sends one message each way, 3^k ranks far. So a line of up to 3^n ranks takes 2n
/// messages, each with about a third of the data, and both directions of a link are used.
///
/// All blocks lie in one buffer of the caller's, who writes and reads them in place.
class LineExchange {
 public:
  /// Plans for `size(from, to)` values between two positions along `axis`. It must be the same
  /// function on all ranks of the line.
  template <class Size>
  void lay_out(const ProcessGrid<3>& ranks, int axis, const Size& size) {
    const int n = ranks.shape()[axis];
    const int here = ranks.coordinates()[axis];
    axis_ = axis;
    messages_.clear();
    copies_.clear();
    outgoing_.assign(n, 0);
    incoming_.assign(n, 0);
    std::size_t end = size(here, here);
    // Of the blocks that go `way` ranks far, each rank holds one at any time. Where this rank's is
    // follows it in `incoming_`, under the position that it will have come from.
    for (int round = 0, stride = 1; round < rounds(n); ++round, stride *= 3) {
      for (const int direction : {1, -1}) {
        const int hop = direction * stride;
        for (const bool sends : {true, false}) {
          const std::size_t begin = end;
          for (int way = -((n - 1) / 2); way <= n / 2; ++way) {
            const int gone = remainder(way, stride);
            if (remainder(way, 3 * stride) - gone == hop) {
              const int from = floor_mod(here - gone - (sends ? 0 : hop), n);
              const std::size_t count = size(from, floor_mod(from + way, n));
              note_place(sends, gone == 0, floor_mod(here + way, n), floor_mod(here - way, n),
                         {0, end, count});
              end += count;
            }
          }
          messages_.push_back({sends ? hop : -hop, begin, end - begin, copies_.size()});
        }
      }
    }
    buffer_size_ = end;
  }

  [[nodiscard]] std::size_t buffer_size() const { return buffer_size_; }

  /// Where the block for a position starts, and where the one from a position will.
  [[nodiscard]] std::size_t outgoing(int to) const { return outgoing_[to]; }
  [[nodiscard]] std::size_t incoming(int from) const { return incoming_[from]; }

  /// On a line of `n` ranks.
  static int rounds(int n) {
    int count = 0;
    for (int reached = 1; reached < n; reached *= 3) {
      ++count;
    }
    return count;
  }

  /// Calls `meanwhile()` in each round, while its messages travel. Collective over all ranks, each
  /// line for itself.
  template <class T, class Meanwhile>
  void run(const ProcessGrid<3>& ranks, T* buffer, const Meanwhile& meanwhile) const {
    const Communicator& comm = ranks.comm();
    const int tags = comm.fresh_tags();
    auto copy = copies_.begin();
    for (std::size_t k = 0; k < messages_.size(); ++k) {
      const Message& m = messages_[k];
      for (; copy < copies_.begin() + m.copies_end; ++copy) {
        std::copy_n(buffer + copy->from, copy->count, buffer + copy->to);
      }
      Int3 peer = ranks.coordinates();
      peer[axis_] += m.peer;
      const auto bytes = std::as_writable_bytes(std::span{buffer + m.begin, m.count});
      const int tag = tags + static_cast<int>(k / 2 % 2);
      if (m.count > 0 && k % 2 == 0) {
        comm.post_send(bytes, ranks.rank_at(peer), tag);
      } else if (m.count > 0) {
        comm.post_receive(bytes, ranks.rank_at(peer), tag);
      }
      if (k % 4 == 3) {
        meanwhile();
        comm.wait();
      }
    }
  }

 private:
  /// Each round has four: sent up, received from below, sent down, and received from above.
  struct Message {
    int peer;  ///< From this rank's position.
    std::size_t begin;
    std::size_t count;
    std::size_t copies_end;
  };

  /// Of a block that is passed on, into its next message.
  struct Copy {
    std::size_t from;
    std::size_t to;
    std::size_t count;
  };

  /// The one that is nearest to zero, for an odd modulus.
  static int remainder(int value, int modulus) {
    return floor_mod(value + modulus / 2, modulus) - modulus / 2;
  }

  void note_place(bool sends, bool is_own, int to, int from, Copy place) {
    if (!sends) {
      incoming_[from] = place.to;
    } else if (is_own) {
      outgoing_[to] = place.to;
    } else {
      place.from = incoming_[from];
      copies_.push_back(place);
    }
  }

  int axis_ = 0;
  std::vector<Message> messages_;
  std::vector<Copy> copies_;
  std::vector<std::size_t> outgoing_;
  std::vector<std::size_t> incoming_;
  std::size_t buffer_size_ = 0;
};

}  // namespace cellfmm::detail
