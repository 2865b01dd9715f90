#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/expansion/m2l.hpp"
#include "cellfmm/fmm/layout.hpp"
#include "cellfmm/fmm/multipole_exchange.hpp"
#include "cellfmm/fmm/tin_foil.hpp"
#include "cellfmm/fmm/top_level.hpp"
#include "cellfmm/fmm/tree_shape.hpp"
#include "cellfmm/fmm/tree_virial.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The far field of the fast multipole method (Greengard and Rokhlin): the Coulomb interaction of
/// all pairs whose cells are not near, periodic images included, with a tin-foil boundary and a
/// background for a net charge.
///
/// Ranks that share a coarse cell each compute it, as in MODYLAS (Andoh and others). So the way up
/// takes at most one halo exchange a level and one collective, and the way down sends nothing. A
/// top grid that the ranks share out takes a second collective.
template <class Real>
class FmmTree {
 public:
  /// Serves any grid of this shape, at any scale, and follows `Particles::decomposition`.
  /// Collective.
  CELLFMM_ENTRY FmmTree(const ProcessGrid<3>& ranks, const Decomposition& decomposition,
                        const CellGrid& grid, const FmmLayout& layout)
      : ranks_(ranks),
        decomposition_(decomposition),
        layout_(validated(layout, grid)),
        shape_{grid.unit_cell(), grid.unit_cell()},
        periodic_(grid.periodic()),
        stride_(expansion_stride<Real>(layout.order)),
        exchange_(ranks, decomposition, layout.depth, layout.near_list(grid).reach()),
        plan_(decomposition.block(ranks.coordinates()), exchange_.extents(),
              layout.near_list(grid)),
        leaf_(layout.order),
        top_(ranks, decomposition, layout, grid.periodic(), shape_.tabulated, plan_.near_list()) {}

  [[nodiscard]] const FmmLayout& layout() const { return layout_; }

  [[nodiscard]] const TreeShape& shape() const { return shape_; }

  /// Whether the tree serves a grid with cells of this shape exactly.
  [[nodiscard]] bool fits(const CellGrid& grid) const {
    return follows(grid) && TreeShape::same(shape_.cell, shape_.tabulated);
  }

  /// Adapts the tree to cells whose shape has changed a little; the near list stays. Up to a strain
  /// e of `most_strain` the top grid's tables are corrected in first order, which changes a term of
  /// total degree n by about (n + 1)(n + 2) e^2 / 2 of itself. Beyond, they are made anew.
  void follow(const CellGrid& grid, double most_strain) {
    if (!follows(grid)) {
      reshape(shape_.changed_to(grid.unit_cell(), most_strain));
    }
  }

  /// Makes this tree what one of the same layout and near list was when it had this `shape()`.
  CELLFMM_ENTRY void reshape(const TreeShape& shape) {
    if (std::exchange(shape_, shape).tabulated != shape.tabulated) {
      top_.tabulate(shape.tabulated, plan_.near_list());
    }
    top_.set_strain(shape.strain());
    m2l_.reset();
    generation_ = -1;
  }

  /// All the passes below, for a `Domain` or for `Particles`. Collective.
  template <class Holder>
  void add_forces(Holder& holder, Tally* tally = nullptr,
                  Tallied what = Tallied::energy_and_virial) {
    all_passes(holder.particles(), {}, tally, what);
  }

  /// The same, with other work done while a shared top grid's messages travel. It calls
  /// `meanwhile(Worker part)` for each part in turn, before any far force is added; there is one
  /// part if the grid is not shared. That work must send nothing, beyond awaiting the halo.
  template <class Holder, std::invocable<Worker> Meanwhile>
  void add_forces(Holder& holder, const Meanwhile& meanwhile, Tally* tally = nullptr,
                  Tallied what = Tallied::energy_and_virial) {
    Worker part{0, top_.waits()};
    if (part.count == 0) {
      meanwhile(Worker{});
    }
    const auto next_part = [&part, &meanwhile] {
      meanwhile(part);
      ++part.index;
    };
    all_passes(holder.particles(), next_part, tally, what);
  }

