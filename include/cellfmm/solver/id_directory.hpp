#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/comm/migration.hpp"

namespace cellfmm::detail {

/// Deals keys to some parts, evenly even if the keys have a stride.
inline int part_for_key(std::int64_t key, int parts) {
  const std::uint64_t hash = static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15U >> 32;
  return static_cast<int>(hash * parts >> 32);
}

/// Plans `migration` by `destination(item)`, and moves the items. Collective.
template <class T, class Destination>
void send(Migration& migration, std::vector<T>& items, const Destination& destination) {
  std::vector<int> destinations(items.size());
  std::transform(items.begin(), items.end(), destinations.begin(), destination);
  migration.plan(destinations);
  migration.move(items);
}

/// Finds particles by the caller's ids, on whichever rank they are.
class IdDirectory {
 public:
  explicit IdDirectory(const Communicator& comm) : comm_(comm), migration_(comm) {}

  /// This rank's particles have the `ids`, and the numbers from `first` on. Replaces each id in
  /// `wanted` with its number. Throws if an id is repeated or unknown. Collective.
  void look_up(std::span<const std::int64_t> ids, std::int64_t first,
               std::vector<std::int64_t>& wanted) {
    entries_.resize(ids.size());
    for (std::int64_t i = 0; i < std::ssize(ids); ++i) {
      entries_[i] = {ids[i], first + i};
    }
    const int ranks = comm_.size();
    send(migration_, entries_, [&](const Entry& e) { return part_for_key(e.id, ranks); });
    send(migration_, wanted, [&](std::int64_t id) { return part_for_key(id, ranks); });
    comm_.together([&] {
      table_.assign(std::bit_ceil(2 * entries_.size() + 2), -1);
      for (int k = 0; k < std::ssize(entries_); ++k) {
        int& place = find(entries_[k].id);
        require(place < 0, "two particles have the id ", entries_[k].id);
        place = k;
      }
      for (std::int64_t& id : wanted) {
        const int place = find(id);
        require(place >= 0, "a pair names the id ", id, ", which no particle has");
        id = entries_[place].number;
      }
    });
    migration_.move_back(wanted);
  }

 private:
  struct Entry {
    std::int64_t id;
    std::int64_t number;
  };

  /// Where the id is in the table, or would go. The hash is not that which chose the rank.
  int& find(std::int64_t id) {
    auto hash = static_cast<std::uint64_t>(id);
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    std::size_t k = hash >> (64 - std::countr_zero(table_.size()));
    while (table_[k] >= 0 && entries_[table_[k]].id != id) {
      k = (k + 1) & (table_.size() - 1);
    }
    return table_[k];
  }

  Communicator comm_;
  Migration migration_;
  std::vector<Entry> entries_;
  std::vector<int> table_;  ///< Indices of entries, or -1. At most half of it is in use.
};

}  // namespace cellfmm::detail
