#pragma once

#include <cstdint>
#include <span>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/fmm/top_lines.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// M2L between all far cells of a grid, and all their periodic images, as a convolution by DFT.
/// Conventions are those of harmonics.hpp.
///
/// With three periodic axes the boundary is tin foil, with a background for any net charge. That
/// potential is not harmonic: the caller adds (2 pi / 3V) sum_j q_j |u_i - u_j|^2, where u is the
/// offset from a cell's centre. A neutral slab or wire, and an open grid, have vacuum outside and
/// need nothing more.
///
/// Calls are threaded, and their results do not depend on the number of threads.
template <class Real>
class TopGrid {
 public:
  /// The rows of `cell` are a cell's edges, in units of the expansions' scale. The edge of an open
  /// axis is normal to the periodic ones. The tables serve every order up to `order`.
  CELLFMM_ENTRY TopGrid(const Mat3& cell, Int3 shape, Periodicity periodic, const NearList& near,
                        int order)
      : grid_{{0, 0, 0}, shape},
        lines_(cell, shape, periodic, near, order, detail::WaveLines::of(shape, periodic).all()),
        dft_(detail::convolution_axes(shape, periodic),
             detail::WaveLines::of(shape, periodic).all()) {}

  /// `multipoles` has a row for each cell, in `CellBox` order. They are `stride` apart, or if that
  /// is 0, `expansion_stride<Real>(order)`. Overwrites `locals` with rows of that length for
  /// `targets`, a part of the grid. Only the first call allocates.
  CELLFMM_ENTRY void apply(int order, std::span<const Real> multipoles, const CellBox& targets,
                           std::span<Real> locals, int stride = 0) {
    const int row = expansion_stride<Real>(order);
    require(targets.empty() ||
                (grid_.contains(targets.lo) && grid_.contains(targets.hi - Int3{1, 1, 1})),
            "targets lie outside the top grid");
    require(std::ssize(locals) >= std::int64_t{targets.size()} * row,
            "too little room for the top grid's local expansions");
    stride = stride > 0 ? stride : row;
    prepare(order, multipoles, stride);
    parallel([&](Worker thread) {
      dft_.forward_planes(thread, multipoles.data(), stride);
      barrier();
      lines_.convolve(thread, order, dft_.lines(), dft_.lines());
      barrier();
      dft_.inverse_planes(thread, targets, locals.data(), row);
    });
  }

  /// -dE/d(strain) of E = 1/2 sum L M, evaluated at `order`, when strain moves the cells' centres
  /// and the lattice but leaves the multipoles as they are. Their rows are `stride` apart, at least
  /// `expansion_stride<Real>(order)`. Builds its tables when an order is the highest so far.
  CELLFMM_ENTRY Mat3 virial(int order, std::span<const Real> multipoles, int stride) {
    prepare(order, multipoles, stride);
    parallel([&](Worker thread) { dft_.forward_planes(thread, multipoles.data(), stride); });
    return lines_.virial(order, dft_.lines());
  }

  /// From now on `apply` serves the constructor's cell times (1 + `strain`), to first order in that
  /// symmetric matrix. `virial` keeps the derivative at no strain.
  CELLFMM_ENTRY void set_strain(const Mat3& strain) { lines_.set_strain(strain); }

 private:
  using Lines = detail::TopLines<Real>;

  void prepare(int order, std::span<const Real> multipoles, int stride) {
    lines_.prepare(order);
    require(stride >= expansion_stride<Real>(order) &&
                std::ssize(multipoles) >= std::int64_t{grid_.size()} * stride,
            "too few multipoles for the top grid");
    dft_.prepare(Lines::columns(order), Lines::columns(lines_.order()));
  }

  CellBox grid_;
  Lines lines_;
  detail::GridDft<Real> dft_;
};

CELLFMM_INSTANCES(TopGrid);

}  // namespace cellfmm::inline CELLFMM_ISA
