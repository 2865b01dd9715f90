#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/pair/pair_list.hpp"
#include "cellfmm/pair/pair_potential.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The forces of a `PairPotential` between all atoms within the plan's cutoff, periodic images
/// included, except excluded pairs. Atoms whose type has no potential cost nothing.
template <class Real, PairPotential Potential>
class ShortRangeForces {
 public:
  ShortRangeForces(const Domain<Real>& domain, Potential potential)
      : potential_(std::move(potential)) {
    const int types = domain.topology().force_field.lj_types;
    std::vector<int> active;
    for (int a = 0; a < types; ++a) {
      bool any = false;
      for (int b = 0; b < types; ++b) {
        any = any || potential_.parameters(a, b) != Parameters{};
      }
      sites_.of_atom_type.push_back(any ? static_cast<int>(active.size()) : -1);
      if (any) {
        active.push_back(a);
      }
    }
    site_types_ = static_cast<int>(active.size());
    for (const int a : active) {
      for (const int b : active) {
        table_.push_back(potential_.parameters(a, b));
      }
    }
    find_small_types(active, domain.plan().cutoff);
  }

  /// Adds to the domain's forces, and this rank's share to `tally`. Sends nothing.
  void add_forces(Domain<Real>& domain, Tally* tally = nullptr) {
    const bool fresh = generation_ != domain.generation();
    if (fresh) {
      generation_ = domain.generation();
      domain.timers().time("pair list", [&] {
        list_.build(domain, sites_);
        spread_parameters();
      });
    }
    domain.timers().time("short range", [&] {
      forces_.reset(3 * lanes * list_.clusters());
      tallies_.assign(thread_count(), {});
      parallel([&](Worker worker) {
        if (!fresh) {
          list_.read_positions(domain.particles(), worker);
          barrier();
        }
        choose_loop(domain, worker, tally != nullptr);
        barrier();
        forces_.reduce(worker);
        barrier();
        write_forces(domain.particles().forces.total(), worker);
      });
    });
    for (std::size_t t = 0; tally != nullptr && t < tallies_.size(); ++t) {
      *tally += tallies_[t];
    }
  }

 private:
  using B = simd::Batch<Real>;
  using List = detail::PairList<Real>;
  static constexpr int lanes = simd::width<Real>;
  static constexpr int parameter_count = Potential::parameter_count;
  using Parameters = std::array<double, parameter_count>;

  /// Those that reach each other far less than `cutoff`, if the potential says so.
  void find_small_types(const std::vector<int>& active, double cutoff) {
    sites_.is_small.assign(active.size(), false);
    if constexpr (requires { potential_.reach(0, 0, 0.0); }) {
      constexpr double rounding = std::numeric_limits<Real>::epsilon();
      for (std::size_t i = 0; i < active.size(); ++i) {
        sites_.is_small[i] = potential_.reach(active[i], active[i], rounding) < 0.7 * cutoff;
        for (std::size_t j = 0; j <= i && sites_.is_small[i]; ++j) {
          if (sites_.is_small[j]) {
            sites_.small_reach =
                std::max(sites_.small_reach,
                         std::min(cutoff, potential_.reach(active[i], active[j], rounding)));
          }
        }
      }
    }
  }

  /// Lays the table out so that a site's parameters with a whole cluster are one load, with no
  /// mixing rule assumed. Clusters with the same types share their part.
  void spread_parameters() {
    std::map<std::array<int, lanes>, std::uint32_t> known;
    spread_.clear();
    spread_of_.resize(list_.clusters());
    for (int cluster = 0; cluster < list_.clusters(); ++cluster) {
      std::array<int, lanes> types{};
      for (int lane = 0; lane < lanes; ++lane) {
        types[lane] = list_.site(cluster * lanes + lane).type;
      }
      const auto [entry, is_new] = known.try_emplace(types, spread_.size());
      spread_of_[cluster] = entry->second;
      if (is_new) {
        spread_.resize(spread_.size() + site_types_ * parameter_count * lanes);
        Real* out = &spread_[entry->second];
        for (int type = 0; type < site_types_; ++type, out += parameter_count * lanes) {
          for (int lane = 0; lane < lanes; ++lane) {
            for (int k = 0; k < parameter_count; ++k) {
              out[k * lanes + lane] =
                  static_cast<Real>(table_[type * site_types_ + types[lane]][k]);
            }
          }
        }
      }
    }
  }

  void choose_loop(const Domain<Real>& domain, const Worker& worker, bool tallied) {
    const auto forces_only = [&](const auto& law) { compute<false>(domain, worker, law); };
    if (tallied) {
      compute<true>(domain, worker, potential_.template law<B>());
    } else if constexpr (requires { potential_.template with_quick_law<B>(forces_only); }) {
      potential_.template with_quick_law<B>(forces_only);
    } else {
      forces_only(potential_.template law<B>());
    }
  }