  /// P2M, then M2M with a halo exchange on each level, then the collective that spreads the top
  /// multipoles and reduces the particles' rider. Collective.
  CELLFMM_ENTRY void upward(Particles<Real>& particles, const detail::Meanwhile& meanwhile = {}) {
    prepare(particles);
    Timers& timers = particles.timers;
    const auto p2m = [&](std::span<const Leaf> leaves) {
      for_each_batch(leaves, leaf_.lanes, [&](std::span<const Leaf> batch, Scratch& scratch) {
        leaf_.p2m(batch, particles, {multipoles_.data(), stride_}, scratch.leaf);
      });
    };
    timers.time("p2m", [&] {
      p2m(plan_.leaves());
      particles.await_halo();
      p2m(plan_.halo_leaves());
    });
    for (int level = static_cast<int>(plan_.levels().size()); level > 0; --level) {
      if (level <= plan_.depth()) {
        timers.time("multipole exchange", [&] {
          exchange_.before_m2m(
              level, std::span{multipoles_}.subspan(plan_.first_row(level) * stride_), stride_);
        });
      }
      timers.time("m2m, l2l", [&] {
        const TreePlan::Level& l = plan_.levels()[level - 1];
        for_each_batch(std::span{l.upward}, M2l<Real>::batch, [&](auto batch, Scratch& scratch) {
          shift_->m2m(batch, l.child_rows, {multipoles_.data(), stride_}, scratch.tree.data());
        });
      });
    }
    Rider unused;
    Rider& rider = std::exchange(particles.rider_waits, false) ? particles.rider : unused;
    top_.gather(plan_.top_cells(), multipoles_.data(), rider, timers, meanwhile);
  }

  /// M2L on the top grid. It and the passes after it keep `dropped` degrees fewer than the layout's
  /// order, and can be run again from here, which shows the error. Collective only if the layout
  /// shares the top grid out.
  CELLFMM_ENTRY void across(Particles<Real>& particles, int dropped = 0,
                            const detail::Meanwhile& meanwhile = {}) {
    order_ = std::max(layout_.order - dropped, 0);
    particles.timers.time("top grid", [&] {
      top_.apply(order_, plan_.top_cells(), locals_.data(), particles.timers, meanwhile);
    });
  }

  /// For a tree that is only a top grid: takes `dropped` degrees off the locals that it has.
  void shorten_locals(int dropped) {
    require(plan_.levels().empty() && dropped <= order_,
            "only a top grid's locals can be shortened");
    for (int row = 0; row < plan_.rows(); ++row) {
      std::fill(locals().row(row) + coefficient_count(order_ - dropped), locals().row(row + 1),
                Real{0});
    }
  }

  /// This rank's sum of `power_of_degree` over its leaves, after `upward`.
  [[nodiscard]] double leaf_power(int degree) const {
    return sum_over_threads<double>([&](Worker worker, double& sum) {
      const Range mine = worker.share(std::ssize(plan_.leaves()));
      for (const Leaf& leaf : plan_.leaves().subspan(mine.begin, mine.size())) {
        sum += power_of_degree(multipoles().row(leaf.row), degree);
      }
    });
  }

  /// M2L on all levels at once, then L2L level by level. Sends nothing.
  CELLFMM_ENTRY void downward(Particles<Real>& particles) {
    const TreePlan::AllLevels& all = plan_.all_levels();
    const std::size_t near = plan_.near_list().size();
    const auto m2l = [&](std::span<const Family> batch, Scratch& s) {
      const std::size_t first = batch.data() - all.families.data();
      const auto child_rows = std::span{all.child_rows}.subspan(first, batch.size());
      m2l_->apply(
          {std::span{all.sources}.subspan(first * near, batch.size() * near), {}, {}, child_rows},
          order_, multipoles(), s.tree, [&](int f, int octant, const Real* received) {
            std::copy_n(received, coefficient_count(order_),
                        locals().row(batch[f].children + child_rows[f][octant]));
          });
    };
    if (!plan_.levels().empty()) {
      particles.timers.time(
          "m2l", [&] { for_each_batch(std::span{all.families}, M2l<Real>::batch, m2l); });
    }
    for (const TreePlan::Level& level : plan_.levels()) {
      particles.timers.time("m2m, l2l", [&] {
        for_each_batch(std::span{level.downward}, M2l<Real>::batch, [&](auto batch, Scratch& s) {
          shift_->l2l(batch, level.child_rows, order_, locals(), s.tree.data(), simd::Write::add);
        });
      });
    }
  }

