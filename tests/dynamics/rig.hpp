#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "cellfmm/md/bonded.hpp"
#include "cellfmm/md/gather.hpp"
#include "cellfmm/md/make_tree.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/thermostat.hpp"
#include "support/catch.hpp"
#include "support/molecules.hpp"
#include "support/plain.hpp"
#include "support/world.hpp"

namespace cellfmm::test {

/// Each message is slow where ranks far outnumber cores, so most cases keep to the lower counts.
inline bool few_ranks(int most) { return world().size() <= most; }

struct Setup {
  StepOptions step{};
  LjOptions lj{.dispersion_correction = false};
  AssembleOptions assembly{.constrain_hydrogens = false};
};

/// With cells, depth and order fixed.
inline Setup fixed(const Int3& cells, int depth, int order, double cutoff) {
  return {.step = {.cutoff = cutoff, .layout = {.cells = cells, .depth = depth, .order = order}}};
}

template <class Real>
Domain<Real> make_domain(const Communicator& comm, const System& system, const Setup& setup) {
  Model model = assemble(system, setup.assembly, comm.worker());
  const StepPlan plan = plan_step<Real>(comm, model, setup.step);
  return {comm, std::move(model), plan};
}

/// A value for each atom, by id, on all ranks. Collective.
template <class Real>
std::vector<Vec3d> by_id(const Domain<Real>& domain, const std::vector<Vec3d>& values) {
  std::vector<Vec3d> all = gather_in_order(domain.comm(), domain.atoms(), values);
  domain.comm().broadcast(all);
  return all;
}

/// The parts of a step, put together as a user would. All its calls are collective.
template <class Real>
struct Rig {
  Rig(const Communicator& comm, const System& system, const Setup& setup)
      : domain(make_domain<Real>(comm, system, setup)),
        fmm(make_tree(domain)),
        pairs(domain, setup.lj),
        bonded(domain),
        constraints(domain.topology()) {}

  void compute_forces() {
    pairs.add_forces(domain);
    bonded.add_forces(domain);
    fmm.add_forces(domain);
    domain.collect_forces();
  }

  /// At the positions of the last update.
  Evaluation evaluate() {
    PairTallies p;
    BondedTallies b;
    domain.repeat([&] {
      pairs.add_forces(domain, &p);
      bonded.add_forces(domain, &b);
      fmm.add_forces(domain, &p.coulomb);
    });
    domain.check();
    return {by_id(domain, domain.atoms().force),
            domain.comm().sum_members(std::array{b.bond, b.angle, b.dihedral, p.lj, p.coulomb})};
  }

  /// Readies a run at 300 K.
  void start() {
    constraints.enforce(domain.atoms());
    draw_velocities(domain.atoms(), domain.topology(), domain.comm(), 300, 1);
    domain.resort();
    compute_forces();
  }

  void advance(int steps, double dt = 0.002) {
    for (int step = 0; step < steps; ++step) {
      kick(domain.atoms(), dt / 2);
      constraints.drift(domain.atoms(), dt);
      domain.update();
      compute_forces();
      kick(domain.atoms(), dt / 2);
      constraints.project_velocities(domain.atoms());
    }
  }

  std::vector<Vec3d> positions() { return by_id(domain, domain.atoms().position); }

  Domain<Real> domain;
  FmmTree<Real> fmm;
  PairForces<Real> pairs;
  BondedForces<Real> bonded;
  Constraints constraints;
};

template <class Real>
Evaluation evaluate(const Communicator& comm, const System& system, const Setup& setup) {
  return Rig<Real>(comm, system, setup).evaluate();
}

/// Checks the RMS force, and each energy and virial, against bounds on their differences.
inline void check_close(const Evaluation& got, const Evaluation& expected, double force,
                        double energy, double virial) {
  CHECK(reference::rms_difference(got.forces, expected.forces) <= force);
  for (int part = 0; part < parts; ++part) {
    CAPTURE(part);
    const Tally &a = got.tallies[part], &b = expected.tallies[part];
    CHECK(std::abs(a.energy - b.energy) <= energy);
    CHECK(reference::rms_difference(a.virial.rows, b.virial.rows) <= virial);
  }
}

/// Forces are of the order of 1e3, and energies and virials of 1e4.
inline void check_same_to_rounding(const Evaluation& got, const Evaluation& expected) {
  check_close(got, expected, 1e-9, 1e-8, 1e-8);
}

/// The chain across the corner of a 2 nm box: 800 atoms.
inline const System& solution() {
  static const System system = solvated_chain({.backbone = 9, .edge = 2});
  return system;
}

/// The same in 1.5 nm: 330 atoms.
inline const System& tiny_solution() {
  static const System system = solvated_chain({.backbone = 7, .edge = 1.5});
  return system;
}

/// The system with its box and all positions multiplied by a matrix.
inline System strained(System system, const Mat3& deformation) {
  system.box.vectors = system.box.vectors * deformation;
  for (Vec3d& position : system.positions) {
    position = position * deformation;
  }
  return system;
}

inline System in_triclinic_box(const System& system) {
  return strained(system, {{{{1, 0, 0}, {0.2, 1, 0}, {-0.15, 0.1, 1.05}}}});
}

inline System without_box(System system) {
  system.box = Box::open();
  return system;
}

}  // namespace cellfmm::test
