#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <string_view>
#include <vector>

namespace cellfmm {

/// Seconds on a monotonic clock.
inline double wall_time() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Wall time by phase. Phases may nest: the outer one is paused meanwhile, so the times add up.
class Timers {
 public:
  struct Phase {
    std::string_view name;
    double seconds = 0;
  };

  /// Runs `work()` on the account of a phase, whose name must outlive this object.
  template <class Work>
  decltype(auto) time(std::string_view name, Work&& work) {
    const Scope scope{*this, find(name)};
    return work();
  }

  /// In order of first use.
  [[nodiscard]] std::span<const Phase> phases() const { return phases_; }

  /// Not to be called within a phase.
  void clear() { phases_.clear(); }

 private:
  class Scope {
   public:
    Scope(Timers& timers, int phase) : timers_(timers), outer_(timers.running_) {
      timers_.switch_to(phase);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { timers_.switch_to(outer_); }

   private:
    Timers& timers_;
    int outer_;
  };

  int find(std::string_view name) {
    const auto index = std::find_if(phases_.begin(), phases_.end(),
                                    [&](const Phase& phase) { return phase.name == name; }) -
                       phases_.begin();
    if (index == std::ssize(phases_)) {
      phases_.push_back({name});
    }
    return static_cast<int>(index);
  }

  void switch_to(int phase) {
    const double now = wall_time();
    if (running_ >= 0) {
      phases_[running_].seconds += now - since_;
    }
    running_ = phase;
    since_ = now;
  }

  std::vector<Phase> phases_;
  int running_ = -1;
  double since_ = 0;
};

}  // namespace cellfmm
