// cellfmm-scaling-smpi: MD steps of rigid water under SimGrid's SMPI. Prints one line of JSON.
// scaling.py runs it, on a torus and with the simulator's settings that it needs.
//
//   atoms=N  in the whole cube              shape=cube|slab|droplet  what is kept of it
//   cells=X,Y,Z  depth=N  order=P  ranks=X,Y,Z  cross=returned|recomputed  (tuned)
//   share=0|1    whether the ranks share out the top grid (tuned)
//   overlap=0|1  (1)    balance=0|1  (1)    steps=N  without a sort (10)   sorts=N  with one (8)
//   check=1      also compares the first forces with one rank's
//   copies=N     so many runs side by side, which share this machine's caches as one large run does
//   model=RANKS  simulates nothing, and gives the tuner's layout and its modelled cost

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/constraints.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/plan_step.hpp"
#include "cellfmm/md/thermostat.hpp"
#include "cellfmm/md/water_box.hpp"
#include "scaling/arguments.hpp"
#include "scaling/carve.hpp"
#include "scaling/force_difference.hpp"
#include "scaling/meter.hpp"

namespace cellfmm::bench {
namespace {

constexpr std::array block_names{"drift", "sort", "forces", "collect", "kick"};

struct Run {
  Run(const Communicator& comm, Model model, const StepPlan& plan)
      : domain(comm, std::move(model), plan),
        fmm(domain.process_grid(), domain.decomposition(), domain.particles().grid, plan.fmm),
        pairs(domain),
        constraints(domain.topology()) {}

  void find_forces() {
    domain.update();
    pairs.add_forces(domain);
    fmm.add_forces(domain);
    domain.collect_forces();
  }

  /// The step of cellfmm-md.
  void step(bool sorts, bool overlaps) {
    constexpr double dt = 0.002;
    const Communicator& comm = domain.comm();
    Atoms& atoms = domain.atoms();
    Meter& meter = Meter::mine();
    const auto counters = [&] {
      const Traffic& t = comm.traffic();
      return std::array{MPI_Wtime(), 1.0 * t.messages, 1.0 * t.bytes, 1.0 * t.collectives,
                        1.0 * meter.allocations};
    };
    const std::array before = counters();
    // The meter knows a stretch by the messages before it in its block. Their number varies in a
    // sort, which therefore has a block of its own, up to a complete halo.
    int block = 0;
    const auto begin = [&] { meter.begin(2 * block + (sorts ? 1 : 0)); };
    const auto next = [&] {
      compute[block++] = meter.end();
      begin();
    };
    begin();
    kick(atoms, dt / 2);
    constraints.drift(atoms, dt);
    next();
    if (sorts) {
      domain.request_sort();
    } else {
      next();
    }
    require(sorts == domain.sort_due(), "a sort fell due by itself: take fewer steps");
    domain.update([&] {
      if (sorts || !overlaps) {
        domain.particles().await_halo();
      }
      if (sorts) {
        next();
      }
      if (overlaps) {
        fmm.add_forces(domain, [&](Worker part) {
          meter.mark();
          pairs.add_forces(domain, nullptr, part);
          meter.mark();
        });
      } else {
        pairs.add_forces(domain);
        fmm.add_forces(domain);
      }
    });
    next();
    domain.collect_forces();
    next();
    kick(atoms, dt / 2);
    constraints.project_velocities(atoms);
    compute[block] = meter.end();
    used = counters();
    for (std::size_t k = 0; k < used.size(); ++k) {
      used[k] -= before[k];
    }
  }

  /// Takes steps, and gives the figures of the last. Steps overlap, so its time is the ranks' mean.
  std::string measure(int steps, bool sorts, bool overlaps) {
    for (int k = 0; k < steps; ++k) {
      step(sorts, overlaps);
    }
    std::vector<Rider> all;
    for (const double value : used) {
      all.push_back({value, value});
    }
    const double busy = std::reduce(compute.begin(), compute.end());
    all.push_back({busy, busy});
    for (const double seconds : compute) {
      all.push_back({seconds, seconds});
    }
    domain.comm().sum_and_max(all);
    const double mean_ms = 1e3 / domain.comm().size();
    std::string json =
        message("{\"ms\": ", all[0].sum * mean_ms, ", \"messages\": ", all[1].max,
                ", \"bytes\": ", all[2].max, ", \"collectives\": ", all[3].max,
                ", \"allocations\": ", all[4].max, ", \"compute_ms\": ", all[5].sum * mean_ms,
                ", \"busiest_ms\": ", all[5].max * 1e3);
    for (std::size_t k = 0; k < compute.size(); ++k) {
      json += message(", \"", block_names[k], "_ms\": ", all[6 + k].sum * mean_ms);
    }
    return json + "}";
  }

