#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "cellfmm/md/step_plan.hpp"

namespace cellfmm::detail {

/// No atom may be further from the origin than this, in nm.
inline constexpr double farthest = 1e7;

inline std::string blow_up(std::int64_t id, const char* symptom) {
  return message("the run has blown up: atom ", id + 1, " ", symptom,
                 " (atoms overlap, or the time step is too long)");
}

/// Decides when to sort, from how far the atoms have moved since the last time. A step learns that
/// only in its one collective, so the next step's distance is extrapolated.
class Motion {
 public:
  Motion() = default;
  Motion(const StepPlan& plan, double total_mass)
      : mean_limit_(plan.mean_move), largest_limit_(plan.largest_move), mass_(total_mass) {}

  void restart() {
    mean_ = largest_ = 0;
    sort_due_ = false;
  }

  /// Takes the sum of mass times squared distance, and the largest squared distance, over all
  /// ranks. Returns false if they signal a fault.
  bool record(const Rider& moved) {
    const double mean = mass_ > 0 ? std::sqrt(moved.sum / (3 * mass_)) : 0;
    const double largest = std::sqrt(moved.max);
    const bool sound = largest < blow_up_limit();
    sort_due_ = 2 * mean - mean_ > mean_limit_ || 2 * largest - largest_ > largest_limit_;
    mean_ = mean;
    largest_ = sound ? largest : 0;
    return sound;
  }

  [[nodiscard]] bool sort_due() const { return sort_due_; }
  void request_sort() { sort_due_ = true; }

  /// No atom of a sound run gets this far by the next step: it is 100 km/s at 2 fs.
  [[nodiscard]] double blow_up_limit() const { return largest_ + 0.2; }

  /// As `DomainState::for_each_field`.
  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("mean_move_limit", mean_limit_);
    visit("largest_move_limit", largest_limit_);
    visit("mass", mass_);
    visit("mean_moved", mean_);
    visit("largest_moved", largest_);
    visit("sort_due", sort_due_);
  }

 private:
  double mean_limit_ = 0;
  double largest_limit_ = 0;
  double mass_ = 0;
  double mean_ = 0;
  double largest_ = 0;
  bool sort_due_ = false;
};

}  // namespace cellfmm::detail
