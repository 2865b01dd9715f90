#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"

namespace cellfmm::detail {

/// Takes a block from each rank of a line to each other, after Bruck and others but in base three:
/// round k sends one message each way, 3^k ranks far. So a line of up to 3^n ranks takes 2n
/// messages, each with about a third of the data, and both directions of a link are used.
///
/// All blocks lie in one buffer of the caller's, who writes and reads them in place. The messages
/// of two rounds overlap in it, so that a line of up to 8 ranks passes blocks on without a copy.
class LineExchange {
 public:
  /// Plans for `size(from, to)` values between two positions along `axis`. It must be the same
  /// function on all ranks of the line.
  template <class Size>
  void lay_out(const ProcessGrid<3>& ranks, int axis, const Size& size) {
    const int n = ranks.shape()[axis];
    const int here = ranks.coordinates()[axis];
    axis_ = axis;
    rounds_.assign(rounds(n), {});
    outgoing_.assign(n, 0);
    incoming_.assign(n, 0);
    buffer_size_ = size(here, here);
    for (int first = 0, unit = 1; first < rounds(n); first += 2, unit *= 9) {
      lay_out_pair(std::span{rounds_}.subspan(first), unit, here, size);
    }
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
    for (const Round& round : rounds_) {
      for (const Copy& copy : round.copies) {
        std::copy_n(buffer + copy.from, copy.count, buffer + copy.to);
      }
      for (int k = 0; k < 4; ++k) {
        const Message& m = round.messages[k];
        Int3 peer = ranks.coordinates();
        peer[axis_] += m.peer;
        const auto bytes = std::as_writable_bytes(std::span{buffer + m.begin, buffer + m.end});
        if (!bytes.empty() && k % 2 == 0) {
          comm.post_send(bytes, ranks.rank_at(peer), tags + k / 2);
        } else if (!bytes.empty()) {
          comm.post_receive(bytes, ranks.rank_at(peer), tags + k / 2);
        }
      }
      meanwhile();
      comm.wait();
    }
  }

 private:
  struct Message {
    int peer;  ///< From this rank's position.
    std::size_t begin;
    std::size_t end;
  };

  /// Of a block that is passed on, into its next message.
  struct Copy {
    std::size_t from;
    std::size_t to;
    std::size_t count;
  };

  struct Round {
    std::vector<Copy> copies;
    /// Sent up, received from below, sent down, and received from above.
    std::array<Message, 4> messages;
  };

  /// Two rounds move a block by one digit, from -4 to 4, of its way in base nine. A shelf has the
  /// blocks with one digit, once they have gone so far of it.
  struct Shelf {
    int digit;
    int gone;
  };

  // clang-format off
  static constexpr std::array<Shelf, 21> shelves{{
      {4, 0}, {1, 0}, {-2, 0},     {-4, 0}, {-1, 0}, {2, 0},
      {-4, -1}, {-1, -1}, {2, -1}, {3, 0},  {4, 1}, {1, 1}, {-2, 1},  {-3, 0},  {-4, -1},
      {2, 2}, {3, 3}, {4, 4},      {-2, -2}, {-3, -3}, {-4, -4}}};
  // clang-format on

  /// Each message of the two rounds is three shelves in a row, from these.
  static constexpr std::array<std::array<int, 4>, 2> first_shelves{
      {{0, 10, 3, 6}, {8, 15, 12, 18}}};

  /// No order of the shelves joins all that the second round sends, so this one is there twice.
  static constexpr int repeated_shelf = 14;

  /// The one that is nearest to zero, for an odd modulus.
  static int remainder(int value, int modulus) {
    return floor_mod(value + modulus / 2, modulus) - modulus / 2;
  }

  /// Plans the first two of `rounds`, or the only one, for the digit that counts `unit` ranks.
  ///
  /// Of the blocks that go `way` ranks far, each rank holds one at any time. Where this rank's is
  /// follows it in `incoming_`, under the position that it will have come from.
  template <class Size>
  void lay_out_pair(std::span<Round> rounds, int unit, int here, const Size& size) {
    const int n = static_cast<int>(incoming_.size());
    std::array<std::size_t, shelves.size() + 1> starts{buffer_size_};
    for (int k = 0; k < std::ssize(shelves); ++k) {
      for (int way = -((n - 1) / 2); way <= n / 2; ++way) {
        const int before = remainder(way, unit);
        if (remainder(way, 9 * unit) - before != shelves[k].digit * unit) {
          continue;
        }
        const int from = floor_mod(here - before - shelves[k].gone * unit, n);
        const std::size_t count = size(from, floor_mod(from + way, n));
        std::size_t& place = incoming_[floor_mod(here - way, n)];
        if (shelves[k].gone == 0 && before == 0) {
          outgoing_[floor_mod(here + way, n)] = buffer_size_;
        } else if (shelves[k].gone == 0 || k == repeated_shelf) {
          rounds[k == repeated_shelf ? 1 : 0].copies.push_back({place, buffer_size_, count});
        }
        place = buffer_size_;
        buffer_size_ += count;
      }
      starts[k + 1] = buffer_size_;
    }
    for (int r = 0; r < 2 && r < std::ssize(rounds); ++r) {
      for (int k = 0; k < 4; ++k) {
        const int first = first_shelves[r][k];
        const int hop = r == 0 ? unit : 3 * unit;
        rounds[r].messages[k] = {k % 3 == 0 ? hop : -hop, starts[first], starts[first + 3]};
      }
    }
  }

  int axis_ = 0;
  std::vector<Round> rounds_;
  std::vector<std::size_t> outgoing_;
  std::vector<std::size_t> incoming_;
  std::size_t buffer_size_ = 0;
};

}  // namespace cellfmm::detail
