#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/pair/site_clusters.hpp"
#include "cellfmm/simd/batch.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// A buffered neighbour list: for each owned site, the clusters of one SIMD batch that have a site
/// within the cutoff and the skin. Excluded partners are masked. Owned clusters come first.
///
/// A pair of owned sites is listed by the earlier one.
template <class Real>
class PairList {
 public:
  static constexpr int lanes = simd::width<Real>;

  /// One site's partners: `masked` clusters, of which only some lanes count, then `plain` ones.
  struct Row {
    std::uint32_t first;
    std::uint32_t plain : 22;
    std::uint32_t masked : 10;
  };

  /// The rows of one owned cluster, and what they touch.
  struct Block {
    std::array<Row, lanes> rows;
    int store;
    std::size_t first_mask;
    std::array<Range, site_grids> touched;  ///< By `SiteClusters::grid_of`.
  };

  void build(const Domain<Real>& domain, const SiteTypes& types) {
    const StepPlan& plan = domain.plan();
    const CellGrid& grid = domain.particles().grid;
    // No two atoms of the extent are this far apart before the next sort.
    const double size =
        2 + longest_diagonal(Mat3::diagonal(vec_cast<double>(domain.cells().extent().shape())) *
                             grid.edges());
    cutoff_ = plan.cutoff > 0 ? plan.cutoff : size;
    sites_.build(domain, types, cutoff_);
    resize_snugly(origins_, 3 * lanes * clusters());
    resize_snugly(positions_, origins_.size());
    resize_snugly(slots_, lanes * clusters());
    place_of_slot_.assign(domain.slot_count(), -1);
    for (int place = 0; place < lanes * clusters(); ++place) {
      const int slot = site(place).slot;
      // Empty places lie far from all others, and borrow a slot to which they add no force.
      const Vec3d origin =
          slot < 0 ? Vec3d{2 * (size + sites_.radius()), 0, 0} : domain.centre(slot);
      slots_[place] = slot < 0 ? slots_[place - 1] : slot;
      for (int axis = 0; axis < 3; ++axis) {
        origins_[index(place, axis)] = static_cast<Real>(origin[axis]);
      }
      if (slot >= 0) {
        place_of_slot_[slot] = place;
      }
    }
    blocks_.resize(owned_clusters());
    stores_.resize(thread_count());
    parallel([&](Worker worker) {
      read_positions(domain.particles(), worker);
      barrier();
      Scratch scratch;
      auto& [listed, masks] = stores_[worker.index];
      listed.clear();
      masks.clear();
      for (const Range alike : sites_.owned_by_size()) {
        const Range mine = worker.share(alike.size());
        for (int k = mine.begin; k < mine.end; ++k) {
          list_cluster(domain, alike.begin + k, worker.index, scratch);
        }
      }
      listed.insert(listed.end(), 2, 0);  // For looking ahead.
    });
    cost_.assign(1, 0);
    for (const Block& block : blocks_) {
      cost_.push_back(cost_.back());
      for (const Row& row : block.rows) {
        cost_.back() += row.plain + 2 * row.masked + 4;
      }
    }
  }

