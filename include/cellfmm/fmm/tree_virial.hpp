#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cellfmm/expansion/m2l.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The virial of the far field is a sum of levers times forces: from a leaf's centre to each
/// charge, from a parent's centre to each child's, and between the parents in M2L. Each lever is as
/// short as its cells, so the error of a force is never multiplied by the size of the system. This
/// is the part of one level.
template <class Real>
struct LevelVirial {
  const M2l<Real>& m2l;
  const TreePlan::Level& level;
  std::span<const Int3> near;
  simd::MatrixView<const Real> multipoles;
  simd::MatrixView<const Real> locals;
  int local_order;
  int order;  ///< For M2L.
  Mat3 cell;  ///< In units of its scale.
  double parent_scale;

  /// For a batch of `level.downward` with its sources. `weights` has room for one for each source.
  Mat3 operator()(std::span<const Family> batch, typename M2l<Real>::Sources sources,
                  std::span<Real> weights, typename M2l<Real>::Scratch& scratch) const {
    const std::uint8_t* led = &level.led[batch.data() - level.downward.data()];
    Mat3 virial{};
    const auto add = [&](const Vec3d& lever, int f, int octant, const Real* local, int degree) {
      if ((led[f] >> octant & 1) != 0) {
        const Real* multipole = multipoles.row(batch[f].children + level.child_rows[octant]);
        virial += outer(lever, force_on(local, multipole, degree));
      }
    };
    for (int f = 0; f < std::ssize(batch); ++f) {
      for (int octant = 0; octant < 8; ++octant) {
        add(octant_centre(octant, cell), f, octant,
            locals.row(batch[f].children + level.child_rows[octant]), local_order);
      }
    }
    sources.weights = weights.first(sources.rows.size());
    for (int axis = 0; axis < 3; ++axis) {
      for (std::size_t k = 0; k < sources.rows.size(); ++k) {
        weights[k] = static_cast<Real>(-near[k % near.size()][axis]);
      }
      m2l.apply(sources, order, multipoles, scratch, [&](int f, int octant, const Real* local) {
        add(cell[axis] / 2, f, octant, local, order);  // Each pair is met from both sides.
      });
    }
    return virial * (4 / parent_scale);  // Levers are in parents, and forces in children.
  }
};

/// Without images, strain only moves the cells of the top grid, so their forces give its virial
/// with no further tables. `held` are the cells of the rows, of which those in `led` are counted.
template <class Real>
Mat3 open_top_virial(const CellBox& grid, const CellBox& held, const CellBox& led, const Mat3& cell,
                     simd::MatrixView<const Real> multipoles, simd::MatrixView<const Real> locals,
                     int order) {
  const Vec3d middle = vec_cast<double>(grid.hi - Int3{1, 1, 1}) / 2;
  Mat3 virial{};
  led.for_each([&](const Int3& c) {
    virial += outer((vec_cast<double>(c) - middle) * cell,
                    force_on(locals.row(held.index(c)), multipoles.row(held.index(c)), order));
  });
  return virial;
}

}  // namespace cellfmm::detail::inline CELLFMM_ISA
