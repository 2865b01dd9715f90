#include <cmath>
#include <vector>

#include "cellfmm/md/coulomb_check.hpp"
#include "dynamics/rig.hpp"

namespace cellfmm::test {

const Setup at_the_defaults{.lj = {}, .assembly = {}};

TEST_CASE("A thousand steps conserve the energy, and end within the requested error") {
  System system = solution();
  Rig<float> rig(alone(), system, at_the_defaults);
  rig.start();
  // The mean over 200 steps, since the total energy of velocity Verlet scatters from step to step.
  const auto mean_energy = [&] {
    double sum = 0;
    for (int sample = 0; sample < 20; ++sample) {
      rig.advance(10);
      sum += rig.evaluate().total().energy + kinetic_energy(rig.domain.atoms());
    }
    return sum / 20;
  };
  // The made-up start has close contacts, which a step of 2 fs would not resolve.
  rig.advance(100, 0.001);
  const double first = mean_energy();
  rig.advance(600);
  // This is 0.1% of the kinetic energy.
  CHECK(std::abs(mean_energy() - first) < 0.0025 * static_cast<double>(system.size()));

  for (int sort = 0; sort < 20; ++sort) {
    int steps = 0;
    do {
      rig.advance(1);
    } while (!rig.domain.sort_due() && ++steps < 100);
    REQUIRE(rig.domain.sort_due());
    system.positions = rig.positions();
    Plain plain(system);
    const std::vector<Vec3d> coulomb_part = plain.add_coulomb().result().forces;
    const std::vector<Vec3d> all = plain.add_bonded().add_pairs(1, plain_lj).result().forces;
    // The bonds to hydrogen are at rest, so it makes no difference that the run leaves them out.
    CHECK(reference::rms_difference(by_id(rig.domain, rig.domain.atoms().force), all) <= 0.4);
    CHECK(reference::rms_difference(by_id(rig.domain, coulomb_forces(rig.domain, rig.fmm)),
                                    coulomb_part) <= 0.4);
  }
}

TEST_CASE("A run repeats bit for bit, whether or not it is looked at") {
  const auto course = [](bool looks) {
    Rig<float> rig(alone(), tiny_solution(), at_the_defaults);
    rig.start();
    for (int k = 0; k < 8; ++k) {
      rig.advance(5);
      if (looks) {
        CHECK(measure_force_error(rig.domain, rig.fmm, 1000) <= 0.4);
      }
    }
    return rig.positions();
  };
  const std::vector<Vec3d> first = course(false);
  CHECK((course(false) == first));
  CHECK((course(true) == first));
}

TEST_CASE("After a sort, moved atoms give what a new domain gives") {
  const bool open = GENERATE(false, true);
  System system = open ? without_box(tiny_solution()) : tiny_solution();
  const Setup setup = fixed({3, 3, 3}, 0, 4, 0.7);
  Rig<double> rig(alone(), system, setup);
  rig.compute_forces();
  const auto move = [](Vec3d& position) { position += {0.7, -12.1, 0.4}; };
  std::ranges::for_each(rig.domain.atoms().position, move);
  std::ranges::for_each(system.positions, move);
  rig.domain.resort();
  check_same_to_rounding(rig.evaluate(), evaluate<double>(alone(), system, setup));
}

}  // namespace cellfmm::test