  /// L2P: adds the far field to `out`, for owned slots, and this rank's share to `tally`.
  /// Collective only if `out` takes potentials. The errors of a sum over many particles largely
  /// cancel, so the costly parts of the virial keep `virial_dropped` degrees fewer than the forces.
  CELLFMM_ENTRY void evaluate(Particles<Real>& particles, const ForceColumns<Real>& out,
                              Tally* tally = nullptr, Tallied what = Tallied::energy_and_virial,
                              int virial_dropped = 2) {
    const bool with_virial = tally != nullptr && what == Tallied::energy_and_virial;
    particles.timers.time("l2p", [&] {
      Tally tin_foil;
      const QuadraticPotential extra = detail::tin_foil_term(
          ranks_.comm(), particles, plan_.leaves(), layout_.depth, top_.sums(),
          out.potential != nullptr, tally != nullptr ? &tin_foil : nullptr);
      for (Scratch& scratch : scratch_) {
        scratch.tally = {};
      }
      const simd::MatrixView<const Real> from{locals_.data(), locals().stride};
      for_each_batch(plan_.leaves(), leaf_.lanes, [&](std::span<const Leaf> batch, Scratch& s) {
        leaf_.l2p(batch, particles, order_, from, extra, out,
                  with_virial ? &s.tally.virial : nullptr, s.leaf);
        for (const Leaf& leaf : batch.first(tally != nullptr ? batch.size() : 0)) {
          s.tally.energy += interaction(from.row(leaf.row), multipoles().row(leaf.row), order_) /
                            std::ldexp(2 * particles.grid.scale(), -leaf.level);
        }
      });
      scratch_[0].tally += tin_foil;
    });
    if (with_virial) {
      particles.timers.time("virial",
                            [&] { add_virial_between_cells(particles.grid, virial_dropped); });
    }
    Tally total;
    for (const Scratch& scratch : scratch_) {
      total += scratch.tally;
    }
    // The trace of a Coulomb virial is the energy, which is known more exactly.
    const Mat3 virial =
        symmetrised(total.virial) + Mat3::identity() * ((total.energy - trace(total.virial)) / 3);
    if (tally != nullptr) {
      *tally += {total.energy, with_virial ? virial : Mat3{}};
    }
  }

 private:
  struct Scratch {
    typename LeafOperators<Real>::Scratch leaf;
    typename M2l<Real>::Scratch tree;
    std::vector<Real> weights;
    Tally tally;
  };

  static const FmmLayout& validated(const FmmLayout& layout, const CellGrid& grid) {
    layout.validate(max_order<Real>);
    require(grid.shape() == layout.cells, "the grid does not have the layout's cells");
    return layout;
  }

  void all_passes(Particles<Real>& particles, const detail::Meanwhile& meanwhile, Tally* tally,
                  Tallied what) {
    upward(particles, meanwhile);
    across(particles, 0, meanwhile);
    downward(particles);
    evaluate(particles, particles.forces.total(), tally, what);
  }

  /// Only the plans depend on the cuts; the operators stay.
  void move_cuts(const Decomposition& decomposition) {
    decomposition_ = decomposition;
    exchange_ = {ranks_, decomposition, layout_.depth, plan_.near_list().reach()};
    plan_ = {decomposition.block(ranks_.coordinates()), exchange_.extents(), plan_.near_list()};
    top_.move_cuts(decomposition);
  }

  [[nodiscard]] bool follows(const CellGrid& grid) const {
    return grid.shape() == layout_.cells && TreeShape::same(grid.unit_cell(), shape_.cell);
  }

