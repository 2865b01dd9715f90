#pragma once

#include <cstdint>
#include <utility>

#include "cellfmm/md/barostat.hpp"
#include "cellfmm/md/langevin.hpp"
#include "md/schedule.hpp"
#include "md/sums.hpp"

namespace cellfmm::md {

/// What the thermostat and the barostat remember.
struct Ledger {
  double supplied = 0;  ///< The energy that they have added, in kJ/mol.
  Stretch pending;      ///< Decided on one step, and carried out on the next outer one.

  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("supplied", supplied);
    visit("stretch", pending.factors);
    visit("stretch_work", pending.work);
  }
};

/// The thermostat and the barostat that the options ask for, on either side of a step's one sum.
class Baths {
 public:
  Baths(const Options& options, const Topology& topology, bool has_restraints, const Ledger& ledger)
      : options_(options),
        centre_at_rest_(!options.langevin && !has_restraints),
        degrees_(thermostat(topology, 0).degrees_of_freedom()),
        barostat_(options.barostat, options.seed),
        ledger_(ledger) {}

  /// Puts this rank's share in `sums`.
  void before_sum(const Due& due, Atoms& atoms, Constraints& constraints, Sums& sums) const {
    sums.movement = movement_of(atoms);
    sums.flux = due.tallies ? momentum_flux(atoms) : Mat3{};
    if (due.thermostat && options_.langevin) {
      sums.langevin_heat = apply_langevin(
          atoms, constraints, {options_.temperature_at(due.step), options_.friction, options_.seed},
          due.step, options_.thermostat_every * options_.dt);
    }
  }

  /// Also brings the kinetic energy in `all` up to date.
  void after_sum(const Due& due, const Topology& topology, const Box& box, Atoms& atoms,
                 Sums& all) {
    double heat = all.langevin_heat;
    if (due.thermostat && !options_.langevin) {
      Thermostat rescaling = thermostat(topology, due.step);
      rescaling.apply(atoms, all.movement, due.step, options_.thermostat_every * options_.dt);
      heat = rescaling.heat();
    }
    all.movement.kinetic += heat;
    ledger_.supplied += heat;
    if (due.barostat) {
      ledger_.pending =
          barostat_.stretch(all.pressure(box), box.volume(), options_.temperature_at(due.step),
                            due.step, options_.barostat_every * options_.dt);
    }
  }

  /// The caller must carry it out.
  Stretch take_stretch() {
    ledger_.supplied += ledger_.pending.work;
    return std::exchange(ledger_.pending, {});
  }

  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] double temperature(double kinetic) const {
    return temperature_of(kinetic, degrees_);
  }

 private:
  [[nodiscard]] Thermostat thermostat(const Topology& topology, std::int64_t step) const {
    return {
        topology,
        {options_.temperature_at(step), options_.coupling_time, options_.seed, centre_at_rest_}};
  }

  const Options& options_;
  bool centre_at_rest_;
  std::int64_t degrees_;
  Barostat barostat_;
  Ledger ledger_;
};

}  // namespace cellfmm::md
