#pragma once

#include <cmath>
#include <cstddef>
#include <span>

#include "cellfmm/expansion/m2l.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The part of the virial that M2L on one level of the tree has across the faces of top cells: its
/// forces times the distance between those cells' centres.
template <class Real>
struct FaceVirial {
  const M2l<Real>& m2l;
  const TreePlan::Level& level;
  std::span<const Int3> near;
  simd::MatrixView<const Real> multipoles;
  int order;
  Mat3 cell;           ///< In units of its scale.
  double top_scale;    ///< Of a top cell.
  double parent_size;  ///< In top cells.

  /// For a batch of `level.downward` with its sources. `weights` has room for one for each source.
  Mat3 operator()(std::span<const Family> batch, typename M2l<Real>::Sources sources,
                  std::span<Real> weights, typename M2l<Real>::Scratch& scratch) const {
    const TreePlan::Target* targets = &level.targets[batch.data() - level.downward.data()];
    const double child_scale = top_scale * parent_size / 2;
    sources.weights = weights.first(sources.rows.size());
    Mat3 virial{};
    for (int axis = 0; axis < 3; ++axis) {
      for (std::size_t k = 0; k < sources.rows.size(); ++k) {
        weights[k] = static_cast<Real>(-std::nearbyint(targets[k / near.size()].in_top[axis] +
                                                       near[k % near.size()][axis] * parent_size));
      }
      const Vec3d lever = cell[axis] * (top_scale / 2 / (child_scale * child_scale));
      m2l.apply(sources, order, multipoles, scratch, [&](int f, int octant, const Real* local) {
        if ((targets[f].led >> octant & 1) != 0) {
          const Real* multipole = multipoles.row(batch[f].children + level.child_rows[octant]);
          virial += outer(lever, force_on(local, multipole, order));
        }
      });
    }
    return virial;
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
