#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/particles.hpp"
#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/motion.hpp"
#include "cellfmm/md/slot_index.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {

/// The side of a `Domain` that force terms see: a rank's atoms and their halo, by slot. Terms plan
/// anew whenever `generation` has changed, and their threads add forces to
/// `particles().forces.claim(worker, slots)`.
template <class Real>
class SlotView {
 public:
  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] Timers& timers() { return particles_.timers; }
  [[nodiscard]] Particles<Real>& particles() { return particles_; }
  [[nodiscard]] const Particles<Real>& particles() const { return particles_; }
  [[nodiscard]] const CellList& cells() const { return particles_.cells; }
  [[nodiscard]] std::int64_t generation() const { return particles_.generation; }
  [[nodiscard]] int slot_count() const { return cells().slot_count(); }

  /// The slot of each of the domain's atoms; rising.
  [[nodiscard]] std::span<const int> owned_slots() const { return owned_slots_; }
  [[nodiscard]] bool owns(int slot) const { return cell_data_[cell_of_[slot]].owned; }
  [[nodiscard]] std::int64_t id(int slot) const { return ids_[slot]; }
  [[nodiscard]] const AtomKind& kind(int slot) const { return topology_.kinds[kinds_[slot]]; }

  /// The slot of the first atom of a slot's group.
  [[nodiscard]] int leader(int slot) const { return slot - place_in_group_[slot]; }

  /// The centre of a slot's cell, from the middle of the rank's block. It holds until the next
  /// sort. A separation keeps its digits as `Real(centre(b) - centre(a))` plus the difference of
  /// `particles().offset`.
  [[nodiscard]] const Vec3d& centre(int slot) const { return cell_data_[cell_of_[slot]].centre; }
  [[nodiscard]] Vec3d position(int slot) const {
    return centre(slot) + vec_cast<double>(particles_.offset(slot));
  }

  /// The slot of the image of atom `id(slot) + relative_id` that shares a group, a term or an
  /// exclusion with `slot`. It is -1 if that lies beyond the halo, which for an owned slot means
  /// that a molecule has been torn apart.
  [[nodiscard]] int find(int slot, std::int64_t relative_id) const {
    const std::int64_t wanted = id(slot) + relative_id;
    const int first = leader(slot);
    for (int mate = first; mate < first + kind(first).group_size; ++mate) {
      if (id(mate) == wanted) {
        return mate;
      }
    }
    int nearest = -1;
    double least = link_limit_ * link_limit_;
    const Vec3d here = position(slot);
    linked_.for_each_slot(wanted, [&](int other) {
      if (const double r2 = norm2(position(other) - here); r2 < least) {
        least = r2;
        nearest = other;
      }
    });
    return nearest;
  }

 protected:
  explicit SlotView(Topology topology) : topology_(std::move(topology)) {}

  Topology take_topology() { return std::move(topology_); }

  /// After the cells were built anew: for each atom in the order of the slots, its present index.
  /// Within a cell, groups go by their leaders' ids, so that no sum depends on earlier sorts.
  std::span<const int> assign_slots(const Atoms& atoms) {
    particles_.adopt_cells();
    owned_slots_.clear();
    cells().block().for_each([&](const Int3& cell) {
      const Range slots = cells().slots(cell);
      for (int slot = slots.begin; slot < slots.end; ++slot) {
        owned_slots_.push_back(slot);
      }
    });
    std::vector<int>& atom_in = cell_of_;  // Free until `describe_slots`.
    resize_snugly(atom_in, slot_count());
    parallel([&](Worker worker) {
      const Range mine = worker.share(atoms.size());
      for (int i = mine.begin; i < mine.end; ++i) {
        atom_in[cells().slot_of()[i]] = i;
      }
      barrier();
      std::vector<int> leaders;
      const Range block = worker.share(cells().block().size());
      for (int index = block.begin; index < block.end; ++index) {
        const Range slots = cells().slots(cells().block().cell(index));
        order_groups(atoms, std::span{atom_in}.subspan(slots.begin, slots.size()), leaders);
      }
    });
    for (int i = 0; i < atoms.size(); ++i) {
      atom_in[i] = atom_in[owned_slots_[i]];
    }
    return std::span{atom_in}.first(atoms.size());
  }

  /// Once the atoms are in that order: fills all that holds until the next sort. Collective.
  void describe_slots(const Atoms& atoms, const Box& box, HaloExchanger& halo) {
    resize_snugly(ids_, slot_count());
    resize_snugly(kinds_, slot_count());
    resize_snugly(place_in_group_, slot_count());
    for (int i = 0; i < atoms.size(); ++i) {
      ids_[owned_slots_[i]] = atoms.id[i];
      kinds_[owned_slots_[i]] = atoms.kind[i];
    }
    halo.gather(cells(), ids_);
    halo.gather(cells(), kinds_);

    cell_data_.resize(cells().extent().size());
    parallel([&](Worker worker) {
      const Range mine = worker.share_by_cost(cells().tags());
      for (int index = mine.begin; index < mine.end; ++index) {
        describe_cell(index);
      }
    });
    index_links(box);
  }

 private:
  struct CellData {
    Vec3d centre;
    bool owned;
  };

  void order_groups(const Atoms& atoms, std::span<int> cell, std::vector<int>& leaders) const {
    const auto size = [&](int leading) { return topology_.kinds[atoms.kind[leading]].group_size; };
    leaders.clear();
    for (std::size_t k = 0; k < cell.size(); k += size(cell[k])) {
      leaders.push_back(cell[k]);
    }
    std::ranges::sort(leaders, {}, [&](int i) { return atoms.id[i]; });
    auto next = cell.begin();
    for (const int first : leaders) {
      for (int i = first, end = first + size(first); i < end; ++i) {
        *next++ = i;
      }
    }
  }

  void describe_cell(int index) {
    const CellBox& block = cells().block();
    const Int3 cell = cells().extent().cell(index);
    const Vec3d middle = vec_cast<double>(block.lo + block.hi - Int3{1, 1, 1}) * 0.5;
    cell_data_[index] = {(vec_cast<double>(cell) - middle) * particles_.grid.edges(),
                         block.contains(cell)};
    const double unit_charge = std::sqrt(units::coulomb);
    const Range slots = cells().slots(cell);
    for (int slot = slots.begin, place = 0; slot < slots.end; ++slot) {
      const AtomKind& k = kind(slot);
      place = k.group_size > 0 ? 0 : place + 1;
      cell_of_[slot] = index;
      particles_.charge[slot] = static_cast<Real>(k.charge * unit_charge);
      particles_.skipped[slot] = static_cast<std::uint8_t>(k.skipped);
      place_in_group_[slot] = static_cast<std::uint8_t>(place);
    }
  }

  void index_links(const Box& box) {
    link_limit_ = detail::farthest;
    for (int axis = 0; axis < 3; ++axis) {
      if (box.is_periodic[axis]) {
        link_limit_ = std::min(link_limit_, face_distance(box.vectors, axis) / 2);
      }
    }
    const auto is_linked = [&](int k) { return topology_.kinds[k].linked; };
    const std::ptrdiff_t linked = std::ranges::count_if(kinds_, is_linked);
    linked_.reset(linked);
    for (int slot = 0; linked > 0 && slot < slot_count(); ++slot) {
      if (kind(slot).linked) {
        linked_.insert(id(slot), slot);
      }
    }
  }

  Topology topology_;
  Particles<Real> particles_;
  std::vector<int> owned_slots_;

  // By slot.
  std::vector<std::int64_t> ids_;
  std::vector<std::int32_t> kinds_;
  std::vector<std::uint8_t> place_in_group_;
  std::vector<int> cell_of_;

  std::vector<CellData> cell_data_;
  detail::SlotIndex linked_;
  double link_limit_ = 0;
};

}  // namespace cellfmm
