#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/pair/coulomb_kernel.hpp"
#include "cellfmm/pair/near_plan.hpp"

namespace cellfmm {

/// A pair that a guarded near field has left to its caller.
struct ClosePair {
  int first;
  int second;
  Vec3d separation;  ///< From the first to the second, as the kernel saw it.
  bool shared;       ///< Whether another rank reports it too.
};

inline namespace CELLFMM_ISA {

/// The direct Coulomb sum over all pairs in near cells, except those that `Particles::skipped`
/// marks. Each leaf's lines of neighbours are joined into one run, so the kernel has one loop and
/// one partly filled batch, and positions are from the leaf's own centre.
///
/// If `Guarded`, pairs closer than a small part of their cell are left out and listed, since the
/// rounding of positions would spoil them and they may even coincide.
template <class Real, bool Guarded = false>
class NearField {
 public:
  /// In cells. Beyond it, rounding changes a pair's force by at most 60 units in the last place.
  static constexpr double close_distance = 1.0 / 32;

  /// Adds to `particles.forces`, and this rank's share to `tally`. `near` and `cross_rank` may
  /// change only with a sort. It sends nothing of its own; a halo that is on its way is carried on
  /// between the interior cells and then completed, with the same result to the bit. So it is when
  /// the work is done in `slice`s, with a call for each in turn.
  CELLFMM_ENTRY void add_forces(Particles<Real>& particles, const NearList& near,
                                CrossRank cross_rank, Tally* tally = nullptr, Worker slice = {}) {
    if (generation_ != particles.generation) {
      generation_ = particles.generation;
      plan_.update(particles.cells, particles.subcells, near, cross_rank,
                   job_bytes / 8 / sizeof(Real));
      longest_ = 0;
      for (const NearPlan::Job& job : plan_.jobs()) {
        longest_ = std::max(longest_, job.slots);
      }
    }
    // An odd number of cache lines keeps the columns apart in the cache.
    const std::ptrdiff_t stride =
        round_up(longest_ + 2 * lanes, 2 * line_size<Real>) + line_size<Real>;
    threads_.resize(thread_count());
    for (Thread& thread : threads_) {
      resize_snugly(thread.packed, Packed::columns * stride);
      if (slice.index == 0) {
        thread.close.clear();
        thread.tally = {};
      }
    }
    const bool with_potential =
        tally != nullptr || particles.forces.total().potential != nullptr ||
        (particles.as_fields && !detail::CoulombKernel<Real, false, Guarded>::gives_fields);
    const bool overlaps = particles.arrival != nullptr;
    parallel([&](Worker worker) {
      Thread& thread = threads_[worker.index];
      const Packed packed{thread.packed.data(), stride};
      for (const NearPlan::Part part : {NearPlan::Part::interior, NearPlan::Part::boundary}) {
        if (overlaps && part == NearPlan::Part::boundary) {
          if (worker.index == 0) {
            particles.await_halo();
          }
          barrier();
        }
        const std::span<const NearPlan::Job> jobs = plan_.jobs_of(worker, part, slice);
        const ForceColumns<Real> out = particles.forces.claim(worker, slots_of(jobs));
        for (const NearPlan::Job& job : jobs) {
          if (worker.index == 0 && particles.arrival != nullptr) {
            particles.arrival->advance();
          }
          if (with_potential) {
            run<true>(job, particles, packed, out, thread, tally != nullptr);
          } else {
            run<false>(job, particles, packed, out, thread, false);
          }
        }
      }
    });
    for (std::size_t t = 0; tally != nullptr && slice.is_last() && t < threads_.size(); ++t) {
      *tally += threads_[t].tally;
    }
  }

  /// A guarded near field can sum in short runs, which is slower and rounds less.
  void set_short_runs(bool on) requires Guarded { in_short_runs_ = on; }

  /// The pairs that the last `add_forces` left out.
  template <class Visit>
  void for_each_close_pair(const Visit& visit) const {
    for (const Thread& thread : threads_) {
      std::for_each(thread.close.begin(), thread.close.end(), visit);
    }
  }

 private:
  using B = simd::Batch<Real>;
  using Packed = detail::Packed<Real>;
  static constexpr int lanes = simd::width<Real>;
  static constexpr int job_bytes = 100000;  // The second-level cache keeps up with the kernel.

  struct Thread {
    AlignedVector<Real> packed;
    std::vector<ClosePair> close;
    Tally tally;
  };

  [[nodiscard]] Range slots_of(std::span<const NearPlan::Job> jobs) const {
    Range touched;
    for (const NearPlan::Job& job : jobs) {
      for (const NearPlan::Line& line : plan_.lines_of(job)) {
        touched = hull(touched, line.slots);
      }
    }
    return touched;
  }

  template <bool WithPotential>
  void run(const NearPlan::Job& job, const Particles<Real>& particles, const Packed& packed,
           const ForceColumns<Real>& out, Thread& thread, bool tallied) const {
    using Kernel = detail::CoulombKernel<Real, WithPotential, Guarded>;
    const std::span<const NearPlan::Line> lines = plan_.lines_of(job);
    const double close =
        Guarded ? std::ldexp(close_distance * particles.grid.scale(), -job.level) : 0;
    const auto close2 = static_cast<Real>(close * close);
    const std::uint8_t* skipped = &particles.skipped[lines[0].slots.begin];
    const std::size_t listed = thread.close.size();
    const auto attempt = [&](int guarded_end) {
      pack(lines, particles, packed, Kernel::results);
      for (int first = 0; first < job.targets; first += Kernel::most_targets) {
        const int count = std::min(Kernel::most_targets, job.targets - first);
        std::array<int, Kernel::most_targets> partners{};
        for (int k = 0; k < count; ++k) {
          partners[k] = job.among_targets ? first + k + 1 + skipped[first + k] : job.targets;
        }
        const auto [left_out, spoiled] =
            Guarded && in_short_runs_ ? Kernel::run_in_parts(packed, first, count, partners.data(),
                                                             job.slots, {close2, guarded_end})
                                      : Kernel::run(packed, first, count, partners.data(),
                                                    job.slots, {close2, guarded_end});
        if (spoiled) [[unlikely]] {
          return false;
        }
        for (int k = 0; left_out && k < count; ++k) {
          list_close_pairs(job, packed, first + k, partners[k], close2, thread.close);
        }
      }
      return true;
    };
    for (int guarded_end = job.targets; !attempt(guarded_end); guarded_end = job.slots) {
      thread.close.resize(listed);
    }
    if (tallied) {
      add_tally(packed, job.slots, Kernel::unit * (job.shared ? 0.5 : 1.0), thread.tally);
    }
    unpack(lines, packed, Kernel::unit, Kernel::gives_fields && !particles.as_fields, out);
  }

  static void pack(std::span<const NearPlan::Line> lines, const Particles<Real>& particles,
                   const Packed& packed, int results) {
    const Mat3& edges = particles.grid.edges();
    const Vec3<B> along_x = simd::broadcast(vec_cast<Real>(edges[0]));
    const Real* x = particles.x.data();
    const Real* y = particles.y.data();
    const Real* z = particles.z.data();
    const Real* charge = particles.charge.data();
    const Real* column = particles.column.data();
    const Packed p = packed;
    int at = 0;
    for (const NearPlan::Line& line : lines) {
      const Vec3<B> shift = simd::broadcast(vec_cast<Real>(line.shift * edges));
      const B first_column(column[line.slots.begin]);
      const auto [begin, end] = line.slots;
      for (int slot = begin, j = at; slot < end; slot += lanes, j += lanes) {
        const B cells = simd::load(column + slot) - first_column;
        simd::store(p.position(0) + j, simd::fma(cells, along_x.x, shift.x) + simd::load(x + slot));
        simd::store(p.position(1) + j, simd::fma(cells, along_x.y, shift.y) + simd::load(y + slot));
        simd::store(p.position(2) + j, simd::fma(cells, along_x.z, shift.z) + simd::load(z + slot));
        simd::store(p.charge() + j, simd::load(charge + slot));
      }
      at += end - begin;
    }
    // The last batch is filled up with zero charges, further away than any near cell.
    for (int axis = 0; axis < 3; ++axis) {
      simd::store(p.position(axis) + at, B(static_cast<Real>(1000 * particles.grid.scale())));
    }
    simd::store(p.charge() + at, B(0));
    for (int c = 0; c < results; ++c) {
      std::fill_n(p.result(c), at + lanes, Real{0});
    }
  }

  static void unpack(std::span<const NearPlan::Line> lines, const Packed& packed, Real unit,
                     bool times_charge, const ForceColumns<Real>& columns) {
    const Packed p = packed;
    const ForceColumns<Real> out = columns;
    int at = 0;
    for (const NearPlan::Line& line : lines) {
      const auto [begin, end] = line.slots;
      B left = B(static_cast<Real>(end - begin)) - simd::iota<Real>();
      for (int slot = begin, j = at; slot < end; slot += lanes, j += lanes, left -= B(lanes)) {
        const B factor = simd::keep_if<Real>(left > B(0), B(unit));
        const B weight = times_charge ? factor * simd::load(p.charge() + j) : factor;
        const auto add = [&](Real* to, int c, const B& w) {
          simd::store(to + slot, simd::fma(w, simd::load(p.result(c) + j), simd::load(to + slot)));
        };
        add(out.x, 0, weight);
        add(out.y, 1, weight);
        add(out.z, 2, weight);
        if (out.potential != nullptr) {
          add(out.potential, 3, factor);
        }
      }
      at += end - begin;
    }
  }

  static void add_tally(const Packed& packed, int slots, double weight, Tally& tally) {
    B energy(0);
    std::array<Vec3<B>, 3> virial{};
    virial.fill({B(0), B(0), B(0)});
    for (int j = 0; j < slots; j += lanes) {
      const B charge = simd::load(packed.charge() + j);
      energy = simd::fma(charge, simd::load(packed.result(3) + j), energy);
      CELLFMM_UNROLL
      for (int c = 0; c < 3; ++c) {
        virial[c] += packed.batch_at(j) * (charge * simd::load(packed.result(c) + j));
      }
    }
    tally.energy += weight / 2 * simd::sum(energy);
    for (int c = 0; c < 3; ++c) {
      tally.virial[c] += weight * vec_cast<double>(simd::sum(virial[c]));
    }
  }

  /// Finds again, by the kernel's own arithmetic, the pairs of one target that it left out.
  void list_close_pairs(const NearPlan::Job& job, const Packed& packed, int target, int partners,
                        Real close2, std::vector<ClosePair>& close) const {
    const auto slot_at = [&](int j) {
      const NearPlan::Line* line = plan_.lines_of(job).data();
      for (; j >= line->slots.size(); ++line) {
        j -= line->slots.size();
      }
      return line->slots.begin + j;
    };
    const Vec3<B> position = simd::broadcast(packed.at(target));
    for (int j = partners; j < job.slots; j += lanes) {
      const B r2 =
          detail::CoulombKernel<Real, false, true>::distance2(packed.batch_at(j) - position);
      for (unsigned bits = simd::bits<Real>(r2 < B(close2)); bits != 0; bits &= bits - 1) {
        const int source = j + std::countr_zero(bits);
        close.push_back({slot_at(target), slot_at(source),
                         vec_cast<double>(packed.at(source) - packed.at(target)), job.shared});
      }
    }
  }

  NearPlan plan_;
  std::int64_t generation_ = -1;
  int longest_ = 0;
  bool in_short_runs_ = false;
  std::vector<Thread> threads_;
};

CELLFMM_INSTANCES(NearField, false);
CELLFMM_INSTANCES(NearField, true);

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
