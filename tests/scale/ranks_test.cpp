// The MD step on many ranks.

#include <atomic>
#include <cstdlib>
#include <new>

#include "../../benchmarks/scaling/carve.hpp"
#include "../../benchmarks/scaling/force_difference.hpp"
#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/bonded.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/water_box.hpp"
#include "support/catch.hpp"
#include "support/molecules.hpp"
#include "support/world.hpp"

namespace cellfmm::test::ranks {

std::atomic<std::int64_t> allocations = 0;

void* allocate(std::size_t size, std::size_t boundary) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(boundary, sizeof memory), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

struct Terms {
  Terms(const Communicator& comm, Model model, const StepPlan& plan,
        const std::optional<DomainState>& state = {})
      : domain(comm, std::move(model), plan, state),
        fmm(domain.process_grid(), domain.decomposition(), domain.particles().grid, plan.fmm),
        pairs(domain),
        bonded(domain) {}

  void find_forces(bool overlaps = true) {
    const auto near = [&](Worker part) {
      pairs.add_forces(domain, nullptr, part);
      if (part.is_last()) {
        bonded.add_forces(domain);
      }
    };
    if (overlaps) {
      domain.update([&] { fmm.add_forces(domain, near); });
    } else {
      domain.update();
      near({});
      fmm.add_forces(domain);
    }
    domain.collect_forces();
  }

  /// Moves all atoms, so far that they must be sorted.
  void shift(const Vec3d& by) {
    for (Vec3d& position : domain.atoms().position) {
      position += by;
    }
    domain.request_sort();
  }

