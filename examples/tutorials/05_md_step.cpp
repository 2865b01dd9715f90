// An MD step from parts: velocity Verlet for rigid water. There is no class that runs a simulation.
// The loop is yours, so a force, a bias or a measurement of your own is one more line in it.

#include <cmath>
#include <string>
#include <utility>

#include "cellfmm/md/bonded.hpp"
#include "cellfmm/md/make_tree.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/thermostat.hpp"
#include "cellfmm/md/water_box.hpp"
#include "tutorial.hpp"

using namespace cellfmm;

namespace {

std::string lesson(const Communicator& comm) {
  // Each rank takes a share of the system. `read_amber` would give one from files.
  Model model = assemble(water_box(1200), {.constrain_hydrogens = true}, comm.worker());

  // You name the force error that you can accept; cells, depth and order follow from it. With
  // `float`, the kernels run in single precision and the atoms stay in double.
  const StepPlan plan = plan_step<float>(comm, model, {.force_error = 0.4});
  Domain<float> domain{comm, std::move(model), plan};
  FmmTree<float> fmm = make_tree(domain);
  PairForces<float> pairs{domain};
  BondedForces<float> bonded{domain};  // Rigid water leaves it nothing to do.
  Constraints constraints{domain.topology()};

  // Each term adds its forces to the domain's, and its energy and virial to a tally if it gets one.
  const auto compute_forces = [&](PairTallies* tallies) {
    domain.update();  // Migrates and sorts the atoms when that is due, then fetches the halo.
    pairs.add_forces(domain, tallies);
    bonded.add_forces(domain);
    fmm.add_forces(domain, tallies != nullptr ? &tallies->coulomb : nullptr, Tallied::energy);
    domain.collect_forces();  // Leaves the sums in `atoms.force`.
  };
  Atoms& atoms = domain.atoms();
  const auto total_energy = [&](const PairTallies& tallies) {
    domain.check();  // Throws on all ranks if the run has blown up on any.
    return comm.sum(tallies.coulomb.energy + tallies.lj.energy + kinetic_energy(atoms));
  };

  constraints.enforce(atoms);
  draw_velocities(atoms, domain.topology(), comm, 300, 1);
  PairTallies first;
  compute_forces(&first);
  const double start = total_energy(first);

  constexpr int steps = 100;
  constexpr double dt = 0.002;
  PairTallies last;
  for (int step = 1; step <= steps; ++step) {
    kick(atoms, dt / 2);
    constraints.drift(atoms, dt);
    compute_forces(step == steps ? &last : nullptr);
    kick(atoms, dt / 2);
    constraints.project_velocities(atoms);
  }

  const double change = total_energy(last) - start;
  const double kinetic = comm.sum(kinetic_energy(atoms));
  require(std::abs(change) < 0.002 * kinetic, "the energy has changed by ", change, " kJ/mol");
  return message("In ", steps, " steps the energy changed by ", change, " kJ/mol. The kinetic is ",
                 kinetic, ".");
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
