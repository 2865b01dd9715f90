#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/term_list.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The terms of some laws that a rank has to evaluate. After each sort it finds their atoms' slots,
/// and deals them to the threads in runs of anchors, so that each thread touches one patch of
/// memory.
///
/// Where forces are returned these are the terms anchored at the rank's own atoms. Where they are
/// recomputed they are all that touch those atoms, and only the former are tallied.
template <class Real, class... Laws>
class TermSet {
 public:
  /// A place for each part of each law, in order. Any may be null.
  using Tallies = std::array<Tally*, (Laws::parts + ...)>;

  explicit TermSet(const Topology& topology)
      : has_terms_(std::ranges::any_of(topology.kinds,
                                       [](const AtomKind& kind) { return cost_of(kind) > 0; })) {}

  void add_forces(Domain<Real>& domain, const Tallies& tallies) {
    if (!has_terms_) {
      return;
    }
    if (generation_ != domain.generation()) {
      generation_ = domain.generation();
      list_anchors(domain);
    }
    const bool is_tallied = tallies != Tallies{};
    shares_.resize(thread_count());
    parallel([&](Worker thread) {
      Share& share = shares_[thread.index];
      if (share.generation != generation_ || share.threads != thread.count) {
        resolve(domain, thread, share);
      }
      Particles<Real>& particles = domain.particles();
      const Vec3<const Real*> offsets{particles.x.data(), particles.y.data(), particles.z.data()};
      const ForceColumns<Real> forces = particles.forces.claim(thread, share.slots);
      Tally* next = share.tallies.data();
      ((list<Laws>(share).evaluate(domain.topology(), offsets, forces, is_tallied ? next : nullptr),
        next += Laws::parts),
       ...);
    });
    for (Share& share : shares_) {
      for (std::size_t k = 0; is_tallied && k < tallies.size(); ++k) {
        if (const Tally part = std::exchange(share.tallies[k], {}); tallies[k]) {
          *tallies[k] += part;
        }
      }
    }
  }

 private:
  /// What one thread does.
  struct alignas(alignment) Share {
    std::tuple<TermList<Real, Laws>...> lists;
    Range slots;  // Holds all that the lists touch.
    std::array<Tally, std::tuple_size_v<Tallies>> tallies;
    std::int64_t generation = -1;
    int threads = 0;
  };

  /// `Domain::find` for one anchor, remembering its answers: an anchor's terms share their atoms.
  class Finder {
   public:
    explicit Finder(const Domain<Real>& domain) : domain_(domain) {}

    int operator()(int anchor, std::int64_t relative_id) {
      Answer& known = answers_[static_cast<std::size_t>(relative_id) % answers_.size()];
      if (known.anchor != anchor || known.relative_id != relative_id) {
        known = {relative_id, anchor, domain_.find(anchor, relative_id)};
      }
      return known.slot;
    }

   private:
    struct Answer {
      std::int64_t relative_id = 0;
      int anchor = -1;
      int slot = -1;
    };
    const Domain<Real>& domain_;
    std::array<Answer, 32> answers_;
  };

  template <class Law>
  static TermList<Real, Law>& list(Share& share) {
    return std::get<TermList<Real, Law>>(share.lists);
  }

  static std::int64_t cost_of(const AtomKind& kind) {
    return ((std::ssize(kind.*Laws::terms) * TermList<Real, Laws>::atoms) + ...);
  }

  void list_anchors(const Domain<Real>& domain) {
    anchors_.clear();
    cost_before_.assign(1, 0);
    const auto consider = [&](int slot) {
      if (const std::int64_t cost = cost_of(domain.kind(slot)); cost > 0) {
        anchors_.push_back(slot);
        cost_before_.push_back(cost_before_.back() + cost);
      }
    };
    if (domain.cross_rank() == CrossRank::returned) {
      std::ranges::for_each(domain.owned_slots(), consider);
    } else {
      for (int slot = 0; slot < domain.slot_count(); ++slot) {
        if (domain.kind(slot).linked || domain.owns(slot)) {
          consider(slot);
        }
      }
    }
  }

  void resolve(Domain<Real>& domain, Worker thread, Share& share) const {
    share.generation = generation_;
    share.threads = thread.count;
    share.slots = {};
    (list<Laws>(share).clear(), ...);
    Finder find(domain);
    const Range mine = thread.share_by_cost(std::span(cost_before_));
    for (int k = mine.begin; k < mine.end; ++k) {
      (add_terms<Laws>(domain, find, anchors_[k], share), ...);
    }
  }

  template <class Law>
  static void add_terms(Domain<Real>& domain, Finder& find, int anchor, Share& share) {
    const bool owns_anchor = domain.owns(anchor);
    const auto is_owned = [&](int slot) { return slot >= 0 && domain.owns(slot); };
    for (const auto& term : domain.kind(anchor).*Law::terms) {
      typename TermList<Real, Law>::Slots slots;
      int lowest = anchor, highest = anchor;
      CELLFMM_UNROLL
      for (std::size_t a = 0; a < slots.size(); ++a) {
        slots[a] =
            a == anchor_place<TermList<Real, Law>::atoms> ? anchor : find(anchor, term.atoms[a]);
        lowest = std::min(lowest, slots[a]);
        highest = std::max(highest, slots[a]);
      }
      if (!owns_anchor && std::ranges::none_of(slots, is_owned)) {
        continue;
      }
      if (lowest < 0) [[unlikely]] {
        domain.fault(blow_up(domain.id(anchor), "has been torn away from its bonded partners"));
        continue;
      }
      share.slots = hull(share.slots, {lowest, highest + 1});
      list<Law>(share).add(
          domain.topology(), term.type, slots, [&](int slot) { return domain.centre(slot); },
          owns_anchor);
    }
  }

  bool has_terms_;
  std::int64_t generation_ = -1;
  std::vector<int> anchors_;
  std::vector<std::int64_t> cost_before_;
  std::vector<Share> shares_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
