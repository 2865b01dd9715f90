#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace cellfmm::detail {

/// A hash table from an atom's id to its slots, of which periodic images may give it several.
class SlotIndex {
 public:
  void reset(std::size_t entries) {
    table_.assign(std::bit_ceil(2 * entries + 2), Entry{});
    shift_ = 64 - std::countr_zero(table_.size());
  }

  void insert(std::int64_t id, int slot) {
    std::size_t at = home(id);
    while (table_[at].slot >= 0) {
      at = next(at);
    }
    table_[at] = {id, slot};
  }

  template <class Visit>
  void for_each_slot(std::int64_t id, const Visit& visit) const {
    for (std::size_t at = home(id); table_[at].slot >= 0; at = next(at)) {
      if (table_[at].id == id) {
        visit(table_[at].slot);
      }
    }
  }

 private:
  struct Entry {
    std::int64_t id = 0;
    int slot = -1;
  };

  /// Knuth's multiplicative hash.
  [[nodiscard]] std::size_t home(std::int64_t id) const {
    return static_cast<std::uint64_t>(id) * 0x9E3779B97F4A7C15U >> shift_;
  }
  [[nodiscard]] std::size_t next(std::size_t at) const { return (at + 1) & (table_.size() - 1); }

  std::vector<Entry> table_;
  int shift_ = 63;
};

}  // namespace cellfmm::detail
