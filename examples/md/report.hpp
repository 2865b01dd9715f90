#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cellfmm/core/timers.hpp"
#include "md/options.hpp"

namespace cellfmm::md {

/// Of the whole system, in kJ/mol.
struct Energies {
  double bond = 0;
  double angle = 0;
  double dihedral = 0;
  double improper = 0;
  double cmap = 0;
  double lj = 0;
  double coulomb = 0;
  double kinetic = 0;

  [[nodiscard]] double potential() const {
    return bond + angle + dihedral + improper + cmap + lj + coulomb;
  }
};

/// What a run has come to use.
struct Settings {
  std::int64_t atoms = 0;
  std::int64_t constraints = 0;
  Box box;
  StepPlan plan;  ///< With the order that the tree has.
  int near_cells = 0;
};

/// What a run has done so far on this rank.
struct Counters {
  std::int64_t step = 0;
  std::int64_t sorts = 0;
  Traffic traffic;
  double time = 0;  ///< On the wall clock.
};

/// Each atom's position, total force and Coulomb force, in input order, on rank 0.
struct ForceTable {
  std::vector<std::string> elements;  ///< Of one tile.
  std::vector<Vec3d> positions;
  std::vector<Vec3d> forces;
  std::vector<Vec3d> coulomb;
};

/// All that cellfmm-md prints and writes. Only rank 0 does so, and every call is collective.
class Report {
 public:
  /// Refuses output files that cannot be written, but touches none yet.
  Report(const Options& options, Communicator comm);

  /// Ends the set-up: prints the settings and opens the CSV.
  void begin(const Settings& settings);

  /// A row of the CSV, and now and then a line of progress.
  void row(std::int64_t step, const Energies& energies, double temperature, double heat);

  /// The time by phase between two moments of the run, and the JSON.
  void end(const Counters& from, const Counters& to, std::span<const Timers::Phase> phases,
           std::optional<double> force_error);

  void write_forces(ForceTable table, const Energies& energies) const;

 private:
  const Options& options_;
  Communicator comm_;
  Settings settings_;
  std::ofstream csv_;
  double start_ = wall_time();
  double first_step_time_ = 0;
  double last_line_time_ = 0;
};

}  // namespace cellfmm::md
