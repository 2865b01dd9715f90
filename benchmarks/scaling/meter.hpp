#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace cellfmm::bench {

/// What one simulated rank has allocated, and how long it computes.
///
/// All ranks share one thread, whose speed varies with what else the machine does, and a step is as
/// slow as its slowest rank. So the simulator's own timing is off. The meter measures the time
/// between MPI calls, and charges each stretch the least that it has yet taken on this rank. It
/// reads the wall clock, since asking for CPU time takes longer than many of the stretches.
class Meter {
 public:
  /// This rank's.
  static Meter& mine();

  /// Starts on work that is the same whenever `block` is.
  void begin(int block);
  /// Starts a new section of the block, at a place that every step passes. The shorter a section,
  /// the likelier it is to have run once without a disturbance.
  void mark();
  /// Returns the seconds charged since `begin`.
  double end();

  /// The MPI wrappers call these. `posts` marks the calls that come in the same order every time.
  void pause(int call, bool posts);
  void resume();

  std::int64_t heap_bytes = 0;
  std::int64_t allocations = 0;

 private:
  double least(int call, double seconds);
  void close_section();

  int block_ = -1;
  int section_ = 0;
  int posts_ = 0;  ///< So far in the section, and in the low bits the polls since the last.
  double since_ = 0;
  double measured_ = 0;                         ///< In the section.
  double charged_ = 0;                          ///< Likewise.
  double total_ = 0;                            ///< Charged for the block's earlier sections.
  double owed_ = 0;                             ///< Charged, but not yet spent in the simulation.
  std::map<std::array<int, 4>, double> least_;  ///< By block, section, posts so far, and call.
};

}  // namespace cellfmm::bench
