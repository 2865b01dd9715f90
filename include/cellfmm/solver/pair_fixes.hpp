#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/solver/id_directory.hpp"
#include "cellfmm/solver/intake.hpp"

namespace cellfmm::detail {

/// The pairs that are computed one by one, in double precision from the caller's own positions:
/// those that the caller scales, and those that the near field found too close and left out. The
/// two lists are merged first, so an excluded pair at zero distance is never evaluated at all.
class PairFixes {
 public:
  explicit PairFixes(const Communicator& comm)
      : comm_(comm), directory_(comm), there_(comm), beyond_(comm) {}

  /// Takes the caller's pairs. An MD code gives the same for many steps, and then they are not
  /// looked up again. Collective.
  void read(const Intake& intake, const SolverInput& input) {
    pairs_.clear();
    if (intake.totals.paired == 0) {
      given_.reset();
      listed_.clear();
      return;
    }
    const bool same = given_ && given_->first_number == intake.first_number &&
                      given_->first_charge == intake.first_charge &&
                      std::ranges::equal(given_->ids, input.ids) &&
                      std::ranges::equal(given_->pairs, input.pairs);
    if (comm_.max(std::int64_t{!same}) != 0) {
      given_.reset();
      number_pairs(intake, input);
      send_and_sort(intake, listed_);
      given_ = {intake.first_number,
                intake.first_charge,
                {input.ids.begin(), input.ids.end()},
                {input.pairs.begin(), input.pairs.end()}};
    }
  }

  /// Notes a pair, by numbers, that the near field left out. More than one rank may.
  void add_missing(std::int64_t a, std::int64_t b) { pairs_.push_back(pair(a, b, 1)); }

  /// Adds to the values of the intake's points and to this rank's tally. Overwrites `scaling` with
  /// what the caller's pairs change in each field. Throws if two charges coincide. Collective.
  void apply(const Intake& intake, const Box& box, std::span<FieldValue> values,
             std::vector<Vec3d>& scaling, Tally& tally) {
    scaling.assign(intake.totals.paired > 0 ? intake.size() : 0, {});
    if (intake.totals.paired == 0 && comm_.max(std::int64_t{!pairs_.empty()}) == 0) {
      return;
    }
    send_and_sort(intake, missing_);
    const std::int64_t mine = intake.first_number[comm_.rank()];
    const MinimumImage nearest{box};
    const auto receive = [&](int point, const Reply& reply) {
      values[point] += reply.value;
      if (!scaling.empty()) {
        scaling[point] += reply.scaling;
      }
    };
    const auto complete = [&](const Half& h) {
      const auto high = static_cast<int>(h.high - mine);
      const Vec3d apart = intake.positions[high] - h.position;
      const Vec3d d = nearest(apart);
      constexpr double rounding = 8 * std::numeric_limits<double>::epsilon();
      if (norm2(d) <= rounding * rounding * norm2(apart) + 1e-200) [[unlikely]] {
        require(h.weight == 0 || h.is_probe || high >= intake.charge_count,
                "two charges are at one point, ", h.position, ", and are not an excluded pair");
        return Reply{};
      }
      const double inverse = 1 / norm(d);
      const Vec3d away = d * (inverse * inverse * inverse);
      const auto effect = [&](double charge, const Vec3d& field) {
        return Reply{{field * h.weight, h.weight * charge * inverse}, field * (h.scale - 1)};
      };
      const double charge = intake.charges[high];
      const double product = h.weight * h.charge * charge;
      tally += {product * inverse, outer(d, away * product)};
      receive(high, effect(h.charge, away * h.charge));
      return effect(charge, away * -charge);
    };
    halves_.clear();
    lows_.clear();
    comm_.together([&] {
      for_each_merged(intake, [&](int low, const Half& h) {
        if (h.high - mine < intake.size()) {
          receive(low, complete(h));
        } else {
          lows_.push_back(low);
          halves_.push_back(h);
        }
      });
    });
    send(beyond_, halves_,
         [&](const Half& h) { return Intake::rank_in(intake.first_number, h.high); });
    replies_.resize(halves_.size());
    comm_.together([&] { std::ranges::transform(halves_, replies_.begin(), complete); });
    beyond_.move_back(replies_);
    for (std::size_t k = 0; k < lows_.size(); ++k) {
      receive(lows_[k], replies_[k]);
    }
  }

 private:
  struct Pair {
    std::int64_t low;
    std::int64_t high;
    double scale;
  };

  /// A pair with what is known of its lower point, on the way to its higher.
  struct Half {
    std::int64_t high;
    Vec3d position;
    double charge;
    double scale;
    double weight;  ///< The scale, less 1 if the sums have the pair already.
    bool is_probe;
  };

