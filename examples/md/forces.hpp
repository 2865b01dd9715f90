#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/io/checkpoint.hpp"
#include "cellfmm/md/bonded.hpp"
#include "cellfmm/md/box_drift.hpp"
#include "cellfmm/md/make_tree.hpp"
#include "cellfmm/md/overlap.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/respa.hpp"
#include "md/schedule.hpp"
#include "md/sums.hpp"

namespace cellfmm::md {

/// The domain with all its force terms. When the box has drifted too far it plans them anew, so
/// references to the domain or its atoms do not outlast `compute`. All calls are collective.
template <class Real>
class Forces {
 public:
  /// Starts from `checkpoint` if there is one: exactly, if its plan suits these ranks and options.
  Forces(const Options& options, Communicator comm, Input& input, const Checkpoint* checkpoint)
      : options_(options),
        comm_(std::move(comm)),
        sites_(input.model.topology),
        restraints_(std::move(input.restraints)) {
    if (options.respa > 1) {
      respa_.emplace(input.model.topology, options.respa, options.dt);
    }
    if (checkpoint != nullptr) {
      checkpoint->restore(input.model);
      if (checkpoint->record().get<std::string>("planned_for") == planned_for()) {
        replay(std::move(input.model), *checkpoint);
        return;
      }
    }
    make_domain(std::move(input.model), step_options());
    if (checkpoint == nullptr && options.minimize > 0) {
      separate_overlaps(domain(), options.seed);
    } else if (checkpoint == nullptr) {
      require_no_overlap(domain());
    }
    make_terms();
  }

  [[nodiscard]] Domain<Real>& domain() { return *domain_; }
  [[nodiscard]] Atoms& atoms() { return domain_->atoms(); }
  [[nodiscard]] FmmTree<Real>& fmm() { return terms_->fmm; }
  [[nodiscard]] const VirtualSites& sites() const { return sites_; }
  [[nodiscard]] bool has_restraints() const { return !restraints_.empty(); }
  [[nodiscard]] std::int64_t replans() const { return replans_; }

  /// Null unless the far field has a longer time step.
  [[nodiscard]] Respa<Real>* respa() { return respa_ ? &*respa_ : nullptr; }

  /// After the atoms have been moved further than a step would take them.
  void resort() {
    sites_.place(atoms());
    domain().resort();
  }

  /// Sets the forces of atoms that have moved. An outer step first makes the `stretch`, with a
  /// sort. The result has this rank's energies and virial, if they are due.
  Sums compute(const Due& due, const Stretch& stretch = {}) {
    domain().timers().time("integration", [&] { sites_.place(atoms()); });
    Tallies tallies;
    if (due.outer && stretch.is_none() && !(respa_ && domain().sort_due())) {
      domain().update([&] { add_terms(due, tallies); });
    } else {
      if (!due.outer) {
        domain().update_in_place();
      } else if (respa_) {
        respa_->resort(domain(), fmm(), [&]() -> Atoms& { return sort(stretch); });
      } else {
        sort(stretch);
      }
      add_terms(due, tallies);
    }
    domain().collect_forces();
    return finish(due, tallies);
  }

  /// The same once more, without a trace in what follows.
  Sums repeat(const Due& due) {
    Tallies tallies;
    domain().repeat([&] { add_terms(due, tallies); });
    return finish(due, tallies);
  }

  void save(Record& record) {
    record.put("planned_for", planned_for());
    record.put("plan", plan());
    record.put("domain", domain().state());
    record.put("shape", fmm().shape());
  }

  /// With the order that was measured.
  [[nodiscard]] StepPlan plan() {
    StepPlan plan = domain().plan();
    plan.fmm = fmm().layout();
    return plan;
  }

 private:
  struct Terms {
    Terms(const Domain<Real>& domain, FmmTree<Real> tree, const LjOptions& lj)
        : fmm(std::move(tree)), pairs(domain, lj), bonded(domain) {}

    FmmTree<Real> fmm;
    PairForces<Real> pairs;
    BondedForces<Real> bonded;
  };

  struct Tallies {
    PairTallies pairs;
    BondedTallies bonded;
  };

  [[nodiscard]] StepOptions step_options() const {
    StepOptions step = options_.step;
    if (options_.ensemble == Ensemble::npt) {
      step.force_error = std::max(step.force_error / box_drift_margin,
                                  std::min(step.force_error, least_force_error<Real>));
    }
    return step;
  }

