#pragma once

#include <vector>

#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/integrator.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {

/// The massless sites of a topology, such as the fourth site of OPC or TIP4P water. A site is in
/// its parents' group, so nothing is communicated. Its position is linear in theirs, so the virial
/// that the force terms tally needs no correction. Without sites, both calls return at once.
class VirtualSites {
 public:
  explicit VirtualSites(const Topology& topology) {
    if (topology.site_count > 0) {
      for (const AtomKind& kind : topology.kinds) {
        sites_of_kind_.push_back(kind.sites);
      }
    }
  }

  /// Puts each site where its parents have it. Call it whenever they have moved, before
  /// `Domain::update`.
  void place(Atoms& atoms) const {
    for_each_site(atoms, atoms.position, [](const GroupSite& site, Vec3d* x) {
      const auto [a, b, c] = site.parents;
      x[site.place] = site.weights.position(x[a], x[b], x[c]);
    });
  }

  /// Moves the force on each site to its parents, and leaves it zero. Call it after
  /// `Domain::collect_forces`.
  void spread(Atoms& atoms) const { spread(atoms, atoms.force); }

  /// The same for other forces than the atoms' own, in their order.
  void spread(const Atoms& atoms, std::vector<Vec3d>& forces) const {
    for_each_site(atoms, forces, [](const GroupSite& site, Vec3d* f) {
      const auto [first, second] = site.weights;
      const Vec3d force = f[site.place];
      f[site.parents[0]] += force * (1 - first - second);
      f[site.parents[1]] += force * first;
      f[site.parents[2]] += force * second;
      f[site.place] = {};
    });
  }

 private:
  /// Calls `visit(site, the values of its group)`. One thread takes all the sites of a group.
  template <class Visit>
  void for_each_site(const Atoms& atoms, std::vector<Vec3d>& values, const Visit& visit) const {
    if (sites_of_kind_.empty()) {
      return;
    }
    detail::for_each_atom(atoms, [visit, sites = sites_of_kind_.data(), kind = atoms.kind.data(),
                                  first = values.data()](int i) {
      for (const GroupSite& site : sites[kind[i]]) {
        visit(site, first + i);
      }
    });
  }

  std::vector<std::vector<GroupSite>> sites_of_kind_;
};

}  // namespace cellfmm
