#pragma once

#include <algorithm>
#include <cmath>

#include "cellfmm/md/domain.hpp"

namespace cellfmm {

/// Throws, on all ranks, if two atoms are closer than `distance` nm, which no step could survive.
/// A massless site may be that close to the atoms that it excludes. Collective.
template <class Real>
void require_no_overlap(Domain<Real>& domain, double distance = 0.04) {
  const CellList& cells = domain.cells();
  const Particles<Real>& p = domain.particles();
  const auto limit = static_cast<Real>(distance * distance);
  const auto is_allowed = [&](int a, int b) {
    return std::min(domain.kind(a).mass, domain.kind(b).mass) == 0 &&
           std::ranges::binary_search(domain.kind(a).excluded, domain.id(b) - domain.id(a));
  };
  const auto search = [&](Range mine, Range others, const Vec3<Real>& shift) {
    for (int a = mine.begin; a < mine.end; ++a) {
      const Vec3<Real> here = p.offset(a) - shift;
      const int first = others == mine ? a + 1 : others.begin;
      for (int b = first; b < others.end; ++b) {
        if (const Real r2 = norm2(p.offset(b) - here); r2 < limit && !is_allowed(a, b))
            [[unlikely]] {
          domain.fault(message("atoms ", std::min(domain.id(a), domain.id(b)) + 1, " and ",
                               std::max(domain.id(a), domain.id(b)) + 1, " overlap: they are ",
                               std::sqrt(r2), " nm apart"));
          return;
        }
      }
    }
  };
  parallel([&](Worker worker) {
    const Range mine = worker.share(cells.block().size());
    for (int index = mine.begin; index < mine.end; ++index) {
      const Int3 cell = cells.block().cell(index);
      // The cell itself and the half of its neighbours that every halo has.
      for (int k = 13; k < 27; ++k) {
        const Int3 d = CellBox::around_origin({1, 1, 1}).cell(k);
        if (cells.extent().contains(cell + d)) {
          search(cells.slots(cell), cells.slots(cell + d),
                 vec_cast<Real>(vec_cast<double>(d) * p.grid.edges()));
        }
      }
    }
  });
  domain.check();
}

}  // namespace cellfmm
