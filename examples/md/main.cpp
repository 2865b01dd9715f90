// cellfmm-md: molecular dynamics, assembled from the library's public parts.

#include <cstdint>
#include <optional>
#include <utility>

#include "cellfmm/md/bonded.hpp"
#include "cellfmm/md/coulomb_check.hpp"
#include "cellfmm/md/gather.hpp"
#include "cellfmm/md/make_tree.hpp"
#include "cellfmm/md/overlap.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/thermostat.hpp"
#include "common/program.hpp"
#include "md/input.hpp"
#include "md/report.hpp"

namespace cellfmm::md {
namespace {

/// Each use of the thermostat costs a global sum, and its equation is solved exactly in between.
constexpr std::int64_t thermostat_every = 10;

template <class Real>
class Run {
 public:
  Run(const Options& options, const Communicator& comm, Model model, const StepPlan& plan)
      : options_(options),
        comm_(comm),
        domain_(comm, std::move(model), plan),
        fmm_((require_no_overlap(domain_), make_tree(domain_))),
        pairs_(domain_, options.lj),
        bonded_(domain_),
        constraints_(domain_.topology()),
        thermostat_(domain_.topology(),
                    {options.temperature, options.coupling_time, options.seed}) {}

  /// Evaluates the start, takes all steps, and reports.
  void go(Input& input, Report& report) {
    Atoms& atoms = domain_.atoms();
    if (options_.steps > 0) {
      constraints_.enforce(atoms);
      domain_.resort();
    }
    if (!input.has_velocities) {
      draw_velocities(atoms, domain_.topology(), comm_, options_.temperature, options_.seed);
    }
    compute_forces(true);
    domain_.check();
    report.begin(settings());
    write_row(0, report);

    Counters half = counters(0);
    for (std::int64_t step = 1; step <= options_.steps; ++step) {
      if (step == options_.steps / 2 + 1) {
        domain_.timers().clear();
        half = counters(step - 1);
      }
      try {
        advance(step, report);
      } catch (const Error& error) {
        fail("at step ", step, ", ", error.what());
      }
    }
    finish(half, input, report);
  }

 private:
  /// One step of velocity Verlet.
  void advance(std::int64_t step, Report& report) {
    Atoms& atoms = domain_.atoms();
    const double dt = options_.dt;
    const bool reports = step % options_.report_every == 0 || step == options_.steps;
    domain_.timers().time("integration", [&] {
      kick(atoms, dt / 2);
      constraints_.drift(atoms, dt);
    });
    domain_.update();
    compute_forces(reports);
    domain_.timers().time("integration", [&] {
      kick(atoms, dt / 2);
      constraints_.project_velocities(atoms);
      if (options_.ensemble == Ensemble::nvt && step % thermostat_every == 0) {
        thermostat_.apply(atoms, comm_, step, thermostat_every * dt);
      }
    });
    if (reports) {
      domain_.check();
      write_row(step, report);
    }
  }

  void compute_forces(bool with_energies) {
    PairTallies pairs;
    BondedTallies bonded;
    pairs_.add_forces(domain_, with_energies ? &pairs : nullptr);
    bonded_.add_forces(domain_, with_energies ? &bonded : nullptr);
    fmm_.add_forces(domain_, with_energies ? &pairs.coulomb : nullptr, Tallied::energy);
    domain_.collect_forces();
    energies_ = {.bond = bonded.bond.energy,
                 .angle = bonded.angle.energy,
                 .dihedral = bonded.dihedral.energy,
                 .lj = pairs.lj.energy,
                 .coulomb = pairs.coulomb.energy};
  }

  void write_row(std::int64_t step, Report& report) {
    energies_.kinetic = kinetic_energy(domain_.atoms());
    energies_ = comm_.sum_members(energies_);
    report.row(step, energies_, temperature_of(energies_.kinetic, thermostat_.degrees_of_freedom()),
               thermostat_.heat());
  }

  void finish(const Counters& half, Input& input, Report& report) {
    const Counters last = counters(options_.steps);
    const Timers timers = domain_.timers();
    std::optional<double> force_error;
    if (options_.check_forces > 0) {
      force_error = measure_force_error(domain_, fmm_, options_.check_forces);
    }
    report.end(half, last, timers.phases(), force_error);
    if (!options_.forces.empty()) {
      const Atoms& atoms = domain_.atoms();
      report.write_forces({std::move(input.elements), gather_in_order(comm_, atoms, atoms.position),
                           gather_in_order(comm_, atoms, atoms.force),
                           gather_in_order(comm_, atoms, coulomb_forces(domain_, fmm_))},
                          energies_);
    }
  }

  [[nodiscard]] Settings settings() const {
    StepPlan plan = domain_.plan();
    plan.fmm = fmm_.layout();
    return {domain_.topology().atom_count, domain_.topology().constraint_count, domain_.box(), plan,
            domain_.near_list().size()};
  }

  [[nodiscard]] Counters counters(std::int64_t step) const {
    return {step, domain_.generation(), comm_.traffic(), wall_time()};
  }

  const Options& options_;
  Communicator comm_;
  Domain<Real> domain_;
  FmmTree<Real> fmm_;
  PairForces<Real> pairs_;
  BondedForces<Real> bonded_;
  Constraints constraints_;
  Thermostat thermostat_;
  Energies energies_;
};

template <class Real>
void run(const Options& options, const Communicator& comm) {
  Report report{options, comm};
  Input input = read_input(options, comm);
  const StepPlan plan = plan_step<Real>(comm, input.model, options.step);
  Run<Real>{options, comm, std::move(input.model), plan}.go(input, report);
}

}  // namespace
}  // namespace cellfmm::md

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-md", [&](const Communicator& comm) {
    if (const std::optional<md::Options> options = md::parse_options(argc, argv, comm)) {
      program::set_threads(comm, options->threads);
      (options->double_precision ? md::run<double> : md::run<float>)(*options, comm);
    }
  });
}
