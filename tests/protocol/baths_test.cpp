#include <algorithm>
#include <cmath>
#include <vector>

#include "cellfmm/md/barostat.hpp"
#include "cellfmm/md/langevin.hpp"
#include "cellfmm/md/pressure.hpp"
#include "dynamics/rig.hpp"

namespace cellfmm::test::baths {

constexpr double kt = units::boltzmann * 300;

struct Moments {
  void add(double value) {
    count += 1;
    sum += value;
    squares += value * value;
  }
  [[nodiscard]] double mean() const { return sum / count; }
  [[nodiscard]] double variance() const { return squares / count - mean() * mean(); }

  double count = 0;
  double sum = 0;
  double squares = 0;
};

Model constrained(const System& system) {
  Model model = assemble(system);
  Constraints(model.topology).enforce(model.atoms);
  return model;
}

TEST_CASE("the Langevin thermostat gives constrained atoms the canonical kinetic energy") {
  Model model = constrained(chain_in_vacuum());
  Constraints constraints{model.topology};
  Moments kinetic;
  double heat = 0;
  for (int step = 0; step < 8000; ++step) {
    heat += apply_langevin(model.atoms, constraints, {.friction = 5}, step, 0.2);
    kinetic.add(kinetic_energy(model.atoms));
  }
  const auto degrees = static_cast<double>(degrees_of_freedom(model.topology, false));
  CHECK(kinetic.mean() == Approx(degrees * kt / 2).epsilon(0.01));
  CHECK(kinetic.variance() == Approx(degrees * kt * kt / 2).epsilon(0.07));
  CHECK(heat == Approx(kinetic_energy(model.atoms)).epsilon(1e-9));

  const double before = kinetic_energy(model.atoms);
  apply_langevin(model.atoms, constraints, {.temperature = 0, .friction = 2}, 0, 0.25);
  CHECK(kinetic_energy(model.atoms) == Approx(before * std::exp(-1.0)));
}

TEST_CASE("the barostat gives an ideal gas its distribution of volumes") {
  const bool semi_isotropic = GENERATE(false, true);
  constexpr double particles = 9;
  constexpr double pressure = 100;
  const Barostat barostat{{pressure, 1, 1 / pressure, semi_isotropic}, 1};
  // The volume has a gamma distribution of this scale, whose shape is the particles plus one.
  const double scale = kt / (pressure * units::bar);
  double volume = particles * scale;
  double aspect = 0;
  Moments volumes;
  for (int step = 0; step < 2'000'000; ++step) {
    const Mat3 own = pressure_tensor(Mat3::identity() * (particles * kt), {}, volume);
    const Vec3d factors = barostat.stretch(own, volume, 300, step, 1e-4 * 1.5).factors;
    volume *= factors.x * factors.y * factors.z;
    aspect =
        std::max(aspect, std::abs(factors.z - factors.x) + 1e9 * std::abs(factors.y - factors.x));
    volumes.add(volume / scale);
  }
  CHECK(volumes.mean() == Approx(particles + 1).epsilon(0.06));
  CHECK(volumes.variance() == Approx(particles + 1).epsilon(0.25));
  CHECK((aspect > 0) == semi_isotropic);
  CHECK(aspect < 1);
}

TEST_CASE("a semi-isotropic barostat answers each pressure apart") {
  const Barostat barostat{{.pressure = 1, .coupling_time = 2, .semi_isotropic = true}, 1};
  const Stretch stretch = barostat.stretch(Mat3::diagonal({201, 401, -599}), 10, 0, 1, 0.04);
  const double per_bar = 4.5e-5 * 0.04 / 2 / 3;
  CHECK(std::log(stretch.factors.x) == Approx(300 * per_bar));
  CHECK(stretch.factors.y == stretch.factors.x);
  CHECK(std::log(stretch.factors.z) == Approx(-600 * per_bar));
  CHECK(stretch.work == Approx(-10 * units::bar * per_bar * (602 * 300 + 599 * 600)));
  CHECK_THROWS_WITH(Barostat({.compressibility = 0}, 1), Contains("compressibility"));
}

TEST_CASE("a stretch changes the energy by the pressure, with the constraints kept", "[mpi]") {
  Setup setup = fixed({3, 3, 3}, 0, 10, 0.7);
  setup.assembly.constrain_hydrogens = true;
  setup.lj = {.end = LjEnd::switch_force};
  // Water alone: for rigid bodies the identity holds at each moment, and not only on average.
  Rig<double> rig(world(), water_box(600), setup);
  rig.start();
  rig.advance(3);
  Domain<double>& domain = rig.domain;
  Atoms& atoms = domain.atoms();
  const auto evaluate = [&] {
    Tally total{world().sum(kinetic_energy(atoms))};
    for (const Tally& part : rig.evaluate().tallies) {
      total += part;
    }
    return total;
  };
  domain.resort();
  const Tally before = evaluate();
  const Mat3 held = world().sum_members(constraint_virial(domain.topology(), atoms));
  const Mat3 flux = world().sum_members(momentum_flux(atoms));
  const double volume = domain.box().volume();
  const double pressure = trace(pressure_tensor(flux, before.virial + held, volume)) / 3;

  const Vec3d factors = Vec3d{1, 1, 1} * (1 + 1e-7);
  stretch_atoms(domain.topology(), atoms, factors);
  domain.resort(domain.box().vectors * Mat3::diagonal(factors));
  const double slope = (evaluate().energy - before.energy) / (domain.box().volume() - volume);
  // The constraints alone bear over 10,000 bar.
  CHECK(-slope / units::bar == Approx(pressure).margin(2));

  const std::vector<Vec3d> stretched = atoms.position;
  rig.constraints.enforce(atoms);
  CHECK(reference::rms_difference(atoms.position, stretched) < 1e-12);
}

}  // namespace cellfmm::test::baths
