#include <algorithm>
#include <cmath>
#include <vector>

#include "cellfmm/md/barostat.hpp"
#include "cellfmm/md/box_drift.hpp"
#include "cellfmm/md/coulomb_check.hpp"
#include "cellfmm/md/minimiser.hpp"
#include "cellfmm/md/overlap.hpp"
#include "cellfmm/md/respa.hpp"
#include "cellfmm/md/soundness.hpp"
#include "dynamics/rig.hpp"

namespace cellfmm::test::motion {

template <class Real>
double potential_of(Rig<Real>& rig) {
  double sum = 0;
  for (const Tally& part : rig.evaluate().tallies) {
    sum += part.energy;
  }
  return sum;
}

TEST_CASE("a tree follows a change of shape to second order in the strain", "[mpi]") {
  const int depth = GENERATE(0, 1);
  Rig<double> rig(world(), solution(), fixed({4, 4, 4}, depth, 6, 0.7));
  Domain<double>& domain = rig.domain;
  const auto far_forces = [&](FmmTree<double>& tree) {
    return by_id(domain, forces_of(domain, [&] { tree.add_forces(domain); }));
  };
  const Mat3 start = domain.box().vectors;
  const auto error_at = [&](double strain, double most_strain) {
    const Mat3 shear{{{{-0.4, 0.5, 0}, {0.5, -0.4, 0}, {0, 0, 0.8}}}};
    const Mat3 vectors = start * (Mat3::identity() + shear * strain);
    const Mat3 change = inverse(domain.box().vectors) * vectors;
    for (Vec3d& position : domain.atoms().position) {
      position = position * change;
    }
    domain.resort(vectors);
    const CellGrid& grid = domain.particles().grid;
    rig.fmm.follow(grid, most_strain);
    FmmTree<double> exact{domain.process_grid(), domain.decomposition(), grid, rig.fmm.layout()};
    return reference::rms_difference(far_forces(rig.fmm), far_forces(exact));
  };
  const double limit = most_table_strain(0.4);
  const double half = error_at(limit / 2, limit);
  const double whole = error_at(limit, limit);
  CHECK_FALSE(rig.fmm.fits(domain.particles().grid));
  CHECK(whole < 0.04);
  CHECK(whole / half == Approx(4).epsilon(0.05));
  CHECK(error_at(2 * limit, limit) < 1e-9);
  CHECK(rig.fmm.fits(domain.particles().grid));
}

TEST_CASE("a plan holds until the box has drifted") {
  const Domain<float> domain = make_domain<float>(alone(), solution(), fixed({3, 3, 3}, 0, 8, 0.7));
  const auto holds = [&](const Vec3d& factors) {
    return plan_holds(domain, 8, domain.box().vectors * Mat3::diagonal(factors));
  };
  CHECK(holds({0.995, 0.995, 0.995}));
  CHECK(holds({1.05, 1.05, 1.05}));
  CHECK(holds({1.002, 1.002, 0.996}));
  CHECK_FALSE(holds({0.97, 0.97, 0.97}));
  CHECK_FALSE(holds({0.96, 0.96, 1.085}));
  CHECK_FALSE(holds({1.2, 1.2, 1.2}));
}

TEST_CASE("minimisation recovers from clashes in single precision", "[mpi]") {
  const bool constrained = GENERATE(true, false);
  System system = tiny_solution();
  Vec3d* const end = system.positions.data() + system.size();
  std::copy_n(end - 6, 3, end - 3);  // Two waters in one place.
  const Vec3d onto_chain = system.positions[0] + Vec3d{1e-4, 0, 0} - end[-9];
  std::for_each(end - 9, end - 6, [&](Vec3d& position) { position += onto_chain; });
  end[-10] = end[-12];  // A hydrogen on its own oxygen.

  Setup setup = fixed({2, 2, 2}, 0, 8, 0.7);
  setup.assembly.constrain_hydrogens = constrained;
  Rig<float> rig(world(), system, setup);
  Domain<float>& domain = rig.domain;
  CHECK_THROWS_WITH(require_no_overlap(domain), Contains("overlap"));
  separate_overlaps(domain, 1);
  rig.constraints.enforce(domain.atoms());
  domain.resort();
  Minimiser minimiser{domain.topology()};
  double force = 0;
  // Bonds to hydrogen that vibrate allow only steps of a quarter the length.
  for (int step = 0; step < (constrained ? 300 : 1200); ++step) {
    rig.compute_forces();
    force = minimiser.step(domain.topology(), domain.atoms(), world());
    domain.update();
  }
  CHECK(force < 30);
  require_no_overlap(domain, 0.09);
  Rig<float> unharmed(world(), tiny_solution(), setup);
  CHECK(potential_of(rig) < potential_of(unharmed));
  rig.start();
  rig.advance(30, constrained ? 0.002 : 0.0005);
  require_sound(domain, 0.002);
}

TEST_CASE("r-RESPA keeps the energy through sorts", "[mpi]") {
  constexpr double dt = 0.001;
  constexpr int every = 3;
  Setup setup = fixed({4, 4, 4}, 0, 10, 0.7);
  setup.assembly.constrain_hydrogens = true;
  setup.lj.end = LjEnd::switch_force;
  const System water = water_box(1536);
  Rig<float> rig(world(), water, setup);
  Rig<float> plain(world(), water, setup);
  Domain<float>& domain = rig.domain;
  Atoms& atoms = domain.atoms();
  Respa<float> respa{domain.topology(), every, dt};
  rig.start();
  domain.repeat([&] { respa.add_forces(domain, rig.fmm); });
  const auto energy = [&] { return potential_of(rig) + world().sum(kinetic_energy(atoms)); };
  const double before = energy();
  for (int step = 1; step <= 30; ++step) {
    const bool outer = step % every == 0;
    if (step % every == 1) {
      respa.open(atoms);
    }
    kick(atoms, dt / 2);
    rig.constraints.drift(atoms, dt);
    if (outer) {
      respa.resort(domain, rig.fmm, [&]() -> Atoms& { return domain.resort(), atoms; });
    } else {
      domain.update_in_place();
    }
    rig.pairs.add_forces(domain);
    if (outer) {
      respa.add_forces(domain, rig.fmm);
    }
    domain.collect_forces();
    kick(atoms, dt / 2);
    if (outer) {
      respa.close(atoms);
    }
    rig.constraints.project_velocities(atoms);
  }
  CHECK(energy() == Approx(before).margin(3));
  plain.start();
  plain.advance(30, dt);
  CHECK(reference::rms_difference(rig.positions(), plain.positions()) < 2e-5);
}

TEST_CASE("a state that is about to blow up is not sound", "[mpi]") {
  Domain<float> domain = make_domain<float>(world(), tiny_solution(), fixed({3, 3, 3}, 0, 4, 0.7));
  require_sound(domain, 0.002);
  Atoms& atoms = domain.atoms();
  for (int i = 0; i < atoms.size(); ++i) {
    atoms.velocity[i].x = atoms.id[i] == 41 ? 150 : 0;
  }
  CHECK_THROWS_WITH(require_sound(domain, 0.002), Contains("atom 42 "));
}

}  // namespace cellfmm::test::motion
