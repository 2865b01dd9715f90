#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cellfmm/md/domain.hpp"
#include "cellfmm/pair/clusters.hpp"

namespace cellfmm::detail {

/// Which atoms have a short-range potential.
struct SiteTypes {
  std::vector<int> of_atom_type;  ///< -1 for those that take no part.
  /// By site type. Between two small sites, forces are lost in rounding beyond `small_reach`.
  std::vector<bool> is_small;
  double small_reach = 0;
};

/// Owned sites, large and small, and then the halo's each have a grid of clusters.
inline constexpr int site_grids = 4;

/// A rank's sites in clusters, owned ones first. With forces returned, only the halo that lies
/// beyond the block in the order z, y, x takes part, so each pair is on one rank.
///
/// Where most sites are small, as the hydrogens of CHARMM's water are, they have clusters of their
/// own. Those follow the others, and are near each other only within their shorter reach.
template <int Size>
class SiteClusters {
 public:
  template <class Real>
  void build(const Domain<Real>& domain, const SiteTypes& types, double cutoff) {
    radius_ = static_cast<float>(cutoff + domain.plan().skin);
    small_radius_ = std::min(radius_, static_cast<float>(types.small_reach + domain.plan().skin));
    const CellList& cells = domain.cells();
    const CellBox& block = cells.block();
    std::vector<Site> sites;
    Hull owned;
    int occupied = 0;
    const auto collect = [&](const Int3& cell, const auto& wanted) {
      const Range slots = cells.slots(cell);
      for (int slot = slots.begin; slot < slots.end; ++slot) {
        if (const int type = types.of_atom_type[domain.kind(slot).lj_type]; type >= 0) {
          // With the columns along x, clusters are in much the order of the slots. So a thread
          // finds its part of both in its own cache.
          const auto [x, y, z] = vec_cast<float>(domain.position(slot));
          if (const Vec3<float> position{y, z, x}; wanted(position)) {
            sites.push_back({position, slot, type});
          }
        }
      }
    };
    block.for_each([&](const Int3& cell) {
      collect(cell, [&](const Vec3<float>& position) {
        owned.include(position);
        return true;
      });
      occupied += cells.na_per_cell(cell) > 0 ? 1 : 0;
    });

    const auto is_large = [&](const Site& site) { return !types.is_small[site.type]; };
    const auto all = static_cast<double>(sites.size());
    const auto large = static_cast<double>(std::count_if(sites.begin(), sites.end(), is_large));
    const bool apart = 2 * large < all;
    const double volume = (occupied + 1) * std::pow(domain.particles().grid.scale(), 3);
    const auto make_grids = [&](int first) {
      const auto middle =
          apart ? std::partition(sites.begin(), sites.end(), is_large) : sites.end();
      grids_[first].build({sites.begin(), middle}, Size, ((apart ? large : all) + 1) / volume);
      grids_[first + 1].build({middle, sites.end()}, Size, (all - large + 1) / volume);
      sites.clear();
    };
    make_grids(0);
    cells.extent().for_each([&](const Int3& cell) {
      int side = 0;
      for (int axis = 2; axis >= 0 && side == 0; --axis) {
        side = cell[axis] < block.lo[axis] ? -1 : cell[axis] < block.hi[axis] ? 0 : 1;
      }
      if (side > 0 || (side < 0 && domain.cross_rank() == CrossRank::recomputed)) {
        collect(cell, [&](const Vec3<float>& position) {
          return norm2(owned.gap({position, position})) <= radius_ * radius_;
        });
      }
    });
    make_grids(2);
    for (int g = 0; g < site_grids; ++g) {
      first_[g + 1] = first_[g] + grids_[g].clusters();
    }
  }

  [[nodiscard]] int owned() const { return first_[2]; }
  [[nodiscard]] int count() const { return first_.back(); }

  /// The cutoff and the skin.
  [[nodiscard]] float radius() const { return radius_; }

  /// The owned clusters of large sites, and of small ones. Within each, all cost about the same.
  [[nodiscard]] std::array<Range, 2> owned_by_size() const {
    return {{{0, first_[1]}, {first_[1], first_[2]}}};
  }

  /// Clusters that are near in space have numbers close together within each of the `site_grids`.
  [[nodiscard]] int grid_of(int cluster) const {
    return cluster < first_[2] ? (cluster < first_[1] ? 0 : 1) : (cluster < first_[3] ? 2 : 3);
  }

  /// A place is a cluster times `Size`, plus a lane.
  [[nodiscard]] const Site& site(int place) const {
    const int g = grid_of(place / Size);
    return grids_[g].sites()[place - first_[g] * Size];
  }

  /// Appends to `near`, in order, the later clusters whose hulls are in range of an owned one's. It
  /// does so in runs, and calls `found(the run, that range)` for each that is not empty.
  template <class Found>
  void find_near(int cluster, std::vector<int>& near, const Found& found) const {
    const int own = grid_of(cluster);
    for (int g = own; g < site_grids; ++g) {
      const std::size_t before = near.size();
      const float radius = own % 2 == 1 && g % 2 == 1 ? small_radius_ : radius_;
      grids_[g].find_near(grids_[own].hull(cluster - first_[own]), radius,
                          std::max(cluster + 1 - first_[g], 0), first_[g], near);
      if (near.size() > before) {
        found(std::span<const int>{near}.subspan(before), radius);
      }
    }
  }

 private:
  std::array<ClusterGrid, site_grids> grids_;
  std::array<int, site_grids + 1> first_{};  ///< The first cluster of each.
  float radius_ = 0;
  float small_radius_ = 0;
};

}  // namespace cellfmm::detail