  /// Brings a share of the positions up to date.
  void read_positions(const Particles<Real>& particles, const Worker& worker) {
    const Range mine = worker.share(clusters());
    const std::array from{particles.x.data(), particles.y.data(), particles.z.data()};
    for (int place = mine.begin * lanes; place < mine.end * lanes; place += lanes) {
      const int* slots = &slots_[place];
      const Real* origins = &origins_[3 * place];
      Real* positions = &positions_[3 * place];
      CELLFMM_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        CELLFMM_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
          positions[axis * lanes + lane] = from[axis][slots[lane]] + origins[axis * lanes + lane];
        }
      }
    }
  }

  /// The plan's, or one that no pair exceeds.
  [[nodiscard]] double cutoff() const { return cutoff_; }
  [[nodiscard]] int owned_clusters() const { return sites_.owned(); }
  [[nodiscard]] int clusters() const { return sites_.count(); }

  /// A place is a cluster times `lanes`, plus a lane.
  [[nodiscard]] const Site& site(int place) const { return sites_.site(place); }
  [[nodiscard]] std::span<const int> slots() const { return slots_; }

  /// Positions and forces are stored cluster by cluster, as a batch of x, one of y and one of z.
  static int index(int place, int axis) {
    return (place / lanes * 3 + axis) * lanes + place % lanes;
  }
  [[nodiscard]] const Real* positions() const { return positions_.data(); }

  [[nodiscard]] Range clusters_of(const Worker& worker) const {
    return worker.share_by_cost(std::span{cost_});
  }
  [[nodiscard]] const Block& block(int cluster) const { return blocks_[cluster]; }
  [[nodiscard]] const std::uint32_t* entries(const Block& block, const Row& row) const {
    return stores_[block.store].clusters.data() + row.first;
  }
  /// The lanes that count in each masked cluster, row after row.
  [[nodiscard]] const std::uint32_t* masks(const Block& block) const {
    return stores_[block.store].masks.data() + block.first_mask;
  }

 private:
  using B = simd::Batch<Real>;

  struct Entry {
    std::uint32_t cluster;
    std::uint32_t lanes;
  };

  /// What one thread has listed.
  struct alignas(alignment) Store {
    std::vector<std::uint32_t> clusters;
    std::vector<std::uint32_t> masks;
  };

  struct Scratch {
    std::vector<int> near;
    std::vector<Entry> candidates;  ///< With the lanes of the listing cluster that reach them.
    std::vector<Entry> masked;
    std::vector<std::uint32_t> row;
  };

  /// The lanes of `cluster` that are within `radius` of any site of `other`.
  [[nodiscard]] unsigned lanes_reaching(int cluster, int other, Real radius) const {
    const Real* a = &positions_[3 * lanes * cluster];
    const Real* b = &positions_[3 * lanes * other];
    const Vec3<B> mine{simd::load(a), simd::load(a + lanes), simd::load(a + 2 * lanes)};
    const B limit(radius * radius);
    B least = limit;
    CELLFMM_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const Vec3<B> d = mine - simd::broadcast(Vec3<Real>{b[k], b[lanes + k], b[2 * lanes + k]});
      least = simd::min(least, simd::fma(d.x, d.x, simd::fma(d.y, d.y, d.z * d.z)));
    }
    return simd::bits<Real>(least < limit);
  }

  /// The clusters that hold the site itself or one that it excludes, with the lanes that are left.
  void find_masks(const Domain<Real>& domain, int place, std::vector<Entry>& masked) const {
    constexpr unsigned all = (1U << lanes) - 1;
    masked.assign(1,
                  {static_cast<std::uint32_t>(place / lanes), all & (all << (place % lanes + 1))});
    for (const std::int64_t partner : domain.kind(site(place).slot).excluded) {
      const int slot = domain.find(site(place).slot, partner);
      if (const int other = slot < 0 ? -1 : place_of_slot_[slot]; other > place) {
        const std::uint32_t cluster = other / lanes;
        auto entry = std::find_if(masked.begin(), masked.end(),
                                  [&](const Entry& e) { return e.cluster == cluster; });
        entry = entry == masked.end() ? masked.insert(entry, {cluster, all}) : entry;
        entry->lanes &= ~(1U << other % lanes);
      }
    }
  }

  void list_cluster(const Domain<Real>& domain, int cluster, int store, Scratch& scratch) {
    std::vector<Entry>& candidates = scratch.candidates;
    std::vector<Entry>& masked = scratch.masked;
    std::vector<std::uint32_t>& row = scratch.row;
    Block& block = blocks_[cluster] = {{}, store, stores_[store].masks.size(), {}};
    const auto touch = [&](int other) {
      Range& range = block.touched[sites_.grid_of(other)];
      range = hull(range, {other, other + 1});
    };
    touch(cluster);
    scratch.near.clear();
    candidates.clear();
    sites_.find_near(cluster, scratch.near, [&](std::span<const int> near, float radius) {
      touch(near.front());
      touch(near.back());
      const std::size_t before = candidates.size();
      candidates.resize(before + near.size());
      for (std::size_t k = 0; k < near.size(); ++k) {
        candidates[before + k] = {static_cast<std::uint32_t>(near[k]),
                                  lanes_reaching(cluster, near[k], radius)};
      }
    });
    row.resize(candidates.size() + 1);
    std::vector<std::uint32_t>& out = stores_[store].clusters;
    for (int lane = 0; lane < lanes && site(cluster * lanes + lane).slot >= 0; ++lane) {
      find_masks(domain, cluster * lanes + lane, masked);
      Row& header = block.rows[lane] = {static_cast<std::uint32_t>(out.size()), 0, 0};
      std::uint32_t* end = row.data();
      for (const Entry& candidate : candidates) {
        *end = candidate.cluster;
        end += candidate.lanes >> lane & 1;
      }
      for (const Entry& entry : masked) {
        if (static_cast<int>(entry.cluster) != cluster) {
          end = std::remove(row.data(), end, entry.cluster);
          touch(entry.cluster);
        }
        if (entry.lanes != 0) {
          out.push_back(entry.cluster);
          stores_[store].masks.push_back(entry.lanes);
          ++header.masked;
        }
      }
      out.insert(out.end(), row.data(), end);
      header.plain = end - row.data();
    }
  }

  double cutoff_ = 0;
  SiteClusters<lanes> sites_;
  std::vector<int> slots_;          ///< By place.
  std::vector<int> place_of_slot_;  ///< Or -1.
  AlignedVector<Real> origins_;
  AlignedVector<Real> positions_;
  std::vector<Block> blocks_;
  std::vector<Store> stores_;
  std::vector<std::int64_t> cost_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
