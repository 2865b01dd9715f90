#include "cellfmm/md/bonded.hpp"

#include <numbers>

#include "cellfmm/md/thermostat.hpp"
#include "cellfmm/pair/exclusions.hpp"
#include "helpers.hpp"
#include "support/force_fields.hpp"

namespace cellfmm::test {
namespace {

/// Bond, angle, dihedral, the Coulomb and Lennard-Jones corrections, improper and CMAP.
constexpr int term_count = 7;
using TermEnergies = std::array<double, term_count>;

/// The twist of four atoms in a row.
double twist_of(const std::vector<Vec3d>& x, const std::int64_t* a) {
  const Vec3d axis = (x[a[2]] - x[a[1]]) / norm(x[a[2]] - x[a[1]]);
  const auto across = [&](const Vec3d& v) { return v - dot(v, axis) * axis; };
  const Vec3d u = across(x[a[0]] - x[a[1]]), v = across(x[a[3]] - x[a[2]]);
  return std::atan2(dot(cross(u, v), axis), dot(u, v));
}

/// What each of `n` equally spaced values from -pi adds to their periodic cubic spline at an angle.
/// It is found from B-splines, by Gauss-Seidel sweeps.
std::vector<double> spline_weights(int n, double angle) {
  const auto cube = [](double v) { return v > 0 ? v * v * v : 0; };
  std::vector<double> basis(n), weights(n);
  for (int i = 0; i < n; ++i) {
    const double t = std::abs(std::remainder(n * (angle / (2 * std::numbers::pi) + 0.5) - i, n));
    basis[i] = cube(2 - t) - 4 * cube(1 - t);
  }
  for (int sweep = 0; sweep < 30; ++sweep) {
    for (int i = 0; i < n; ++i) {
      weights[i] = (basis[i] - weights[i + 1 < n ? i + 1 : 0] - weights[i > 0 ? i - 1 : n - 1]) / 4;
    }
  }
  return weights;
}

double spline_at(const Cmap& cmap, double phi, double psi) {
  const int n = cmap.resolution;
  const std::vector<double> rows = spline_weights(n, phi), columns = spline_weights(n, psi);
  double sum = 0;
  for (int k = 0; k < n * n; ++k) {
    sum += rows[k / n] * columns[k % n] * cmap.energies[k];
  }
  return sum;
}

/// Straight from the system's own lists, for whole molecules. Pairs within a group that have no
/// Coulomb force are left to the near field.
TermEnergies plain_energies(const System& system, const std::vector<Vec3d>& x) {
  const ForceField& field = system.force_field;
  const auto harmonic = [](const Harmonic& h, double value) {
    return h.k / 2 * (value - h.rest) * (value - h.rest);
  };
  TermEnergies e{};
  for (const auto* list : {&system.bonds, &system.bonds_to_hydrogen, &system.urey_bradleys}) {
    for (const auto& [a, type] : *list) {
      e[0] += harmonic(field.bonds[type], norm(x[a[0]] - x[a[1]]));
    }
  }
  for (const auto& [a, type] : system.angles) {
    const Vec3d u = x[a[0]] - x[a[1]], v = x[a[2]] - x[a[1]];
    e[1] += harmonic(field.angles[type], std::acos(dot(u, v) / norm(u) / norm(v)));
  }
  for (const auto& [a, type] : system.torsions) {
    const auto [k, n, phase] = field.torsions[type];
    e[2] += k * (1 + std::cos(n * twist_of(x, a.data()) - phase));
  }
  for (const auto& [a, type] : system.impropers) {
    const auto [k, rest, either_hand] = field.impropers[type];
    const double phi = twist_of(x, a.data());
    e[5] += harmonic(
        {k, 0}, std::remainder((either_hand ? std::abs(phi) : phi) - rest, 2 * std::numbers::pi));
  }
  for (const auto& [a, type] : system.cmaps) {
    e[6] += spline_at(field.cmaps[type], twist_of(x, a.data()), twist_of(x, a.data() + 1));
  }
  const auto coulomb = [&](const std::array<std::int64_t, 2>& a) {
    return units::coulomb * system.charges[a[0]] * system.charges[a[1]] / norm(x[a[0]] - x[a[1]]);
  };
  const detail::Groups groups(system);
  for (const auto& a : system.exclusions) {
    e[3] -= groups.group_of(a[0]) == groups.group_of(a[1]) ? 0 : coulomb(a);
  }
  for (const auto& [a, type] : system.scaled_pairs) {
    const auto [scale, lj] = field.scaled_pairs[type];
    const double r6 = std::pow(norm2(x[a[0]] - x[a[1]]), 3);
    e[3] += scale * coulomb(a);
    e[4] += (lj.c12 / r6 - lj.c6) / r6;
  }
  return e;
}

double total_of(const TermEnergies& e) { return std::accumulate(e.begin(), e.end(), 0.0); }

/// The derivative of `f` at 0, to fourth order.
double slope_of(const auto& f) {
  constexpr double h = 5e-5;
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

/// A domain with both kinds of term, and no constraints.
template <class Real>
struct TermRig {
  Domain<Real> domain;
  BondedForces<Real> bonded{domain};
  PairCorrections<Real> corrections{domain};

  TermRig(const Communicator& comm, const System& system, CrossRank cross_rank = {})
      : domain(comm, assemble(system, {.constrain_hydrogens = false}, comm.worker()),
               {.fmm = {.cells = {3, 3, 3}, .ranks = {1, 1, comm.size()}, .cross_rank = cross_rank},
                .cutoff = 0.1}) {}

  /// Summed over the ranks, in the order of `TermEnergies`.
  std::array<Tally, term_count> evaluate() {
    BondedTallies b;
    Tally coulomb, lj;
    bonded.add_forces(domain, &b);
    corrections.add_forces(domain, &coulomb, &lj);
    domain.collect_forces();
    return domain.comm().sum_members(
        std::array{b.bond, b.angle, b.dihedral, coulomb, lj, b.improper, b.cmap});
  }
};

/// A shaken chain, and one water, in a box that the chain crosses the corner of.
System shaken_chain(bool periodic) {
  System system = chain_in_vacuum({.backbone = 10});
  detail::add_water(system, {{{0.5, 0, -0.5}, {0.6, 0, -0.5}, {0.48, 0.09, -0.5}}});
  system.box = periodic ? Box::from_angles({1.8, 1.9, 2}, {80, 95, 100}) : Box::open();
  system.force_field.torsions[chain_parts::sixfold].periodicity = -6;
  add_charmm_terms(system, {4, 5});
  system.cmaps.resize(3);
  // Twists of either sign and near pi, against rest angles on both sides of them.
  system.force_field.impropers.insert(system.force_field.impropers.end(),
                                      {{3, 1.2, true}, {2, -2.5}, {1, 9}});
  for (int k = 0; k < 24; ++k) {
    system.impropers.push_back({system.torsions.at(5 * k).atoms, 2 + k % 3});
  }
  Random random({.seed = 3});
  for (Vec3d& position : system.positions) {
    position += 0.012 * random.normal_vector();
  }
  return system;
}

template <class Real>
void check_terms(TermRig<Real>& rig, const System& system) {
  const double tolerance = std::is_same_v<Real, float> ? 2e-5 : 1e-9;
  const auto tallies = rig.evaluate();
  const TermEnergies expected = plain_energies(system, system.positions);
  for (int term = 0; term < term_count; ++term) {
    CAPTURE(term);
    REQUIRE(expected[term] != 0);
    CHECK(tallies[term].energy == Approx(expected[term]).epsilon(tolerance));
    Mat3 virial;
    for (int k = 0; k < 9; ++k) {
      virial[k / 3][k % 3] = -slope_of([&](double h) {
        std::vector<Vec3d> x = system.positions;
        for (Vec3d& position : x) {
          position[k % 3] += h * position[k / 3];
        }
        return plain_energies(system, x)[term];
      });
    }
    CHECK(largest_difference(tallies[term].virial.rows, virial.rows) < 1e3 * tolerance);
  }

  const Atoms& atoms = rig.domain.atoms();
  std::vector<Vec3d> forces(atoms.size());
  for (int k = 0; k < 3 * atoms.size(); ++k) {
    forces[k / 3][k % 3] = -slope_of([&](double h) {
      std::vector<Vec3d> x = system.positions;
      x[atoms.id[k / 3]][k % 3] += h;
      return total_of(plain_energies(system, x));
    });
  }
  CHECK(largest_difference(atoms.force, forces) < 1e4 * tolerance);
}

}  // namespace

TEMPLATE_TEST_CASE("Terms match a plain sum, its gradient and its strain derivative", "[mpi]",
                   float, double) {
  const Communicator comm(MPI_COMM_WORLD);
  const CrossRank cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  System system = shaken_chain(GENERATE(true, false));
  const WithThreads threads(comm.size() == 1 ? 2 : 1);
  TermRig<TestType> rig(comm, system, cross_rank);
  check_terms(rig, system);

  // Into other cells, and onto other ranks.
  for (auto* positions : {&system.positions, &rig.domain.atoms().position}) {
    for (Vec3d& position : *positions) {
      position += Vec3d{0.3, -0.2, 0.7};
    }
  }
  rig.domain.resort();
  check_terms(rig, system);

  const std::vector<Vec3d> tallied = rig.domain.atoms().force;
  rig.domain.update();
  rig.bonded.add_forces(rig.domain);
  rig.corrections.add_forces(rig.domain);
  rig.domain.collect_forces();
  CHECK(rig.domain.atoms().force == tallied);
}

TEMPLATE_TEST_CASE("Atoms in a straight line feel finite forces", "", float, double) {
  System system;
  system.force_field = chain_parts::force_field();
  system.force_field.angles = {{400, std::numbers::pi}, {400, 2}};
  const Vec3d step = 0.152 * GENERATE(Vec3d{0, 0, 1}, Vec3d{2, 3, 6} / 7.0);
  for (int k = 0; k < 4; ++k) {
    chain_parts::add_atom(system, chain_parts::carbon, 0, 1.0 * k * step);
  }
  system.angles = {{{0, 1, 2}, 0}, {{1, 2, 3}, 1}};
  system.torsions = {{{0, 1, 2, 3}, chain_parts::onefold}};
  system.force_field.impropers = {{40, 1}};
  system.impropers = {{{0, 1, 2, 3}, 0}};

  TermRig<TestType> rig(Communicator(MPI_COMM_SELF), system);
  const double bend = std::numbers::pi - 2;
  CHECK(rig.evaluate()[1].energy == Approx(200 * bend * bend));
  for (const Vec3d& force : rig.domain.atoms().force) {
    CHECK(norm(force) < 2.01 * 400 * bend / 0.152);
  }
}

TEMPLATE_TEST_CASE("CMAP has its grid's values at the cis and trans edges of the grid", "", float,
                   double) {
  System system;
  system.force_field = chain_parts::force_field();
  system.force_field.cmaps = {sampled_surface(24)};
  const bool ends_cis = GENERATE(false, true);
  for (const Vec3d& position : {Vec3d{0, 0, 0},
                                {0.1, 0.1, 0},
                                {0.2, 0, 0},
                                {0.3, 0.1, 0},
                                ends_cis ? Vec3d{0.25, 0.2, 0} : Vec3d{0.4, 0, 0}}) {
    chain_parts::add_atom(system, chain_parts::carbon, 0, position);
  }
  system.cmaps = {{{0, 1, 2, 3, 4}, 0}};
  TermRig<TestType> rig(Communicator(MPI_COMM_SELF), system);
  const double expected = test_surface(std::numbers::pi, ends_cis ? 0 : std::numbers::pi);
  CHECK(rig.evaluate()[6].energy == Approx(expected).margin(1e-5));
}

TEST_CASE("A pair within a group is corrected unless the near field skips it") {
  System system = water_box(3);
  system.box = Box::open();
  system.force_field.scaled_pairs = {{0.25, {}}};
  system.scaled_pairs = {{{0, 1}, 0}};
  TermRig<double> rig(Communicator(MPI_COMM_SELF), system);
  CHECK(rig.domain.topology().kinds[0].skipped == 0);
  const double oh = units::coulomb * -0.834 * 0.417 / tip3p::oh_length;
  CHECK(rig.evaluate()[3].energy == Approx(-1.75 * oh).epsilon(1e-12));
}

TEST_CASE("A molecule that is torn apart is reported on all ranks", "[mpi]") {
  System system = chain_in_vacuum();
  system.box = Box::periodic({4, 4, 4});
  TermRig<double> rig(Communicator(MPI_COMM_WORLD), system);
  Atoms& atoms = rig.domain.atoms();
  for (int i = 0; i < atoms.size(); ++i) {
    atoms.position[i] += (atoms.id[i] < 4 ? 1.9 : 0) * Vec3d{1, 1, 1};
  }
  rig.domain.resort();
  CHECK_THROWS_WITH((rig.evaluate(), rig.domain.check()), Contains("torn away"));
}

TEST_CASE("A constrained chain conserves its energy, and stays within the reach") {
  const Communicator comm(MPI_COMM_SELF);
  const WithThreads threads(1);
  const System system = chain_in_vacuum();
  Model model = assemble(system);
  Constraints constraints(model.topology);
  constraints.enforce(model.atoms);
  draw_velocities(model.atoms, model.topology, comm, 600, 1);
  Domain<float> domain(comm, std::move(model), {.fmm = {}, .cutoff = 0});
  BondedForces<float> bonded(domain);
  Atoms& atoms = domain.atoms();

  const auto potential = [&] {
    BondedTallies t;
    domain.update();
    bonded.add_forces(domain, &t);
    domain.collect_forces();
    return t.bond.energy + t.angle.energy + t.dihedral.energy;
  };
  const double start = potential() + kinetic_energy(atoms);
  double error = 0, span = 0;
  std::vector<Vec3d> x(atoms.size());
  for (int step = 0; step < 2000; ++step) {
    kick(atoms, 0.00025);
    constraints.drift(atoms, 0.0005);
    const double energy = potential();
    kick(atoms, 0.00025);
    constraints.project_velocities(atoms);
    error = worse(error, std::abs(energy + kinetic_energy(atoms) - start));
    for (int i = 0; i < atoms.size(); ++i) {
      x[atoms.id[i]] = atoms.position[i];
    }
    for (const auto& [a, b] : system.exclusions) {
      span = worse(span, norm(x[a] - x[b]));
    }
  }
  CHECK(error < 0.002 * start);  // Verlet's own error is about (omega dt)^2 / 8.
  CHECK(span < domain.topology().reach);
}

}  // namespace cellfmm::test
