#include "cellfmm/md/thermostat.hpp"

#include <limits>

#include "helpers.hpp"

namespace cellfmm::test {
namespace {

Model warm_model(const System& system, const Communicator& comm, double temperature) {
  Model model = assemble(system, {}, comm.worker());
  Constraints(model.topology).enforce(model.atoms);
  draw_velocities(model.atoms, model.topology, comm, temperature, 7);
  return model;
}

}  // namespace

TEST_CASE("Drawn velocities are thermal, and the same on any number of ranks", "[mpi]") {
  const Communicator comm(MPI_COMM_WORLD);
  const auto [topology, box, atoms] = warm_model(small_solution(), comm, 310);
  CHECK(temperature_of(comm.sum(kinetic_energy(atoms)), degrees_of_freedom(topology)) ==
        Approx(310).epsilon(1e-12));
  CHECK(norm(comm.sum_members(momentum_of(atoms))) < 1e-11);

  Atoms projected = atoms;
  Constraints(topology).project_velocities(projected);
  CHECK(largest_difference(projected.velocity, atoms.velocity) < 1e-12);

  const Atoms all = warm_model(small_solution(), Communicator(MPI_COMM_SELF), 310).atoms;
  const auto first = std::ranges::find(all.id, atoms.id[0]) - all.id.begin();
  CHECK(largest_difference(std::span(all.velocity).subspan(first, atoms.size()), atoms.velocity) <
        1e-12);
}

TEST_CASE("Half of rigid water's drawn energy is in translation") {
  const Atoms atoms = warm_model(water_box(3003), Communicator(MPI_COMM_SELF), 300).atoms;
  double translation = 0;
  for (int o = 0; o < atoms.size(); o += 3) {
    const Vec3d momentum =
        16.0 * atoms.velocity[o] + 1.008 * (atoms.velocity[o + 1] + atoms.velocity[o + 2]);
    translation += norm2(momentum) / (2 * 18.016);
  }
  CHECK(translation / kinetic_energy(atoms) == Approx(0.5).margin(0.03));
}

TEST_CASE("The thermostat gives the kinetic energy its canonical mean, variance and memory") {
  const Communicator comm(MPI_COMM_SELF);
  const WithThreads threads(1);
  auto [topology, box, atoms] = warm_model(water_box(6), comm, 50);
  Thermostat thermostat(topology, {.temperature = 300, .coupling_time = 0.1});
  REQUIRE(thermostat.degrees_of_freedom() == 9);

  constexpr int samples = 40000;
  constexpr double kt = units::boltzmann * 300;
  double sum = 0, squares = 0, products = 0, last = 0;
  for (int step = 0; step < samples; ++step) {
    thermostat.apply(atoms, comm, step, 0.07);
    const double excess = kinetic_energy(atoms) / kt - 4.5;
    sum += excess;
    squares += excess * excess;
    products += excess * std::exchange(last, excess);
  }
  CHECK(sum / samples == Approx(0).margin(0.07));
  CHECK(squares / samples == Approx(4.5).epsilon(0.05));
  CHECK(products / squares == Approx(std::exp(-0.7)).margin(0.02));
}

TEST_CASE("The heat accounts for scaling and for stopping the centre, in one sum", "[mpi]") {
  const Communicator comm(MPI_COMM_WORLD);
  auto [topology, box, atoms] = warm_model(small_solution(), comm, 200);
  const double thermal = comm.sum(kinetic_energy(atoms));
  for (Vec3d& v : atoms.velocity) {
    v.x += 0.1;
  }
  const double before = comm.sum(kinetic_energy(atoms));

  SECTION("with the bath") {
    const bool stop_centre = GENERATE(true, false);
    Thermostat thermostat(topology, {.stop_centre = stop_centre}, 5);
    const std::int64_t collectives = comm.traffic().collectives;
    thermostat.apply(atoms, comm, 1, 1);
    CHECK(comm.traffic().collectives - collectives <= 1);
    const double after = comm.sum(kinetic_energy(atoms));
    CHECK(thermostat.heat() - 5 == Approx(after - before).epsilon(1e-10));
    CHECK(temperature_of(after, thermostat.degrees_of_freedom()) == Approx(300).epsilon(0.15));
    CHECK((norm(comm.sum_members(momentum_of(atoms))) < 1e-10) == stop_centre);
  }
  SECTION("with the bath uncoupled") {
    Thermostat thermostat(topology, {.coupling_time = std::numeric_limits<double>::infinity()});
    thermostat.apply(atoms, comm, 1, 1);
    CHECK(thermostat.heat() == Approx(thermal - before).epsilon(1e-10));
  }
  SECTION("with no thermostat") {
    CHECK(stop_centre_of_mass(atoms, comm) == Approx(thermal - before).epsilon(1e-10));
    CHECK(comm.sum(kinetic_energy(atoms)) == Approx(thermal).epsilon(1e-12));
  }
}

TEST_CASE("The thermostat leaves atoms at rest alone, and refuses senseless options") {
  const Communicator comm(MPI_COMM_SELF);
  auto [topology, box, atoms] = warm_model(water_box(6), comm, 0);
  Thermostat(topology, {}).apply(atoms, comm, 0, 0.1);
  CHECK(kinetic_energy(atoms) == 0);
  CHECK_THROWS_WITH(Thermostat(topology, {.temperature = -1}), Contains("temperature"));
  CHECK_THROWS_WITH(Thermostat(topology, {.coupling_time = 0}), Contains("coupling time"));
}

}  // namespace cellfmm::test
