#pragma once

#include <cstdint>

#include "md/options.hpp"

namespace cellfmm::md {

/// What a step does beside moving the atoms. It follows from the step's number alone, and not from
/// where the run began or is to end, so a run that is resumed does the same.
struct Due {
  Due(const Options& o, std::int64_t at)
      : step(at),
        outer(at % o.respa == 0),
        thermostat(at > 0 && o.ensemble != Ensemble::nve && at % o.thermostat_every == 0),
        barostat(at > 0 && o.ensemble == Ensemble::npt && at % o.barostat_every == 0),
        row(at % o.report_every == 0),
        frame(o.trajectory_every > 0 && at % o.trajectory_every == 0),
        checkpoint(o.checkpoint_every > 0 && at % o.checkpoint_every == 0),
        tallies(row || barostat),
        full_virial(barostat && o.barostat.semi_isotropic) {}

  std::int64_t step;
  bool outer;  ///< Evaluates the far field, and may sort.
  bool thermostat;
  bool barostat;
  bool row;
  bool frame;
  bool checkpoint;
  bool tallies;      ///< Energies and the trace of the virial.
  bool full_virial;  ///< Its other components too.
};

}  // namespace cellfmm::md
