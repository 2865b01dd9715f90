#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/cells/balance.hpp"
#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/group_sweep.hpp"
#include "cellfmm/md/step_plan.hpp"

namespace cellfmm {

/// Counts the work of an MD step by planes of cells. It never looks at a clock, so runs repeat.
class WorkCount {
 public:
  explicit WorkCount(const Topology& topology) {
    const ForceField& field = topology.force_field;
    for (const AtomKind& k : topology.kinds) {
      const LjCoefficients& lj = field.lj[k.lj_type * (field.lj_types + 1)];
      const std::size_t terms = k.bonds.size() + k.angles.size() + k.torsions.size() +
                                k.impropers.size() + 4 * k.cmaps.size() + k.corrections.size();
      by_kind_.push_back(per_atom + (lj.c12 != 0 ? per_site : 0) + static_cast<int>(terms));
    }
  }

  /// Starts anew. Rank 0 counts the work that even an empty cell is.
  void reset(const Int3& cells, int rank) { profile_.reset(cells, rank == 0 ? per_cell : 0); }

  void add(const Atoms& atoms, Range group, const Int3& cell) {
    std::int64_t work = 0;
    for (int i = group.begin; i < group.end; ++i) {
      work += by_kind_[atoms.kind[i]];
    }
    profile_.add(cell, work);
  }

  /// The work of all ranks. The same collective replaces each of `maxima` by the greatest on any.
  const WorkProfile& merge(const Communicator& comm, const FmmLayout& layout, bool periodic,
                           std::span<double> maxima = {}) {
    riders_.clear();
    for (const std::vector<std::int64_t>& planes : profile_.planes) {
      for (const std::int64_t work : planes) {
        riders_.push_back({.sum = static_cast<double>(work)});  // Sums of these are exact.
      }
    }
    riders_.resize(std::max(riders_.size(), maxima.size()));
    for (std::size_t k = 0; k < maxima.size(); ++k) {
      riders_[k].max = maxima[k];
    }
    comm.sum_and_max(riders_);
    for (std::size_t k = 0; k < maxima.size(); ++k) {
      maxima[k] = riders_[k].max;
    }
    const Rider* row = riders_.data();
    for (std::vector<std::int64_t>& planes : profile_.planes) {
      for (std::size_t k = 0, n = planes.size(); k < n; ++k) {
        const double above = k + 1 < n || periodic ? row[(k + 1) % n].sum : 0;
        // A third of the work is pairs with the plane above, if only the lower side takes them.
        const double spared =
            layout.cross_rank == CrossRank::returned ? std::max(0.0, row[k].sum - above) / 3 : 0;
        planes[k] = static_cast<std::int64_t>(row[k].sum - spared);
      }
      row += planes.size();
    }
    return profile_;
  }

 private:
  // In units of one bonded term.
  static constexpr int per_atom = 10;
  static constexpr int per_site = 10;  ///< For an atom with Lennard-Jones, in addition.
  static constexpr int per_cell = 2;

  std::vector<int> by_kind_;
  WorkProfile profile_;
  std::vector<Rider> riders_;
};

/// The arrangement of the ranks that suits this system's work best; the layout's own, unless
/// another is clearly better. `bounds` are those of all atoms. Collective.
inline Int3 rank_shape_for_work(const Communicator& comm, const Model& model, const Bounds& bounds,
                                const FmmLayout& layout) {
  if (comm.size() == 1) {
    return layout.ranks;
  }
  const CellGrid grid =
      bounds.grid(layout.cells, std::max(least_md_edge, bounds.least_open_edge(layout.cells)));
  WorkCount work{model.topology};
  work.reset(layout.cells, comm.rank());
  for_each_group(model.topology, model.atoms, {}, [&](Range group) {
    work.add(model.atoms, group, grid.locate(mean_position(model.atoms, group)).cell);
  });
  return balanced_rank_shape(layout.ranks, work.merge(comm, layout, model.box.periodic_axes() > 0));
}

}  // namespace cellfmm