  /// All that `listed_` depends on.
  struct Given {
    std::vector<std::int64_t> first_number;
    std::vector<std::int64_t> first_charge;
    std::vector<std::int64_t> ids;
    std::vector<ScaledCharges> pairs;
  };

  struct Reply {
    FieldValue value;
    Vec3d scaling{};
  };

  static Pair pair(std::int64_t a, std::int64_t b, double scale) {
    return {std::min(a, b), std::max(a, b), scale};
  }

  static bool precedes(const Pair& a, const Pair& b) {
    return std::tie(a.low, a.high) < std::tie(b.low, b.high);
  }

  /// Fills `pairs_` with the caller's pairs, by numbers in place of ids.
  void number_pairs(const Intake& intake, const SolverInput& input) {
    std::vector<std::int64_t> ends;
    ends.reserve(2 * input.pairs.size());
    comm_.together([&] {
      for (const auto& [first, second, scale] : input.pairs) {
        require(first != second && std::isfinite(scale), "the pair (", first, ", ", second,
                ") must be of two particles, and have a finite scale");
        ends.push_back(first);
        ends.push_back(second);
      }
    });
    if (intake.totals.named > 0) {
      directory_.look_up(input.ids, intake.first_number[comm_.rank()], ends);
    } else {
      comm_.together([&] {
        for (std::int64_t& id : ends) {
          require(0 <= id && id < intake.first_charge.back(), "a pair names the id ", id,
                  ", which no particle has");
          const int rank = Intake::rank_in(intake.first_charge, id);
          id += intake.first_number[rank] - intake.first_charge[rank];
        }
      });
    }
    for (std::size_t k = 0; k < input.pairs.size(); ++k) {
      pairs_.push_back(pair(ends[2 * k], ends[2 * k + 1], input.pairs[k].scale));
    }
  }

  /// Empties `pairs_` into `sorted` on the ranks of their lower points. Each point has few pairs,
  /// so they are first counted out by point.
  void send_and_sort(const Intake& intake, std::vector<Pair>& sorted) {
    send(there_, pairs_,
         [&](const Pair& p) { return Intake::rank_in(intake.first_number, p.low); });
    sorted.resize(pairs_.size());
    if (pairs_.empty()) {
      return;
    }
    const std::int64_t first = intake.first_number[comm_.rank()];
    std::vector<std::ptrdiff_t> starts(intake.size() + 1);
    for (const Pair& p : pairs_) {
      ++starts[p.low - first];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::for_each(pairs_.rbegin(), pairs_.rend(),
                  [&](const Pair& p) { sorted[--starts[p.low - first]] = p; });
    pairs_.clear();
    for (int point = 0; point < intake.size(); ++point) {
      if (starts[point + 1] - starts[point] > 1) {
        std::sort(sorted.begin() + starts[point], sorted.begin() + starts[point + 1], precedes);
      }
    }
  }

  /// Calls `visit(lower point, half)` once for all mentions of a pair.
  template <class Visit>
  void for_each_merged(const Intake& intake, const Visit& visit) const {
    const std::int64_t mine = intake.first_number[comm_.rank()];
    auto listed = listed_.begin();
    auto missing = missing_.begin();
    while (listed != listed_.end() || missing != missing_.end()) {
      const bool listed_first =
          missing == missing_.end() || (listed != listed_.end() && !precedes(*missing, *listed));
      const Pair p = listed_first ? *listed : *missing;
      for (; listed != listed_.end() && !precedes(p, *listed); ++listed) {
        require(listed->scale == p.scale, "a pair is listed with two scales, ", p.scale, " and ",
                listed->scale);
      }
      double weight = p.scale - 1;
      for (; missing != missing_.end() && !precedes(p, *missing); ++missing) {
        weight = p.scale;
      }
      const auto low = static_cast<int>(p.low - mine);
      visit(low, Half{p.high, intake.positions[low], intake.charges[low], p.scale, weight,
                      low >= intake.charge_count});
    }
  }

  Communicator comm_;
  IdDirectory directory_;
  Migration there_;   ///< To the rank of a pair's lower point.
  Migration beyond_;  ///< From there to the rank of its higher.
  std::optional<Given> given_;
  std::vector<Pair> pairs_;  ///< On the way to `listed_` or `missing_`.
  std::vector<Pair> listed_;
  std::vector<Pair> missing_;
  std::vector<Half> halves_;  ///< Only of pairs across ranks.
  std::vector<int> lows_;
  std::vector<Reply> replies_;
};

}  // namespace cellfmm::detail
