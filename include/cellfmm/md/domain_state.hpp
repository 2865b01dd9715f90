#pragma once

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/md/motion.hpp"

namespace cellfmm {

/// What a `Domain` remembers of its past, beside the positions at the last sort. It is the same on
/// all ranks.
struct DomainState {
  Mat3 planned_box;  ///< The box vectors that the plan and the near list were made for.
  double open_edge = least_md_edge;  ///< Of the cells of an open grid.
  detail::Motion motion;
  Decomposition::Cuts cuts{};  ///< Passed over by a domain with other cells or ranks.

  /// Calls `visit(name, member)` for all that a checkpoint must hold. A member is a number, an
  /// enumeration, a `Vec3`, a `Mat3` or a `std::vector` of numbers.
  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("planned_box", planned_box);
    visit("open_edge", open_edge);
    visit("cuts_x", cuts[0]);
    visit("cuts_y", cuts[1]);
    visit("cuts_z", cuts[2]);
    motion.for_each_field(visit);
  }
};

}  // namespace cellfmm
