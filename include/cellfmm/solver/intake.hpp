#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/cells/cell_list.hpp"
#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/solver/types.hpp"

namespace cellfmm::detail {

/// What a point receives.
struct FieldValue {
  Vec3d field{};
  double potential = 0;

  FieldValue& operator+=(const FieldValue& other) {
    field += other.field;
    potential += other.potential;
    return *this;
  }
};

/// The caller's points, checked and in double precision: a rank's charges, then its probes. A
/// point's number counts them rank after rank.
struct Intake {
  /// Sums over all ranks.
  struct Totals {
    double charges = 0;
    double probes = 0;
    double net = 0;
    double absolute = 0;
    double squares = 0;
    Vec3d dipole{};
    double unusable = 0;
    double grouped = 0;  ///< These three count the ranks that give such an array.
    double named = 0;
    double paired = 0;
  };

  /// Positions and charges beyond this would overflow.
  static constexpr double largest = 1e50;

  std::vector<Vec3d> positions;
  std::vector<double> charges;  ///< 0 for a probe.
  int charge_count = 0;
  std::vector<std::int64_t> first_number;  ///< By rank, and then the number of all points.
  std::vector<std::int64_t> first_charge;  ///< The same without the probes.
  Totals totals;

  [[nodiscard]] int size() const { return static_cast<int>(positions.size()); }
  [[nodiscard]] double mean_square() const {
    return totals.squares / std::max(totals.charges, 1.0);
  }

  static int rank_in(const std::vector<std::int64_t>& firsts, std::int64_t number) {
    return static_cast<int>(std::upper_bound(firsts.begin(), firsts.end(), number) -
                            firsts.begin()) -
           1;
  }

  /// Throws on all ranks if any input is bad. Returns the bounds of all points. Collective.
  Bounds read(const Communicator& comm, const Box& box, const SolverInput& input) {
    Bounds bounds{box};
    comm.together([&] { copy(comm, input, bounds); });
    bounds.merge(comm);
    totals = comm.sum_members(totals);
    const int ranks = comm.size();
    std::vector<std::int64_t> counts(2 * ranks);
    counts[comm.rank()] = size();
    counts[ranks + comm.rank()] = charge_count;
    comm.sum(std::span{counts});
    first_number.assign(ranks + 1, 0);
    first_charge.assign(ranks + 1, 0);
    std::partial_sum(counts.begin(), counts.begin() + ranks, first_number.begin() + 1);
    std::partial_sum(counts.begin() + ranks, counts.end(), first_charge.begin() + 1);

    // The margin admits neutral charges that were rounded to single precision.
    const int axes = box.periodic_axes();
    require(axes % 3 == 0 || std::abs(totals.net) <= 1e-7 * totals.absolute, "the net charge is ",
            totals.net, ", and the energy of a charged ", axes == 2 ? "slab" : "wire",
            " diverges: neutralise it, or make all axes periodic or all open");
    if (totals.grouped + totals.named > 0) {
      comm.together([&] {
        require(totals.grouped == 0 || std::ssize(input.groups) == charge_count,
                "there must be a group id for every charge, or for none");
        require(totals.named == 0 || std::ssize(input.ids) == charge_count,
                "there must be an id for every charge, or for none");
      });
    }
    return bounds;
  }

 private:
  void copy(const Communicator& comm, const SolverInput& input, Bounds& bounds) {
    const std::size_t count = input.positions.size();
    require(input.charges.size() == count, "there are ", count, " positions but ",
            input.charges.size(), " charges");
    require(count + input.probes.size() <= CellList::max_slots, "one rank can pass at most ",
            CellList::max_slots, " charges and probes");
    charge_count = static_cast<int>(count);
    resize_snugly(positions, count + input.probes.size());
    resize_snugly(charges, positions.size());
    const auto usable = [&](int i) {
      return norm2(positions[i]) + charges[i] * charges[i] < largest * largest;
    };
    std::vector<Bounds> by_thread(thread_count(), bounds);
    totals = sum_over_threads<Totals>([&](Worker worker, Totals& sums) {
      Bounds own = bounds;
      const Range mine = worker.share(size());
      for (int i = mine.begin; i < mine.end; ++i) {
        const bool is_probe = i >= charge_count;
        const Vec3d r = is_probe ? input.probes[i - charge_count] : input.positions[i];
        const double q = is_probe ? 0 : input.charges[i];
        positions[i] = r;
        charges[i] = q;
        own.include(r);
        sums.unusable += usable(i) ? 0 : 1;
        sums.net += q;
        sums.absolute += std::abs(q);
        sums.squares += q * q;
        sums.dipole += q * r;
      }
      by_thread[worker.index] = own;
    });
    for (int i = 0; totals.unusable > 0 && i < size(); ++i) {
      if (const bool is_probe = i >= charge_count; !usable(i)) {
        fail(is_probe ? "probe " : "charge ", is_probe ? i - charge_count : i,
             comm.size() > 1 ? message(" of rank ", comm.rank()) : "",
             " is not finite, or is beyond ", largest, ": it is ", charges[i], " at ",
             positions[i]);
      }
    }
    for (const Bounds& part : by_thread) {
      bounds.include(part);
    }
    totals.charges = static_cast<double>(count);
    totals.probes = static_cast<double>(input.probes.size());
    totals.grouped = input.groups.empty() ? 0 : 1;
    totals.named = input.ids.empty() ? 0 : 1;
    totals.paired = input.pairs.empty() ? 0 : 1;
  }
};

}  // namespace cellfmm::detail
