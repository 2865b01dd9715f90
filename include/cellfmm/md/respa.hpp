#pragma once

#include <utility>
#include <vector>

#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/virtual_sites.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The far field on a longer time step: r-RESPA, of Tuckerman, Berne and Martyna (1992).
///
/// An inner step is velocity Verlet without the tree, and with `Domain::update_in_place`. An outer
/// step is an ordinary one with `add_forces` in place of the tree's. `close` after it, and `open`
/// before the next step, give the impulses that the inner steps leave out.
///
/// Which pairs are far changes at each sort. The impulse that closes an interval must be that of
/// the pairs that the interval left out, or each sort would heat the system: so sort through
/// `resort`.
template <class Real>
class Respa {
 public:
  /// One step in `every` is an outer one, and each lasts `dt` ps.
  Respa(const Topology& topology, int every, double dt)
      : sites_(topology), impulse_time_((every - 1) * dt / 2) {
    require(every >= 1, "the far field's interval must be at least 1 step");
  }

  /// Runs `sort()`, which sorts the atoms or hands them to a new domain and returns them, once the
  /// far field has been evaluated in the old cells. Collective.
  template <class Sort>
  void resort(Domain<Real>& domain, FmmTree<Real>& fmm, const Sort& sort) {
    domain.repeat([&] { fmm.add_forces(domain); });
    sites_.spread(domain.atoms());
    closing_ = sort().force;  // Forces travel with their atoms.
    has_sorted_ = true;
  }

  /// As `FmmTree::add_forces`, and keeps these forces. Collective.
  void add_forces(Domain<Real>& domain, FmmTree<Real>& fmm, Tally* tally = nullptr,
                  Tallied what = Tallied::energy_and_virial) {
    Particles<Real>& particles = domain.particles();
    by_slot_.reset(domain.slot_count());
    fmm.upward(particles);
    fmm.across(particles);
    fmm.downward(particles);
    fmm.evaluate(particles, by_slot_.total(), tally, what);
    resize_snugly(far_, domain.atoms().size());
    detail::for_each_atom(domain.atoms(),
                          [slots = domain.owned_slots(), own = by_slot_.total(),
                           all = particles.forces.total(), far = far_.data()](int i) {
                            all.add(slots[i], own[slots[i]]);
                            far[i] = vec_cast<double>(own[slots[i]]);
                          });
    sites_.spread(domain.atoms(), far_);
  }

  /// After an outer step's last half kick. Project the velocities afterwards.
  void close(Atoms& atoms) { push(atoms, has_sorted_ ? closing_ : far_); }

  /// Before the first half kick of the step that follows an outer one.
  void open(Atoms& atoms) {
    has_sorted_ = false;
    push(atoms, far_);
  }

 private:
  void push(Atoms& atoms, std::vector<Vec3d>& forces) const {
    std::swap(atoms.force, forces);
    kick(atoms, impulse_time_);
    std::swap(atoms.force, forces);
  }

  VirtualSites sites_;
  double impulse_time_;
  ForceSums<Real> by_slot_;
  std::vector<Vec3d> far_;
  std::vector<Vec3d> closing_;
  bool has_sorted_ = false;
};

}  // namespace cellfmm::inline CELLFMM_ISA
