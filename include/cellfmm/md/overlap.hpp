#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/virtual_sites.hpp"

namespace cellfmm {

/// No step could survive two atoms that are closer than this, in nm.
inline constexpr double overlap_distance = 0.04;

/// Calls `visit(owned slot, other slot, their distance)`, on all threads, for at least one atom of
/// each pair that is closer than `distance`. A slot is visited by one thread, and not with all its
/// partners. A massless site may be that close to the atoms that it excludes.
template <class Real, class Visit>
void for_each_overlap(const Domain<Real>& domain, double distance, const Visit& visit) {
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
          visit(a, b, std::sqrt(r2));
          break;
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
}

/// Throws, on all ranks, if two atoms overlap. Collective.
template <class Real>
void require_no_overlap(Domain<Real>& domain, double distance = overlap_distance) {
  for_each_overlap(domain, distance, [&](int a, int b, double r) {
    domain.fault(message("atoms ", std::min(domain.id(a), domain.id(b)) + 1, " and ",
                         std::max(domain.id(a), domain.id(b)) + 1, " overlap: they are ", r,
                         " nm apart"));
  });
  domain.check();
}

/// Moves atoms that overlap, or even coincide, at random until none do, so that all forces are
/// finite and a `Minimiser` can go on from there. Groups move whole, unless their own atoms
/// overlap. Throws if there is no room. Collective.
template <class Real>
void separate_overlaps(Domain<Real>& domain, std::uint64_t seed) {
  constexpr int most_rounds = 100;
  const VirtualSites sites{domain.topology()};
  for (int round = 0; round < most_rounds; ++round) {
    std::vector<std::uint8_t> moves_group(domain.slot_count());
    std::vector<std::uint8_t> moves_alone(domain.slot_count());
    for_each_overlap(domain, overlap_distance, [&](int a, int b, double /*r*/) {
      const bool is_within = domain.leader(a) == domain.leader(b);
      (is_within ? moves_alone[b] : moves_group[domain.leader(a)]) = 1;
    });
    std::int64_t moved = 0;
    for (int i = 0; i < domain.atoms().size(); ++i) {
      const int slot = domain.owned_slots()[i];
      if (const int mover = moves_alone[slot] != 0 ? slot : domain.leader(slot);
          moves_alone[slot] != 0 || moves_group[mover] != 0) {
        Random random({seed, round, domain.id(mover), RandomStream::overlaps});
        domain.atoms().position[i] += random.direction() * (2 * overlap_distance);
        ++moved;
      }
    }
    if (domain.comm().sum(moved) == 0) {
      return;
    }
    sites.place(domain.atoms());
    domain.resort();
  }
  require_no_overlap(domain);
}

}  // namespace cellfmm