  Domain<float> domain;
  FmmTree<float> fmm;
  PairForces<float> pairs;
  Constraints constraints;
  std::array<double, block_names.size()> compute{};
  std::array<double, 5> used{};  ///< Seconds, messages, bytes, collectives and allocations.
};

/// The simulated ranks share their static variables, so the water is melted once.
Model water(const Communicator& comm, std::int64_t atoms, const std::string& shape) {
  static const WaterTiles tiles{atoms, 1};
  Model model = tiles.model({}, comm.worker());
  require(shape == "cube" || shape == "slab" || shape == "droplet", "there is no shape ", shape);
  if (shape != "cube") {
    carve(comm, model, shape == "slab" ? in_slab : in_droplet);
  }
  return model;
}

Atoms on_one_rank(StepPlan plan, std::int64_t atoms, const std::string& shape) {
  const Communicator self{MPI_COMM_SELF};
  plan.fmm.ranks = {1, 1, 1};
  Run alone{self, water(self, atoms, shape), plan};
  alone.find_forces();
  return alone.domain.atoms();
}

std::string describe(std::int64_t atoms, const FmmLayout& l) {
  return message("{\"atoms\": ", atoms, ", \"ranks\": ", product(l.ranks), ", \"grid\": [", l.ranks,
                 "], \"cells\": [", l.cells, "], \"depth\": ", l.depth, ", \"order\": ", l.order,
                 ", \"shared\": ", l.share_top ? "true" : "false", ", \"cross\": \"",
                 l.cross_rank == CrossRank::returned ? "returned" : "recomputed", "\"");
}

std::string modelled(std::int64_t atoms, int ranks, const StepOptions& options) {
  const auto count = static_cast<double>(atoms);
  const double density = 3000 / WaterTiles{3000, 1}.system(0).box.volume();
  const double edge = std::cbrt(count / density);
  constexpr double mean_charge2 = units::coulomb * (0.834 * 0.834 + 2 * 0.417 * 0.417) / 3;
  const TuningInput census{.box = Box::periodic({edge, edge, edge}),
                           .lengths = {edge, edge, edge},
                           .particles = count,
                           .density = density,
                           .ranks = ranks};
  const auto result = Tuner<float>::tune(
      detail::for_dynamics(census, mean_charge2, options.force_error), options.layout);
  return message(describe(atoms, result.layout), ", \"fmas\": ", result.cost, "}");
}

/// The ranks are dealt to so many runs, in their order.
Communicator one_of(const Communicator& all, int copies) {
  require(copies > 0 && all.size() % copies == 0, "copies must divide the ranks");
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(all.handle(), all.rank() / (all.size() / copies), all.rank(), &part);
  Communicator comm{part};
  MPI_Comm_free(&part);
  return comm;
}

std::string simulate(const Communicator& all, Arguments& arguments) {
  const int copies = arguments.take("copies", 1);
  const Communicator comm = copies == 1 ? all : one_of(all, copies);
  const auto atoms = arguments.take<std::int64_t>("atoms", 3000 * std::int64_t{comm.size()});
  const auto shape = arguments.take<std::string>("shape", "cube");
  StepOptions options;
  options.layout.cells = arguments.take<Int3>("cells");
  options.layout.depth = arguments.take<int>("depth");
  options.layout.order = arguments.take<int>("order");
  options.layout.ranks = arguments.take<Int3>("ranks");
  if (const auto cross = arguments.take<std::string>("cross")) {
    require(cross == "returned" || cross == "recomputed", "cross is returned or recomputed");
    options.layout.cross_rank = cross == "returned" ? CrossRank::returned : CrossRank::recomputed;
  }
  options.layout.share_top = arguments.take<bool>("share");
  const bool overlaps = arguments.take("overlap", true);
  const bool balances = arguments.take("balance", true);
  const bool checks = arguments.take("check", false);
  const int steps = arguments.take("steps", 10);
  const int sorts = arguments.take("sorts", 8);
  const std::optional<int> model_ranks = arguments.take<int>("model");
  arguments.require_all_taken();
  if (model_ranks) {
    return modelled(atoms, *model_ranks, options);
  }

  Model model = water(comm, atoms, shape);
  StepPlan plan = plan_step<float>(comm, model, options);
  plan.balance = balances;
  Run run{comm, std::move(model), plan};
  draw_velocities(run.domain.atoms(), run.domain.topology(), comm, 300, 1);
  run.find_forces();
  std::string json = describe(run.domain.topology().atom_count, run.domain.plan().fmm);
  json += message(", \"near\": ", run.domain.near_list().size());
  if (checks) {
    json += message(", \"difference\": ", force_difference(comm, run.domain.atoms(), [&] {
                      return on_one_rank(plan, atoms, shape);
                    }));
  }
  json += ", \"steady\": " + run.measure(steps, false, overlaps);
  json += ", \"sort\": " + run.measure(sorts, true, overlaps);
  return message(json, ", \"heap_bytes\": ", comm.max(Meter::mine().heap_bytes), "}");
}

}  // namespace
}  // namespace cellfmm::bench

int main(int argc, char** argv) {
  return cellfmm::bench::run(argc, argv, cellfmm::bench::simulate);
}
