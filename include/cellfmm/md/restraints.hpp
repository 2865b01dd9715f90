#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/integrator.hpp"
#include "cellfmm/md/system.hpp"

namespace cellfmm {

/// Springs that hold some atoms near where a system has them: E = k/2 |x - reference|^2, to the
/// nearest periodic image. The references scale with the box. A rank keeps only the restrained
/// atoms of one tile.
///
/// An object serves one `Atoms`: it keeps a list of indices for as long as their generation lasts.
class PositionRestraints {
 public:
  /// Restrains nothing.
  PositionRestraints() = default;

  /// `ids` index the system, in any order, and stand for every copy that `replicate` makes of them.
  /// Massless sites are passed over. `k` is in kJ/mol/nm^2.
  PositionRestraints(const System& system, std::vector<std::int64_t> ids, double k,
                     const Int3& replicate = {1, 1, 1})
      : ids_(std::move(ids)), k_(k), tile_size_(system.size()), replicate_(replicate) {
    require(k >= 0 && std::isfinite(k), "the restraints' force constant is ", k,
            "; it must be finite and not negative");
    std::erase_if(ids_, [&](std::int64_t id) {
      require(id >= 0 && id < std::ssize(system.positions), "cannot restrain atom ", id + 1, " of ",
              system.positions.size());
      return system.masses[id] == 0;
    });
    std::ranges::sort(ids_);
    ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
    const Mat3 to_fraction = inverse(system.box.completed().vectors);
    for (const std::int64_t id : ids_) {
      fractions_.push_back(system.positions[id] * to_fraction);
    }
  }

  /// The restrained atoms on all ranks.
  [[nodiscard]] std::int64_t size() const { return std::ssize(ids_) * product(replicate_); }
  [[nodiscard]] bool empty() const { return ids_.empty(); }

  /// Adds to `atoms.force`, so it follows `Domain::collect_forces`, and adds this rank's share of
  /// the energy and virial to the tally. `box` is that of all tiles. It sends nothing.
  void add_forces(Atoms& atoms, const Box& box, Tally* tally = nullptr) {
    if (empty()) {
      return;
    }
    list_atoms(atoms);
    Box tile = box.completed();
    for (int axis = 0; axis < 3; ++axis) {
      tile.vectors[axis] = tile.vectors[axis] / replicate_[axis];
    }
    const MinimumImage nearest(tile);
    const auto total = detail::ordered_sum<Tally>(static_cast<int>(held_.size()), [&](int n) {
      const auto [atom, entry] = held_[n];
      const Vec3d stretch = nearest(atoms.position[atom] - fractions_[entry] * tile.vectors);
      const Vec3d force = stretch * -k_;
      atoms.force[atom] += force;
      return Tally{k_ / 2 * norm2(stretch), outer(stretch, force)};
    });
    if (tally != nullptr) {
      *tally += total;
    }
  }

 private:
  struct Held {
    int atom;
    int entry;
  };

  void list_atoms(const Atoms& atoms) {
    if (!watch_.changed(atoms)) {
      return;
    }
    held_.clear();
    for (int i = 0; i < atoms.size(); ++i) {
      const std::int64_t id = atoms.id[i] % tile_size_;
      if (id > ids_.back()) {
        continue;
      }
      if (const auto found = std::ranges::lower_bound(ids_, id); *found == id) {
        held_.push_back({i, static_cast<int>(found - ids_.begin())});
      }
    }
  }

  std::vector<std::int64_t> ids_;  // Sorted.
  std::vector<Vec3d> fractions_;   // Their references, in units of a tile's vectors.
  double k_ = 0;
  std::int64_t tile_size_ = 0;
  Int3 replicate_{1, 1, 1};

  std::vector<Held> held_;
  detail::AtomsWatch watch_;
};

}  // namespace cellfmm
