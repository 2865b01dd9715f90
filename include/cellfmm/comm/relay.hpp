#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/comm/process_grid.hpp"
#include "cellfmm/core/aligned.hpp"

namespace cellfmm {

/// Moves items to nearby ranks through face neighbours alone: along x, then y, then z. It needs no
/// collective and no table of the ranks, which `Migration` does. Items with the same origin and
/// destination stay in order and together, so a group of adjacent atoms arrives as one.
class Relay {
 public:
  explicit Relay(ProcessGrid<3> grid) : grid_(std::move(grid)), here_(grid_.coordinates()) {}

  /// The hops along each axis from this rank to the one at `position`. Not collective.
  [[nodiscard]] Int3 hops_to(const Int3& position) const {
    return {std::abs(way(0, position)), std::abs(way(1, position)), std::abs(way(2, position))};
  }

  /// `destinations[i]` is the rank that item i goes to, and `items.for_each_array(visit)` visits
  /// the vectors that describe them. Afterwards these hold the items that stayed, then those that
  /// came. `hops` is the same on all ranks, and no less than any item needs. Collective.
  template <class Items>
  void move(std::span<const int> destinations, const Int3& hops, Items& items) {
    leaving_.clear();
    for (int i = 0, rank = grid_.comm().rank(); i < std::ssize(destinations); ++i) {
      if (destinations[i] != rank) {
        leaving_.push_back(i);
      }
    }
    record_ = sizeof(int);
    items.for_each_array([&](const auto& array) { record_ += sizeof array[0]; });
    resize_snugly(held_, leaving_.size() * record_);
    write(destinations, 0);
    std::size_t at = sizeof(int);
    items.for_each_array([&](auto& array) {
      write(array, std::exchange(at, at + sizeof array[0]));
      close_gaps(array);
    });
    for (int axis = 0; axis < 3; ++axis) {
      for (int hop = 0; hop < std::min(hops[axis], grid_.shape()[axis] / 2); ++hop) {
        pass_on(axis);
      }
    }
    at = sizeof(int);
    items.for_each_array(
        [&](auto& array) { append(array, std::exchange(at, at + sizeof array[0])); });
  }

 private:
  /// The signed hops along the shorter way round; upwards if both are as long.
  [[nodiscard]] int way(int axis, const Int3& position) const {
    const int n = grid_.shape()[axis];
    const int up = floor_mod(position[axis] - here_[axis], n);
    return 2 * up <= n ? up : up - n;
  }

  template <class Array>
  void write(const Array& array, std::size_t at) {
    static_assert(std::is_trivially_copyable_v<typename Array::value_type>);
    for (std::size_t k = 0; k < leaving_.size(); ++k) {
      std::memcpy(&held_[k * record_ + at], &array[leaving_[k]], sizeof array[0]);
    }
  }

  template <class Array>
  void close_gaps(Array& array) const {
    for (std::size_t k = 0; k < leaving_.size(); ++k) {
      const std::size_t end = k + 1 < leaving_.size() ? leaving_[k + 1] : array.size();
      std::copy(array.data() + leaving_[k] + 1, array.data() + end, array.data() + leaving_[k] - k);
    }
    array.resize(array.size() - leaving_.size());
  }

  template <class Array>
  void append(Array& array, std::size_t at) const {
    const std::size_t stayed = array.size();
    resize_snugly(array, stayed + held_.size() / record_);
    for (std::size_t i = stayed; i < array.size(); ++i, at += record_) {
      std::memcpy(static_cast<void*>(&array[i]), &held_[at], sizeof array[0]);
    }
  }

  /// One hop for each record that has not reached its place along this axis.
  void pass_on(int axis) {
    std::size_t kept = 0;
    for (std::vector<std::byte>& records : outgoing_) {
      records.clear();
    }
    for (std::size_t at = 0; at < held_.size(); at += record_) {
      const std::byte* record = &held_[at];
      int destination = 0;
      std::memcpy(&destination, record, sizeof destination);
      if (const int hops = way(axis, grid_.coordinates_of(destination)); hops != 0) {
        std::vector<std::byte>& records = outgoing_[hops > 0 ? 0 : 1];
        records.insert(records.end(), record, record + record_);
      } else {
        std::memmove(&held_[std::exchange(kept, kept + record_)], record, record_);
      }
    }
    const Communicator& comm = grid_.comm();
    const int tag = comm.fresh_tags();
    const int ways = grid_.shape()[axis] == 2 ? 1 : 2;
    const auto exchange = [&](const auto& sent, const auto& received) {
      for (int k = 0; k < ways; ++k) {
        Int3 step{};
        step[axis] = 1 - 2 * k;
        if (const std::span<std::byte> bytes = received(k); !bytes.empty()) {
          comm.post_receive(bytes, grid_.rank_at(here_ - step), tag + k);
        }
        if (const std::span<const std::byte> bytes = sent(k); !bytes.empty()) {
          comm.post_send(bytes, grid_.rank_at(here_ + step), tag + k);
        }
      }
      comm.wait();
    };
    const std::array<std::uint64_t, 2> going{outgoing_[0].size(), outgoing_[1].size()};
    std::array<std::uint64_t, 2> coming{};
    exchange(
        [&](int k) {
          return std::as_bytes(std::span{&going[k], 1});
        },
        [&](int k) {
          return std::as_writable_bytes(std::span{&coming[k], 1});
        });
    resize_snugly(held_, kept + coming[0] + coming[1]);
    exchange([&](int k) { return std::span{outgoing_[k]}; },
             [&](int k) { return std::span{held_}.subspan(kept + k * coming[0], coming[k]); });
  }

  ProcessGrid<3> grid_;
  Int3 here_;
  std::vector<int> leaving_;
  std::size_t record_ = 0;  ///< The bytes of a destination and of an item's values.
  std::vector<std::byte> held_;
  std::array<std::vector<std::byte>, 2> outgoing_;  ///< Upwards and downwards.
};

}  // namespace cellfmm
