#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/solver/groups.hpp"

namespace cellfmm::detail {

/// The pairs that are computed one by one, in double precision from the caller's own positions:
/// those that the caller scales, and those that the near field found too close and left out. The
/// two lists are merged first, so an excluded pair at zero distance is never evaluated at all.
class PairFixes {
 public:
  explicit PairFixes(const Communicator& comm) : comm_(comm), there_(comm), beyond_(comm) {}

  /// Takes the caller's pairs, and turns their ids into numbers. Collective.
  void read(const Intake& intake, const SolverInput& input) {
    listed_.clear();
    if (intake.totals.paired == 0) {
      return;
    }
    std::vector<std::int64_t> ends;
    comm_.together([&] {
      for (const auto& [first, second, scale] : input.pairs) {
        require(first != second && std::isfinite(scale), "the pair (", first, ", ", second,
                ") must be of two particles, and have a finite scale");
        ends.insert(ends.end(), {first, second});
      }
    });
    if (intake.totals.named > 0) {
      look_up(intake, input.ids, ends);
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
      listed_.push_back(pair(ends[2 * k], ends[2 * k + 1], input.pairs[k].scale, false));
    }
  }

  /// Notes a pair, by numbers, that the near field left out. More than one rank may.
  void add_missing(std::int64_t a, std::int64_t b) { pairs_.push_back(pair(a, b, 1, true)); }

  /// Adds to the values of the intake's points and to this rank's tally. Overwrites `scaling` with
  /// what the caller's pairs change in each field. Throws if two charges coincide. Collective.
  void apply(const Intake& intake, const Box& box, std::span<FieldValue> values,
             std::vector<Vec3d>& scaling, Tally& tally) {
    std::vector<Pair> pairs = std::exchange(pairs_, {});
    scaling.assign(intake.totals.paired > 0 ? intake.size() : 0, {});
    if (intake.totals.paired == 0 && comm_.max(std::int64_t{!pairs.empty()}) == 0) {
      return;
    }
    const std::int64_t mine = intake.first_number[comm_.rank()];
    const auto owner = [&](std::int64_t number) {
      return Intake::rank_in(intake.first_number, number);
    };
    pairs.insert(pairs.end(), listed_.begin(), listed_.end());
    send(there_, pairs, [&](const Pair& p) { return owner(p.low); });
    std::vector<Half> halves;
    comm_.together([&] { halves = merge(pairs, intake); });
    std::vector<int> lows(halves.size());
    std::transform(halves.begin(), halves.end(), lows.begin(),
                   [&](const Half& h) { return static_cast<int>(h.low - mine); });
    send(beyond_, halves, [&](const Half& h) { return owner(h.high); });

    std::vector<Reply> replies(halves.size());
    const MinimumImage nearest{box};
    const auto receive = [&](int point, const Reply& reply) {
      values[point] += reply.value;
      if (!scaling.empty()) {
        scaling[point] += reply.scaling;
      }
    };
    comm_.together([&] {
      for (std::size_t k = 0; k < halves.size(); ++k) {
        const Half& h = halves[k];
        const auto high = static_cast<int>(h.high - mine);
        const Vec3d apart = intake.positions[high] - h.position;
        const Vec3d d = nearest(apart);
        const double r = norm(d);
        if (r <= 8 * std::numeric_limits<double>::epsilon() * norm(apart) + 1e-100) {
          require(h.weight == 0 || h.is_probe || high >= intake.charge_count,
                  "two charges are at one ", "point, ", h.position,
                  ", and are not an excluded pair");
          continue;
        }
        const auto effect = [&](double charge, const Vec3d& away) {
          const Vec3d field = away * (charge / (r * r * r));
          return Reply{{field * h.weight, h.weight * charge / r}, field * (h.scale - 1)};
        };
        receive(high, effect(h.charge, d));
        replies[k] = effect(intake.charges[high], -d);
        const double energy = h.charge * replies[k].value.potential;
        tally += {energy, outer(d, d) * (energy / (r * r))};
      }
    });
    beyond_.move_back(replies);
    for (std::size_t k = 0; k < lows.size(); ++k) {
      receive(lows[k], replies[k]);
    }
  }

 private:
  struct Pair {
    std::int64_t low;
    std::int64_t high;
    double scale;
    bool missing;
  };

  /// A pair with what is known of its lower point, on the way to its higher.
  struct Half {
    std::int64_t low;
    std::int64_t high;
    Vec3d position;
    double charge;
    double scale;
    double weight;  ///< The scale, less 1 if the sums have the pair already.
    bool is_probe;
  };

  struct Reply {
    FieldValue value;
    Vec3d scaling{};
  };

  static Pair pair(std::int64_t a, std::int64_t b, double scale, bool missing) {
    return {std::min(a, b), std::max(a, b), scale, missing};
  }

  template <class T, class Destination>
  static void send(Migration& migration, std::vector<T>& items, const Destination& destination) {
    std::vector<int> destinations(items.size());
    std::transform(items.begin(), items.end(), destinations.begin(), destination);
    migration.plan(destinations);
    migration.move(items);
  }

  [[nodiscard]] std::vector<Half> merge(std::vector<Pair>& pairs, const Intake& intake) const {
    std::sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) {
      return std::tie(a.low, a.high, a.missing) < std::tie(b.low, b.high, b.missing);
    });
    std::vector<Half> halves;
    for (const Pair& p : pairs) {
      if (halves.empty() || halves.back().low != p.low || halves.back().high != p.high) {
        const auto low = static_cast<int>(p.low - intake.first_number[comm_.rank()]);
        halves.push_back({p.low, p.high, intake.positions[low], intake.charges[low], p.scale,
                          p.scale - 1, low >= intake.charge_count});
      }
      Half& h = halves.back();
      require(p.missing || p.scale == h.scale, "a pair is listed with two scales, ", h.scale,
              " and ", p.scale);
      h.weight = p.missing ? h.scale : h.weight;
    }
    return halves;
  }

  /// Replaces each of `ends` with the number of the particle that has that id.
  void look_up(const Intake& intake, std::span<const std::int64_t> ids,
               std::vector<std::int64_t>& ends) {
    struct Entry {
      std::int64_t id;
      std::int64_t number;
    };
    std::vector<Entry> entries;
    for (const std::int64_t id : ids) {
      entries.push_back({id, intake.first_number[comm_.rank()] + std::ssize(entries)});
    }
    send(there_, entries, [&](const Entry& e) { return rank_for_key(e.id, comm_.size()); });
    send(there_, ends, [&](std::int64_t id) { return rank_for_key(id, comm_.size()); });
    comm_.together([&] {
      std::unordered_map<std::int64_t, std::int64_t> numbers(entries.size());
      for (const auto& [id, number] : entries) {
        require(numbers.emplace(id, number).second, "two particles have the id ", id);
      }
      for (std::int64_t& id : ends) {
        const auto found = numbers.find(id);
        require(found != numbers.end(), "a pair names the id ", id, ", which no particle has");
        id = found->second;
      }
    });
    there_.move_back(ends);
  }

  Communicator comm_;
  Migration there_;   ///< To the rank of a pair's lower point.
  Migration beyond_;  ///< From there to the rank of its higher.
  std::vector<Pair> listed_;
  std::vector<Pair> pairs_;
};

}  // namespace cellfmm::detail
