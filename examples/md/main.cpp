// cellfmm-md: molecular dynamics, assembled from the library's public parts.

#include <cstdint>
#include <optional>
#include <utility>

#include "cellfmm/md/coulomb_check.hpp"
#include "cellfmm/md/minimiser.hpp"
#include "cellfmm/md/soundness.hpp"
#include "common/program.hpp"
#include "md/baths.hpp"
#include "md/forces.hpp"
#include "md/report.hpp"
#include "md/watch.hpp"

namespace cellfmm::md {
namespace {

/// How far a run has come.
struct Progress {
  std::int64_t step = 0;
  bool is_constrained = false;  ///< A run of no steps leaves the atoms as they were given.

  // The time step, and the step and time at which it was last changed.
  double dt = 0;
  std::int64_t first_step = 0;
  double first_time = 0;

  [[nodiscard]] double time() const {
    return first_time + static_cast<double>(step - first_step) * dt;
  }

  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("step", step);
    visit("is_constrained", is_constrained);
    visit("dt", dt);
    visit("first_step", first_step);
    visit("first_time", first_time);
  }
};

/// What the checkpoint holds under a name, or what a new run starts with.
template <class State>
State stored(const Output& output, const char* name) {
  return output.checkpoint() ? output.checkpoint()->record().get<State>(name) : State{};
}

template <class Real>
class Run {
 public:
  Run(const Options& options, const Communicator& comm, Input& input, Output& output,
      Report& report, Watch& watch)
      : options_(options),
        comm_(comm),
        output_(output),
        report_(report),
        watch_(watch),
        now_(stored<Progress>(output, "run")),
        forces_(options, comm, input, output.checkpoint()),
        constraints_(domain().topology()),
        baths_(options, domain().topology(), forces_.has_restraints(),
               stored<Ledger>(output, "baths")) {}

  void go(const Input& input) {
    start(input);
    const std::int64_t middle = now_.step + (options_.steps - now_.step) / 2;
    Counters timed_from;
    for (const std::int64_t end : {middle, options_.steps}) {
      if (!watch_.stops()) {
        domain().timers().clear();
        timed_from = counters();
      }
      try {
        while (now_.step < end && !watch_.stops()) {
          advance({options_, ++now_.step});
        }
      } catch (const Error& error) {
        fail("at step ", now_.step, ", ", error.what());
      }
    }
    finish(timed_from, input);
  }

 private:
  /// One step of velocity Verlet.
  void advance(const Due& due) {
    const double dt = options_.dt;
    Respa<Real>* respa = forces_.respa();
    domain().timers().time("integration", [&] {
      if (respa && (due.step - 1) % options_.respa == 0) {
        respa->open(atoms());
      }
      kick(atoms(), dt / 2);
      constraints_.drift(atoms(), dt);
    });
    Sums sums = forces_.compute(due, due.outer ? baths_.take_stretch() : Stretch{});
    domain().timers().time("integration", [&] {
      Tally constraint;
      kick(atoms(), dt / 2);
      constraints_.project_velocities(atoms(), dt, due.tallies ? &constraint : nullptr);
      sums.virial += constraint.virial;
      if (respa && due.outer) {
        respa->close(atoms());
        constraints_.project_velocities(atoms());
      }
    });
    if (due.thermostat || due.tallies || (due.outer && watch_.needs_sum(due.step))) {
      domain().timers().time("baths, sums", [&] { sum_and_couple(due, sums); });
    }
    domain().timers().time("output", [&] { write(due, sums); });
  }

  /// The one collective that a step may have beside the far field's.
  void sum_and_couple(const Due& due, Sums& sums) {
    baths_.before_sum(due, atoms(), constraints_, sums);
    watch_.vote(due.step, comm_.rank() == 0, sums);
    sums.faults = domain().has_fault() ? 1 : 0;
    sums = comm_.sum_members(sums);
    if (sums.faults > 0) {
      domain().check();
    }
    watch_.count(due.step, sums);
    baths_.after_sum(due, domain().topology(), domain().box(), atoms(), sums);
  }

  void write(const Due& due, const Sums& all) {
    if (due.row) {
      write_row(all);
    }
    if (due.frame) {
      domain().check();
      output_.write_frame(now_.time(), domain().box(), atoms());
    }
    if ((due.checkpoint || all.checkpoint_due > 0) && due.step < options_.steps) {
      save();
    }
  }

  void write_row(const Sums& all) {
    const double kinetic = all.movement.kinetic;
    Row row{now_.step,
            now_.time(),
            all.energies,
            kinetic,
            all.energies.potential() + kinetic - baths_.ledger().supplied,
            baths_.temperature(kinetic)};
    if (const Box& box = domain().box(); box.periodic_axes() > 0) {
      row.pressure = trace(all.pressure(box)) / 3;
      row.volume = box.volume();
      row.density = all.movement.mass / row.volume / units::kg_per_m3;
    }
    report_.progress(row, now_.step == options_.steps || watch_.stops());
    try {
      output_.write_row(row);
    } catch (const Error& error) {
      domain().fault(error.what());  // The other ranks learn of it in the next collective.
    }
  }

  void save() {
    if (saved_step_ != now_.step) {
      require_sound(domain(), options_.dt);
      Record record;
      record.put("run", now_);
      record.put("baths", baths_.ledger());
      record.put("physics", options_.physics());
      forces_.save(record);
      output_.save(snapshot(), std::move(record));
      saved_step_ = now_.step;
      watch_.note_checkpoint();
    }
  }

