#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// The atoms that one rank owns. The atoms of a group are adjacent, its leader first. Positions
/// are never wrapped into the box, so molecules that start whole stay whole.
struct Atoms {
  std::vector<std::int64_t> id;
  std::vector<std::int32_t> kind;    ///< Index into `Topology::kinds`.
  std::vector<double> inverse_mass;  ///< 0 for a massless site, whose velocity stays zero.
  std::vector<Vec3d> position;
  std::vector<Vec3d> velocity;
  std::vector<Vec3d> force;

  /// Rises whenever the atoms are reordered or exchanged: lists of indices are then out of date.
  std::int64_t generation = 0;

  [[nodiscard]] int size() const { return static_cast<int>(id.size()); }
  [[nodiscard]] double mass(int i) const { return inverse_mass[i] > 0 ? 1 / inverse_mass[i] : 0; }

  /// Calls `visit(array)` for each per-atom array.
  template <class Visit>
  void for_each_array(Visit&& visit) {
    visit(id);
    visit(kind);
    visit(inverse_mass);
    visit(position);
    visit(velocity);
    visit(force);
  }
};

namespace detail {

/// Tells an object that keeps lists of indices into one `Atoms` when they are out of date.
class AtomsWatch {
 public:
  /// Whether the atoms are others, or in another order, than at the last call.
  bool changed(const Atoms& atoms) {
    const std::pair now{atoms.generation, atoms.size()};
    return std::exchange(seen_, now) != now;
  }

 private:
  std::pair<std::int64_t, int> seen_{-1, 0};
};

}  // namespace detail
}  // namespace cellfmm
