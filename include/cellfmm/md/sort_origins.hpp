#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "cellfmm/cells/particles.hpp"
#include "cellfmm/md/group_sweep.hpp"

namespace cellfmm::detail {

/// Where a domain's atoms were at its last sort. Until the next, the force terms' copy of a
/// position is that place in its cell plus the move since, however far outside the box the atom is.
template <class Real>
class SortOrigins {
 public:
  [[nodiscard]] std::span<const Vec3d> positions() const { return positions_; }

  /// Overwrites `cells` with the cell of each atom's group.
  void locate(const Topology& topology, const Atoms& atoms, const CellGrid& grid,
              std::vector<Int3>& cells) {
    resize_snugly(cells, atoms.size());
    resize_snugly(offsets_, atoms.size());
    parallel([&](Worker worker) {
      for_each_group(topology, atoms, worker, [&](Range group) {
        const CellGrid::Place place = grid.locate(mean_position(atoms, group));
        for (int i = group.begin; i < group.end; ++i) {
          cells[i] = place.cell;
          offsets_[i] = vec_cast<Real>(atoms.position[i] - place.centre);
        }
      });
    });
  }

  /// Ends a sort: atom i becomes the one that was at `from[i]`.
  void reorder(Atoms& atoms, std::span<const int> from) {
    resize_snugly(positions_, atoms.size());
    std::byte* const scratch = std::as_writable_bytes(std::span{positions_}).data();
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms.size());
      const auto reorder = [&]<class T>(std::vector<T>& array) {
        static_assert(sizeof(T) <= sizeof(Vec3d));
        for (int i = mine.begin; i < mine.end; ++i) {
          std::memcpy(scratch + i * sizeof(T), &array[from[i]], sizeof(T));
        }
        barrier();
        std::copy_n(scratch + mine.begin * sizeof(T), mine.size() * sizeof(T),
                    std::as_writable_bytes(std::span{array}.subspan(mine.begin)).data());
        barrier();
      };
      atoms.for_each_array(reorder);
      reorder(offsets_);
      std::copy_n(atoms.position.data() + mine.begin, mine.size(), positions_.data() + mine.begin);
    });
    ++atoms.generation;
  }

  /// Writes the atoms' positions to their `slots`, and returns the sum of mass times squared move
  /// and the largest squared move. An atom that has moved by `limit` stays, after `too_far(atom)`.
  template <class TooFar>
  Rider write(const Topology& topology, const Atoms& atoms, std::span<const int> slots,
              Particles<Real>& particles, double limit, const TooFar& too_far) {
    moves_.assign(thread_count(), Rider{});
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms.size());
      const Vec3d* const now = atoms.position.data();
      const Vec3d* const then = positions_.data();
      const Vec3<Real>* const offsets = offsets_.data();
      const auto* const kind = atoms.kind.data();
      const AtomKind* const kinds = topology.kinds.data();
      const double limit2 = limit * limit;
      Rider move;
      for (int i = mine.begin; i < mine.end; ++i) {
        Vec3d moved = now[i] - then[i];
        if (const double moved2 = norm2(moved); moved2 < limit2) [[likely]] {
          move = {move.sum + moved2 * kinds[kind[i]].mass, std::max(move.max, moved2)};
        } else {
          too_far(i);
          moved = {};
        }
        particles.set_offset(slots[i], offsets[i] + vec_cast<Real>(moved));
      }
      moves_[worker.index] = move;
    });
    Rider total;
    for (const Rider& move : moves_) {
      total.join(move);
    }
    return total;
  }

 private:
  std::vector<Vec3d> positions_;
  std::vector<Vec3<Real>> offsets_;  ///< From the centre of the atom's image of its cell.
  std::vector<Rider> moves_;         ///< By thread.
};

}  // namespace cellfmm::detail