  /// Energies and pressure outside the schedule. It does not touch the course of the run.
  Sums measure() {
    const Due due{options_, 0};
    Sums sums = forces_.repeat(due);
    sums.virial += constraint_virial(domain().topology(), atoms());
    baths_.before_sum(due, atoms(), constraints_, sums);
    return comm_.sum_members(sums);
  }

  void start(const Input& input) {
    const bool resumes = output_.checkpoint() != nullptr;
    require(now_.step <= options_.steps, "the checkpoint is at step ", now_.step, ", past --steps ",
            options_.steps, ", which is the step to end at");
    require(now_.step % options_.respa == 0, "the checkpoint's step, ", now_.step,
            ", is not a multiple of --respa");
    if (now_.dt != options_.dt) {
      now_ = {now_.step, now_.is_constrained, options_.dt, now_.step, now_.time()};
    }
    const bool minimises = !resumes && options_.minimize > 0;
    if (!now_.is_constrained && (options_.steps > 0 || minimises)) {
      constraints_.enforce(atoms());
      forces_.resort();
      now_.is_constrained = true;
    }
    if (minimises) {
      minimise();
    }
    if (!resumes && (minimises || !input.has_velocities)) {
      draw_velocities(atoms(), domain().topology(), comm_, options_.temperature_at(0),
                      options_.seed);
    }
    const Due due{options_, now_.step};
    const Sums first = now_.step == 0 ? measure() : forces_.repeat(due);
    if (resumes) {
      report_.resumed(now_.step, stored<std::string>(output_, "physics"));
      saved_step_ = now_.step;
    } else {
      output_.clear();
      save();
    }
    output_.open();
    report_.begin(settings(), now_.step);
    if (now_.step == 0) {  // Its checkpoint came before its row and its frame.
      write(due, first);
    }
  }

  void minimise() {
    constexpr double converged = 1;  // RMS, in kJ/mol/nm.
    Minimiser minimiser{domain().topology()};
    const double before = measure().energies.potential();
    Due due{options_, 0};
    due.tallies = false;
    std::int64_t steps = 0;
    double force = converged;
    for (; steps < options_.minimize && force >= converged; ++steps) {
      require(comm_.max(watch_.wants_stop() ? 1.0 : 0.0) == 0,
              "stopped while minimising; nothing has been written");
      force = minimiser.step(domain().topology(), atoms(), comm_);
      forces_.compute(due);
    }
    forces_.resort();
    require_no_overlap(domain());
    report_.note("Minimised", message("in ", steps, " steps from ", before, " to ",
                                      measure().energies.potential(), " kJ/mol; RMS force ", force,
                                      " kJ/mol/nm"));
  }

  void finish(const Counters& timed_from, const Input& input) {
    const Counters last = counters();
    const Timers timers = domain().timers();
    try {
      save();
    } catch (const Error& error) {
      fail("at step ", now_.step, ", ", error.what());
    }
    // A last row outside the schedule follows the checkpoint, so a resumed run does not keep it.
    const bool lacks_row = !Due{options_, now_.step}.row;
    const Sums all = lacks_row || !options_.forces.empty() ? measure() : Sums{};
    if (lacks_row) {
      write_row(all);
    }
    domain().check();
    std::optional<double> force_error;
    if (options_.check_forces > 0) {
      force_error = measure_force_error(domain(), forces_.fmm(), options_.check_forces);
    }
    report_.end(settings(), timed_from, last, timers.phases(), force_error);
    if (!options_.forces.empty()) {
      std::vector<Vec3d> coulomb = coulomb_forces(domain(), forces_.fmm());
      forces_.sites().spread(atoms(), coulomb);
      output_.write_forces(snapshot(), coulomb, all.energies, domain().plan().cutoff,
                           input.elements);
    }
  }

  Domain<Real>& domain() { return forces_.domain(); }
  Atoms& atoms() { return forces_.atoms(); }

  Snapshot snapshot() {
    return {domain().topology(), domain().box(), atoms(), domain().sorted_positions(), now_.time()};
  }

  Settings settings() {
    return {domain().topology().atom_count, domain().topology().constraint_count, domain().box(),
            forces_.plan(), domain().near_list().size()};
  }

  Counters counters() {
    return {now_.step, atoms().generation, forces_.replans(), comm_.traffic(), wall_time()};
  }

  const Options& options_;
  Communicator comm_;
  Output& output_;
  Report& report_;
  Watch& watch_;
  Progress now_;
  std::int64_t saved_step_ = -1;
  Forces<Real> forces_;
  Constraints constraints_;
  Baths baths_;
};

template <class Real>
void run(Options& options, const Communicator& comm) {
  Watch watch{options};
  Report report{options, comm};
  Output output{options, comm};
  Input input = read_input(options.input, options.seed, comm);
  require(options.ensemble != Ensemble::npt || input.model.box.periodic_axes() > 0,
          "--ensemble npt needs a periodic box");
  options.adopt_defaults(input);
  Run<Real>{options, comm, input, output, report, watch}.go(input);
}

}  // namespace
}  // namespace cellfmm::md

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-md", [&](const Communicator& comm) {
    if (std::optional<md::Options> options = md::parse_options(argc, argv, comm)) {
      program::set_threads(comm, options->threads);
      (options->double_precision ? md::run<double> : md::run<float>)(*options, comm);
    }
  });
}