  void prepare(const Particles<Real>& particles) {
    require(follows(particles.grid), "the cells have changed their shape since the tree was made");
    if (generation_ != particles.generation || std::ssize(scratch_) != thread_count()) {
      generation_ = particles.generation;
      if (particles.decomposition && particles.decomposition != decomposition_) {
        move_cuts(*particles.decomposition);
      }
      plan_.update(particles.cells, particles.subcells, shape_.cell);
      multipoles_.assign(plan_.rows() * stride_, 0);  // Empty cells stay so.
      locals_.resize(multipoles_.size());
      if (!plan_.levels().empty() && !m2l_) {
        shift_.emplace(shape_.cell, layout_.order);
        m2l_.emplace(shape_.cell, plan_.near_list(), layout_.order);
        scratch_.clear();
      }
      if (std::ssize(scratch_) != thread_count()) {
        scratch_.assign(thread_count(),
                        {leaf_.make_scratch(),
                         m2l_ ? m2l_->make_scratch() : AlignedVector<Real>{},
                         std::vector<Real>(M2l<Real>::batch * plan_.near_list().size()),
                         {}});
      }
    }
  }

  [[nodiscard]] simd::MatrixView<const Real> multipoles() const {
    return {multipoles_.data(), stride_};
  }
  simd::MatrixView<Real> locals() { return {locals_.data(), expansion_stride<Real>(order_)}; }

  /// Deals batches of at most `most` items to the threads in turn.
  template <class Item, class Work>
  void for_each_batch(std::span<Item> items, int most, const Work& work) {
    if (items.empty()) {
      return;
    }
    parallel([&](Worker worker) {
      const std::ptrdiff_t count = std::ssize(items);
      // Long batches are cut evenly; short ones are SIMD lanes, and must be full.
      const std::ptrdiff_t batches = round_up((count - 1) / most + 1, worker.count);
      const std::ptrdiff_t size = most == leaf_.lanes ? most : (count - 1) / batches + 1;
      for (auto first = worker.index * size; first < count; first += worker.count * size) {
        work(items.subspan(first, std::min(size, count - first)), scratch_[worker.index]);
      }
    });
  }

  [[nodiscard]] typename M2l<Real>::Sources sources_of(const TreePlan::Level& level,
                                                       std::span<const Family> batch) const {
    const std::size_t near = plan_.near_list().size();
    const std::size_t first = batch.data() - level.downward.data();
    return {
        std::span{level.sources}.subspan(first * near, batch.size() * near), {}, level.child_rows};
  }

  /// L2P has summed the virial within the leaves. Strain also moves the cells.
  void add_virial_between_cells(const CellGrid& grid, int dropped) {
    const int order = std::max(order_ - dropped, std::min(order_, 8 - dropped));
    const simd::MatrixView<const Real> from{locals_.data(), locals().stride};
    double scale = std::ldexp(grid.scale(), layout_.depth);
    // In a very long grid the levers from its middle would magnify the errors of the forces.
    const Int3 shape = top_.grid().shape();
    const Mat3 top = periodic_ == Periodicity{} && std::max({shape.x, shape.y, shape.z}) <= 64
                         ? detail::open_top_virial(top_.grid(), plan_.top_cells(), top_.led_here(),
                                                   shape_.cell, multipoles(), from, order_)
                         : top_.virial(order);
    scratch_[0].tally.virial += top * (1 / scale);
    for (const TreePlan::Level& level : plan_.levels()) {
      const detail::LevelVirial<Real> virial{*m2l_,        level,       plan_.near_list().offsets(),
                                             multipoles(), from,        order_,
                                             order,        shape_.cell, scale};
      for_each_batch(std::span{level.downward}, M2l<Real>::batch, [&](auto batch, Scratch& s) {
        s.tally.virial += virial(batch, sources_of(level, batch), s.weights, s.tree);
      });
      scale /= 2;
    }
  }

  ProcessGrid<3> ranks_;
  Decomposition decomposition_;
  FmmLayout layout_;
  TreeShape shape_;
  Periodicity periodic_;
  std::ptrdiff_t stride_;
  MultipoleExchange exchange_;
  TreePlan plan_;
  LeafOperators<Real> leaf_;
  std::optional<ShiftOperators<Real>> shift_;
  std::optional<M2l<Real>> m2l_;
  detail::TopLevel<Real> top_;

  std::int64_t generation_ = -1;
  int order_ = 0;  ///< Of the locals.
  AlignedVector<Real> multipoles_;
  AlignedVector<Real> locals_;
  std::vector<Scratch> scratch_;
};

CELLFMM_INSTANCES(FmmTree);

}  // namespace cellfmm::inline CELLFMM_ISA