  /// All that a plan depends on, beside the system.
  [[nodiscard]] std::string planned_for() const {
    const StepOptions step = step_options();
    return message(comm_.size(), ' ', sizeof(Real), ' ', step.force_error, ' ',
                   step.cutoff.value_or(0), ' ', step.layout.text(), ' ', options_.balance);
  }

  void make_domain(Model model, const StepOptions& step) {
    sites_.place(model.atoms);
    StepPlan plan = plan_step<Real>(comm_, model, step);
    plan.balance = options_.balance;
    domain_.emplace(comm_, std::move(model), plan);
  }

  void make_terms() { terms_.emplace(domain(), make_tree(domain()), options_.lj); }

  /// Makes the cells and lists of the checkpoint's last sort again.
  void replay(Model model, const Checkpoint& checkpoint) {
    const Record& record = checkpoint.record();
    const auto plan = record.get<StepPlan>("plan");
    checkpoint.read_sorted_positions(model.atoms);
    Domain<Real>& d =
        domain_.emplace(comm_, std::move(model), plan, record.get<DomainState>("domain"));
    terms_.emplace(d,
                   FmmTree<Real>{d.process_grid(), d.decomposition(), d.planned_grid(), plan.fmm},
                   options_.lj);
    fmm().reshape(record.get<TreeShape>("shape"));
    repeat({options_, 0});
    checkpoint.read_positions(atoms());
  }

  Atoms& sort(const Stretch& stretch) {
    if (stretch.is_none()) {
      domain().resort();
      return atoms();
    }
    const Mat3 vectors = domain().box().vectors * Mat3::diagonal(stretch.factors);
    const bool holds = domain().timers().time("barostat", [&] {
      stretch_atoms(domain().topology(), atoms(), stretch.factors);
      sites_.place(atoms());
      return plan_holds(domain(), fmm().layout().order, vectors);
    });
    if (holds) {
      domain().resort(vectors);
      domain().timers().time("barostat", [&] {
        fmm().follow(domain().particles().grid, most_table_strain(options_.step.force_error));
      });
    } else {
      replan(vectors);
    }
    return atoms();
  }

  void replan(const Mat3& box_vectors) {
    domain().check();
    const Timers timers = domain().timers();
    terms_.reset();
    Model model = std::move(domain()).release();
    model.box.vectors = box_vectors;
    make_domain(std::move(model), step_options());
    make_terms();
    domain().timers() = timers;
    ++replans_;
  }

  void add_terms(const Due& due, Tallies& tallies) {
    const auto add_near = [&](Worker part) {
      terms_->pairs.add_forces(domain(), due.tallies ? &tallies.pairs : nullptr, part);
      if (part.is_last()) {
        terms_->bonded.add_forces(domain(), due.tallies ? &tallies.bonded : nullptr);
      }
    };
    Tally far;
    const Tallied what = due.full_virial ? Tallied::energy_and_virial : Tallied::energy;
    if (!respa_) {
      fmm().add_forces(domain(), add_near, due.tallies ? &far : nullptr, what);
    } else {
      add_near({});
      if (due.outer) {
        respa_->add_forces(domain(), fmm(), due.tallies ? &far : nullptr, what);
      }
    }
    if (!due.full_virial) {  // The trace of a Coulomb virial is the energy.
      far.virial += Mat3::identity() * (far.energy / 3);
    }
    tallies.pairs.coulomb += far;
  }

  Sums finish(const Due& due, const Tallies& tallies) {
    Tally restraint;
    domain().timers().time("integration", [&] {
      sites_.spread(atoms());
      restraints_.add_forces(atoms(), domain().box(), due.tallies ? &restraint : nullptr);
    });
    Sums sums;
    const auto take = [&](const Tally& tally) {
      sums.virial += tally.virial;
      return tally.energy;
    };
    const auto& [pairs, bonded] = tallies;
    sums.energies = {take(bonded.bond),     take(bonded.angle), take(bonded.dihedral),
                     take(bonded.improper), take(bonded.cmap),  take(pairs.lj),
                     take(pairs.coulomb),   take(restraint)};
    return sums;
  }

  const Options& options_;
  Communicator comm_;
  VirtualSites sites_;
  PositionRestraints restraints_;
  std::optional<Respa<Real>> respa_;
  std::optional<Domain<Real>> domain_;
  std::optional<Terms> terms_;
  std::int64_t replans_ = 0;
};

}  // namespace cellfmm::md
