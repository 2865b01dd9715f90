#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/aligned.hpp"

namespace cellfmm {

/// Moves items to other ranks: plan once, then move each array that describes them. Items with the
/// same destination stay in order, so a group of adjacent atoms arrives as one. All calls are
/// collective. Planning takes an all-to-all; for items that stay nearby, see `Relay`.
class Migration {
 public:
  explicit Migration(Communicator comm) : comm_(std::move(comm)) {}

  /// `destinations[i]` is the rank that item i goes to. Throws on all ranks if one is no rank.
  void plan(std::span<const int> destinations) {
    sent_.assign(comm_.size(), 0);
    received_.resize(comm_.size());
    leaving_.clear();
    size_ = destinations.size();
    for (int i = 0; i < std::ssize(destinations); ++i) {
      if (!Range{0, comm_.size()}.contains(destinations[i])) {
        sent_.assign(comm_.size(), -1);  // Tells every rank.
        break;
      }
      if (destinations[i] != comm_.rank()) {
        leaving_.push_back({i, destinations[i], sent_[destinations[i]]++});
      }
    }
    comm_.all_to_all(sent_, received_);
    require(std::ranges::min(received_) >= 0, "an item's destination is not one of the ",
            comm_.size(), " ranks");
    std::vector<int> first(comm_.size());
    std::exclusive_scan(sent_.begin(), sent_.end(), first.begin(), 0);
    for (Leaver& leaver : leaving_) {
      leaver.place += first[leaver.rank];
    }
  }

  /// Afterwards `values` holds the items that stayed, then those that came, by rank of origin.
  template <class T>
  void move(std::vector<T>& values) const {
    require(values.size() == size_, "the array does not have a value for each planned item");
    std::vector<T> outgoing(leaving_.size());
    for (std::size_t k = 0; k < leaving_.size(); ++k) {
      outgoing[leaving_[k].place] = values[leaving_[k].index];
      const Range run = stayers_after(k);
      std::copy(values.data() + run.begin, values.data() + run.end,
                values.data() + run.begin - k - 1);
    }
    resize_snugly(values, size_after());
    exchange(outgoing.data(), sent_, values.data() + stayers(), received_);
  }

  /// The reverse of `move`: sends a value for each item back to where that item came from.
  template <class T>
  void move_back(std::vector<T>& values) const {
    require(values.size() == size_after(), "the array does not have a value for each item here");
    std::vector<T> returning(leaving_.size());
    exchange(values.data() + stayers(), received_, returning.data(), sent_);
    values.resize(size_);
    for (std::size_t k = leaving_.size(); k-- > 0;) {
      const Range run = stayers_after(k);
      std::copy_backward(values.data() + run.begin - k - 1, values.data() + run.end - k - 1,
                         values.data() + run.end);
    }
    for (const Leaver& leaver : leaving_) {
      values[leaver.index] = returning[leaver.place];
    }
  }

 private:
  struct Leaver {
    int index;
    int rank;
    int place;  ///< Among all leavers, sorted by rank.
  };

  [[nodiscard]] std::size_t stayers() const { return size_ - leaving_.size(); }
  [[nodiscard]] std::size_t size_after() const {
    return stayers() + std::reduce(received_.begin(), received_.end(), std::size_t{});
  }

  /// The items between leaver k and the next.
  [[nodiscard]] Range stayers_after(std::size_t k) const {
    return {leaving_[k].index + 1,
            k + 1 < leaving_.size() ? leaving_[k + 1].index : static_cast<int>(size_)};
  }

  template <class T>
  void exchange(const T* from, std::span<const int> sent, T* to,
                std::span<const int> received) const {
    static_assert(std::is_trivially_copyable_v<T>);
    constexpr int tag = 2;
    for (int r = 0; r < comm_.size(); from += sent[r], to += received[r], ++r) {
      if (received[r] > 0) {
        comm_.post_receive(std::as_writable_bytes(std::span(to, received[r])), r, tag);
      }
      if (sent[r] > 0) {
        comm_.post_send(std::as_bytes(std::span(from, sent[r])), r, tag);
      }
    }
    comm_.wait();
  }

  Communicator comm_;
  std::size_t size_ = 0;
  std::vector<Leaver> leaving_;
  std::vector<int> sent_;
  std::vector<int> received_;
};

}  // namespace cellfmm