  Domain<double> domain;
  FmmTree<double> fmm;
  PairForces<double> pairs;
  BondedForces<double> bonded;
};

/// The same system on this rank alone, on rank 0.
std::optional<Terms> on_one_rank(const Communicator& comm, Model part, StepPlan plan) {
  part.atoms.for_each_array([&]<class T>(std::vector<T>& array) { array = comm.gather<T>(array); });
  if (comm.rank() != 0) {
    return {};
  }
  plan.fmm.ranks = {1, 1, 1};
  return std::optional<Terms>{std::in_place, alone(), std::move(part), plan};
}

void check_same_forces(Terms& many, std::optional<Terms>& one) {
  many.find_forces();
  const auto reference = [&] {
    one->find_forces();
    return one->domain.atoms();
  };
  CHECK(bench::force_difference(many.domain.comm(), many.domain.atoms(), reference) < 1e-12);
}

StepPlan plan_for(const Int3& cells, int depth, const Int3& ranks) {
  return {.fmm = {.cells = cells, .depth = depth, .order = 3, .ranks = ranks}, .cutoff = 0.6};
}

/// A droplet in a periodic box of 8^3 cells. Rank 0 starts with all of it.
Model droplet(const Communicator& comm) {
  Model model = water_model(comm.rank() == 0 ? 6000 : 3);
  model.atoms.for_each_array(
      [&](auto& array) { array.resize(comm.rank() == 0 ? array.size() : 0); });
  const double edge = comm.max(model.box.vectors[0].x);
  model.box = Box::periodic({edge, edge, edge});
  bench::carve(comm, model, bench::in_droplet);
  return model;
}

TEST_CASE("Forces match one rank's, with more ranks than cells along an axis too", "[mpi]") {
  const Communicator& comm = world();
  const int n = comm.size();
  const Int3 compact = best_rank_shape(n, {4, 4, 4});
  const Int3 flat = n == 5    ? Int3{5, 1, 1}
                    : n == 12 ? Int3{1, 2, 6}
                    : n == 27 ? Int3{3, 9, 1}
                              : Int3{8, 1, 8};
  const Model model =
      assemble(solvated_chain({.edge = 2.1}), {.constrain_hydrogens = false}, comm.worker());
  const int depth = GENERATE(0, 1, 2);
  const bool is_flat = depth == 1;
  StepPlan plan = plan_for({4, 4, 4}, depth, is_flat ? flat : compact);
  plan.fmm.share_top = depth == 0;
  plan.fmm.cross_rank = is_flat ? CrossRank::returned : CrossRank::recomputed;
  std::optional<Terms> one = on_one_rank(comm, model, plan);
  Terms many{comm, model, plan};
  check_same_forces(many, one);

  // Groups now pass through several ranks, empty ones among them.
  const Vec3d by{0.8, -0.3, 1.2};
  many.shift(by);
  if (one) {
    one->shift(by);
  }
  check_same_forces(many, one);
}

TEST_CASE("Cuts follow a droplet, the tree follows them, and a state holds them", "[mpi]") {
  const Communicator& comm = world();
  if (comm.size() > 12) {
    return;
  }
  const Model model = droplet(comm);
  StepPlan plan = plan_for({8, 8, 8}, 2, best_rank_shape(comm.size(), {8, 8, 8}));
  plan.fmm.share_top = comm.size() == 12;
  std::optional<Terms> one = on_one_rank(comm, model, plan);
  Terms many{comm, model, plan};
  const auto most_atoms = [&](const Domain<double>& d) {
    return comm.max(std::int64_t{d.atoms().size()});
  };
  StepPlan fixed = plan;
  fixed.balance = false;
  CHECK(most_atoms(many.domain) < 0.8 * most_atoms({comm, model, fixed}));
  check_same_forces(many, one);

  const Decomposition before = many.domain.decomposition();
  const Vec3d by{1.5, -1.0, 1.0};
  many.shift(by);
  if (one) {
    one->shift(by);
  }
  check_same_forces(many, one);
  CHECK(many.domain.decomposition() != before);

  Terms resumed{comm, {model.topology, model.box, many.domain.atoms()}, fixed, many.domain.state()};
  resumed.find_forces();
  CHECK(resumed.domain.decomposition() == many.domain.decomposition());
  CHECK(resumed.domain.atoms().force == many.domain.atoms().force);
}

void check_steady_steps(const Communicator& comm, bool share_top) {
  StepPlan plan = plan_for({4, 4, 4}, 1, best_rank_shape(comm.size(), {4, 4, 4}));
  plan.fmm.share_top = share_top;
  Terms terms{comm, assemble(solvated_chain({.edge = 2.1}), {}, comm.worker()), plan};
  const auto collectives_of_step = [&](bool overlaps) {
    const std::int64_t before = comm.traffic().collectives;
    terms.find_forces(overlaps);
    return comm.traffic().collectives - before;
  };
  const int one = comm.size() > 1 ? 1 : 0;
  const int far = share_top ? 2 * one : one;
  terms.domain.request_sort();
  CHECK(collectives_of_step(false) == far + one);
  const std::vector<Vec3d> waited = terms.domain.atoms().force;

  const std::int64_t before = allocations;
  const std::int64_t collectives = collectives_of_step(true);
  const std::int64_t allocated = allocations - before;
  CHECK(before > 0);
  CHECK(allocated == 0);
  CHECK(collectives == far);
  CHECK(terms.domain.atoms().force == waited);
}

TEST_CASE("A step has few collectives, allocates nothing, and is the same with overlap", "[mpi]") {
  if (world().size() <= 12) {
    check_steady_steps(world(), GENERATE(false, true));
  }
}

TEST_CASE("A step on threads allocates nothing") { check_steady_steps(world(), false); }

TEST_CASE("Halos that are under way at once, in place or joined, arrive whole", "[mpi]") {
  const ProcessGrid<3> grid{world()};
  const Int3 n{7, 6, 5};
  const auto value = [&](const Int3& c) {
    return CellBox{{}, n}.index({floor_mod(c.x, n.x), floor_mod(c.y, n.y), floor_mod(c.z, n.z)});
  };
  std::vector<HaloExchanger> halos(2, {grid, {n, grid.shape()}, {2, 3}});
  halos[0].set_least_direct_size(0);
  std::vector fields(2, CellField<int>{halos[0].extent(), -1});
  int wrong = 0;
  for (int k = 0; k < 2; ++k) {
    halos[k].block().for_each([&](const Int3& c) { fields[k][c] = value(c) + 1000 * k; });
    halos[k].start(fields[k]);
    halos[k].settled().for_each(
        [&](const Int3& c) { wrong += fields[k][c] != value(c) + 1000 * k; });
  }
  halos[grid.comm().rank() % 2].advance();
  for (int k = 0; k < 2; ++k) {
    halos[k].finish();
    CHECK(halos[k].advance());
    halos[k].extent().for_each(
        [&](const Int3& c) { wrong += fields[k][c] != value(c) + 1000 * k; });
  }
  CHECK(wrong == 0);

  for (int k = 0; k < 2; ++k) {
    std::ranges::fill(fields[k].values(), 1);
    halos[k].scatter(fields[k], std::plus{});
  }
  std::int64_t lost = halos[0].extent().size();
  halos[0].block().for_each([&](const Int3& c) {
    lost -= fields[0][c];
    wrong += fields[0][c] != fields[1][c];
  });
  CHECK(grid.comm().sum(lost) == 0);
  CHECK(wrong == 0);
}

}  // namespace cellfmm::test::ranks

// Not inlined, or GCC takes `free` for the wrong partner of `new`.
[[gnu::noinline]] void* operator new(std::size_t size) {
  return cellfmm::test::ranks::allocate(size, alignof(std::max_align_t));
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t boundary) {
  return cellfmm::test::ranks::allocate(size, static_cast<std::size_t>(boundary));
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++cellfmm::test::ranks::allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*boundary*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/,
                                       std::align_val_t /*boundary*/) noexcept {
  std::free(memory);
}