  template <bool Tallied, class Law>
  [[gnu::noinline]] void compute(const Domain<Real>& domain, const Worker& worker,
                                 const Law& given) {
    const detail::Staged<Law> law{given};
    const Range mine = list_.clusters_of(worker);
    Real* forces = nullptr;
    for (int grid = 0; grid < detail::site_grids; ++grid) {
      Range touched;
      for (int cluster = mine.begin; cluster < mine.end; ++cluster) {
        touched = hull(touched, list_.block(cluster).touched[grid]);
      }
      forces = forces_.claim(worker, 3 * lanes * touched.begin, 3 * lanes * touched.end);
    }
    const Real* const positions = list_.positions();
    const std::uint32_t* const spread_of = spread_of_.data();
    const B cutoff2(static_cast<Real>(list_.cutoff() * list_.cutoff()));
    // With forces recomputed, another rank counts the other half of a pair with the halo.
    const std::uint32_t first_shared =
        domain.cross_rank() == CrossRank::recomputed ? list_.owned_clusters() : list_.clusters();

    const std::uint32_t* mask = nullptr;
    for (int place = mine.begin * lanes; place < mine.end * lanes; ++place) {
      const typename List::Block& block = list_.block(place / lanes);
      const typename List::Row row = block.rows[place % lanes];
      mask = place % lanes == 0 ? list_.masks(block) : mask;
      const int at = List::index(place, 0);
      const Vec3<B> position = simd::broadcast(
          Vec3<Real>{positions[at], positions[at + lanes], positions[at + 2 * lanes]});
      const Real* const spread = spread_.data() + list_.site(place).type * parameter_count * lanes;
      Vec3<B> force{B(0), B(0), B(0)};
      B energy(0);
      std::array<Vec3<B>, 3> virial{force, force, force};

      const auto separation = [&](std::size_t cluster) CELLFMM_INLINE_LAMBDA {
        const Real* x = positions + 3 * lanes * cluster;
        return position - Vec3<B>{simd::load(x), simd::load(x + lanes), simd::load(x + 2 * lanes)};
      };
      const auto distance2 = [&](std::size_t cluster) CELLFMM_INLINE_LAMBDA {
        const Vec3<B> d = separation(cluster);
        return simd::fma(d.x, d.x, simd::fma(d.y, d.y, d.z * d.z));
      };
      const auto evaluate = [&](std::size_t cluster, const B& r2, const auto& started,
                                const simd::Mask<Real>& within) CELLFMM_INLINE_LAMBDA {
        std::array<B, parameter_count> parameters;
        CELLFMM_UNROLL
        for (int k = 0; k < parameter_count; ++k) {
          parameters[k] = simd::load(spread + spread_of[cluster] + k * lanes);
        }
        const PairValue<B> value = law(r2, parameters, started);
        return PairValue<B>{simd::keep_if<Real>(within, value.energy),
                            simd::keep_if<Real>(within, value.force_over_r)};
      };
      const auto apply = [&](std::size_t cluster, const PairValue<B>& value) CELLFMM_INLINE_LAMBDA {
        const Vec3<B> d = separation(cluster);
        Real* f = forces + 3 * lanes * cluster;
        CELLFMM_UNROLL
        for (int c = 0; c < 3; ++c) {
          force[c] = simd::fma(value.force_over_r, d[c], force[c]);
          simd::store_aligned(f + c * lanes,
                              simd::fnma(value.force_over_r, d[c], simd::load(f + c * lanes)));
        }
        if constexpr (Tallied) {
          const B share(cluster < first_shared ? 1 : 0.5);
          energy += share * value.energy;
          CELLFMM_UNROLL
          for (int c = 0; c < 3; ++c) {
            virial[c] += d * (share * value.force_over_r * d[c]);
          }
        }
      };
      const std::uint32_t* entry = list_.entries(block, row);
      // One cluster's chain of operations is too long for a core to overlap with the next one's.
      // So three are under way at once, and the loop looks past the end of the row.
      const std::uint32_t* plain = entry + row.masked;
      B r2 = distance2(plain[0]);
      auto started = law.start(r2);
      B next = distance2(plain[1]);
      for (; entry < plain; ++entry) {
        const B masked2 = distance2(entry[0]);
        apply(entry[0], evaluate(entry[0], masked2, law.start(masked2),
                                 (masked2 < cutoff2) & simd::lanes_of<Real>(*mask++)));
      }
      for (const std::uint32_t* end = entry + row.plain; entry < end; ++entry) {
        const PairValue<B> value = evaluate(entry[0], r2, started, r2 < cutoff2);
        started = law.start(next);
        r2 = std::exchange(next, distance2(entry[2]));
        apply(entry[0], value);
      }
      CELLFMM_UNROLL
      for (int c = 0; c < 3; ++c) {
        forces[at + c * lanes] += simd::sum(force[c]);
        if constexpr (Tallied) {
          tallies_[worker.index].virial[c] += vec_cast<double>(simd::sum(virial[c]));
        }
      }
      if constexpr (Tallied) {
        tallies_[worker.index].energy += simd::sum(energy);
      }
    }
  }

  void write_forces(const ForceColumns<Real>& out, const Worker& worker) const {
    const Range mine = worker.share(list_.clusters());
    for (int cluster = mine.begin; cluster < mine.end; ++cluster) {
      const int* slots = &list_.slots()[cluster * lanes];
      const Real* f = forces_.total() + 3 * lanes * cluster;
      CELLFMM_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        out.add(slots[lane], {f[lane], f[lanes + lane], f[2 * lanes + lane]});
      }
    }
  }

  Potential potential_;
  detail::SiteTypes sites_;
  int site_types_ = 0;
  std::vector<Parameters> table_;  ///< By two site types.

  std::int64_t generation_ = -1;
  List list_;
  AlignedVector<Real> spread_;
  std::vector<std::uint32_t> spread_of_;  ///< By cluster.
  ThreadSums<Real> forces_;
  std::vector<Tally> tallies_;
};

}  // namespace cellfmm::inline CELLFMM_ISA
