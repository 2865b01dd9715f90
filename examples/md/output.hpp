#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cellfmm/io/checkpoint.hpp"
#include "cellfmm/io/trajectory.hpp"
#include "md/options.hpp"
#include "md/sums.hpp"

namespace cellfmm::md {

/// The whole system at one step. Without a box, the last three are 0.
struct Row {
  std::int64_t step = 0;
  double time = 0;
  Energies energies;
  double kinetic = 0;
  double conserved = 0;
  double temperature = 0;
  double pressure = 0;  ///< bar
  double volume = 0;    ///< nm^3
  double density = 0;   ///< kg/m^3
};

/// The files that grow with a run, and the checkpoint that says how far they are to be trusted.
/// Rank 0 writes them. Without `--output` the calls do nothing; all but `write_row` are collective.
class Output {
 public:
  /// Refuses what could not be written without loss, and opens the checkpoint of `--resume`. It
  /// changes no file.
  Output(const Options& options, Communicator comm);

  /// Null unless the run goes on from one.
  [[nodiscard]] const Checkpoint* checkpoint() const {
    return checkpoint_ ? &*checkpoint_ : nullptr;
  }

  /// Removes an earlier run's files, for `--overwrite`. Its checkpoint is left to be replaced.
  void clear();

  /// Cuts the files back to the checkpoint and opens them. A new run first writes a checkpoint, so
  /// that there is never a row or a frame without one.
  void open();

  /// Throws on rank 0 alone.
  void write_row(const Row& row);

  void write_frame(double time, const Box& box, const Atoms& atoms);

  /// Puts all rows and frames on the disk first.
  void save(const Snapshot& state, Record record);

  /// For `--forces`. `elements` are those of one tile, on rank 0.
  void write_forces(const Snapshot& state, std::span<const Vec3d> coulomb, const Energies& energies,
                    double cutoff, const std::vector<std::string>& elements) const;

 private:
  [[nodiscard]] std::string path(const char* suffix) const { return options_.output + suffix; }
  [[nodiscard]] bool check_paths() const;
  void append(const std::string& line);

  const Options& options_;
  Communicator comm_;
  std::optional<Checkpoint> checkpoint_;
  std::ofstream csv_;
  std::optional<TrajectoryWriter> trajectory_;
};

}  // namespace cellfmm::md
