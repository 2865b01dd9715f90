#pragma once

#include <algorithm>
#include <csignal>
#include <cstdint>

#include "cellfmm/core/timers.hpp"
#include "md/options.hpp"
#include "md/sums.hpp"

namespace cellfmm::md {

/// What goes by the clock or by a signal. Ranks differ in those, so they vote in a step's sum.
/// None of it changes the course of the run.
class Watch {
 public:
  /// From now on SIGTERM and SIGUSR1 ask for a stop, and a file that is too large is an ordinary
  /// error. Open MPI's launcher passes SIGUSR1 on, but answers SIGTERM by killing the ranks.
  explicit Watch(const Options& options) : options_(options) {
    for (const int number : {SIGTERM, SIGUSR1}) {
      std::signal(number, [](int /*signal*/) { terminated = 1; });
    }
    std::signal(SIGXFSZ, SIG_IGN);
  }

  /// On this rank.
  [[nodiscard]] bool wants_stop() const {
    return terminated != 0 || wall_time() - start_ >= options_.wall_time;
  }

  /// Whether the ranks have gone so long without a sum that they should make one just to vote.
  [[nodiscard]] bool needs_sum(std::int64_t step) const { return step >= next_sum_; }

  void vote(std::int64_t step, bool is_root, Sums& sums) const {
    sums.stops = wants_stop() ? 1 : 0;
    if (is_root) {
      const double now = wall_time();
      const bool is_old = options_.checkpoint_every == 0 && now - saved_ > checkpoint_seconds;
      sums.checkpoint_due = is_old ? 1 : 0;
      const double rate = static_cast<double>(step - summed_step_) / (now - summed_ + 1e-9);
      sums.steps_to_next_sum = std::clamp(rate * vote_seconds, 10.0, 1e4);
    }
  }

  void count(std::int64_t step, const Sums& all) {
    summed_ = wall_time();
    summed_step_ = step;
    next_sum_ = step + static_cast<std::int64_t>(all.steps_to_next_sum);
    stops_ = all.stops > 0;
  }

  void note_checkpoint() { saved_ = wall_time(); }

  /// The same on all ranks.
  [[nodiscard]] bool stops() const { return stops_; }

 private:
  static constexpr double checkpoint_seconds = 600;
  static constexpr double vote_seconds = 2;
  static inline volatile std::sig_atomic_t terminated = 0;

  const Options& options_;
  double start_ = wall_time();
  double saved_ = start_;
  double summed_ = start_;
  std::int64_t summed_step_ = 0;
  std::int64_t next_sum_ = 0;
  bool stops_ = false;
};

}  // namespace cellfmm::md
