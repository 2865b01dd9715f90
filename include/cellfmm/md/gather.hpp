#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/comm/on_root.hpp"
#include "cellfmm/md/atoms.hpp"

namespace cellfmm {

/// The indices of the atoms in each run of `piece_size` ids, of `total` on all ranks.
inline std::vector<std::vector<int>> atoms_by_piece(const Atoms& atoms, std::int64_t total,
                                                    std::int64_t piece_size) {
  std::vector<std::vector<int>> by_piece((total + piece_size - 1) / piece_size);
  for (int i = 0; i < atoms.size(); ++i) {
    by_piece[atoms.id[i] / piece_size].push_back(i);
  }
  return by_piece;
}

/// Brings a value for each atom to rank 0 in the order of the ids, in pieces of bounded size, so
/// that no rank holds them all. There, `take(first id, piece)` is called for each. If it throws,
/// all ranks throw. Collective.
template <class T, class Take>
void gather_in_order(const Communicator& comm, const Atoms& atoms, std::span<const T> values,
                     const Take& take, std::int64_t piece_size = 1 << 16) {
  struct Item {
    std::int64_t id;
    T value;
  };
  const std::int64_t total = comm.sum(std::int64_t{atoms.size()});
  const std::vector<std::vector<int>> by_piece = atoms_by_piece(atoms, total, piece_size);
  std::vector<Item> mine;
  std::vector<T> piece;
  for (std::int64_t first = 0; first < total; first += piece_size) {
    mine.clear();
    for (const int i : by_piece[first / piece_size]) {
      mine.push_back({atoms.id[i], values[i]});
    }
    const std::vector<Item> all = comm.gather(std::span<const Item>{mine});
    piece.resize(all.size());
    for (const Item& item : all) {
      piece[item.id - first] = item.value;
    }
    on_root(comm, [&] { take(first, std::span<const T>{piece}); });
  }
}

/// The same in one piece: all values on rank 0, and none elsewhere. Collective.
template <class T>
std::vector<T> gather_in_order(const Communicator& comm, const Atoms& atoms,
                               const std::vector<T>& values) {
  std::vector<T> all;
  gather_in_order<T>(comm, atoms, values, [&](std::int64_t /*first*/, std::span<const T> piece) {
    all.insert(all.end(), piece.begin(), piece.end());
  });
  return all;
}

}  // namespace cellfmm
