// cellfmm-kernels: times each kernel within real steps on water, on one core, and sets it beside
// what that core can do at best.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>

#include "cellfmm/md/make_tree.hpp"
#include "cellfmm/md/pair_forces.hpp"
#include "cellfmm/md/water_box.hpp"
#include "common/program.hpp"
#include "machine.hpp"

namespace cellfmm::benchmark {
namespace {

constexpr const char* usage = "usage: cellfmm-kernels [--water ATOMS (24000)] [--repeat N (10)]";

struct Options {
  int water = 24000;
  int repeat = 10;
};

Options parse_options(int argc, char** argv) {
  Options options;
  for (int k = 1; k < argc; k += 2) {
    const std::string_view name = argv[k];
    require((name == "--water" || name == "--repeat") && k + 1 < argc, usage);
    const std::string_view text = argv[k + 1];
    int& value = name == "--water" ? options.water : options.repeat;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    require(error == std::errc{} && end == text.data() + text.size() && value > 0, name,
            " needs a positive whole number, not ", text);
  }
  return options;
}

using Seconds = std::map<std::string_view, double>;

/// The least time of each phase over some runs of `step()`.
template <class Step>
Seconds time_phases(Timers& timers, int repeat, const Step& step) {
  Seconds least;
  step();  // The first run allocates.
  for (int run = 0; run < repeat; ++run) {
    timers.clear();
    step();
    for (const Timers::Phase& phase : timers.phases()) {
      double& entry = least.try_emplace(phase.name, phase.seconds).first->second;
      entry = std::min(entry, phase.seconds);
    }
  }
  return least;
}

double near_pairs(const CellList& cells, const NearList& near) {
  double pairs = 0;
  cells.block().for_each([&](const Int3& cell) {
    const double n = cells.na_per_cell(cell);
    pairs += n * (n - 1) / 2;
    for (const Int3& d : near.offsets().subspan(near.size() / 2 + 1)) {
      pairs += n * cells.na_per_cell(cell + d);
    }
  });
  return pairs;
}

/// A rate that a kernel's time is expressed in.
struct Yardstick {
  double per_second;
  const char* name;
};

void print_row(const std::string& kernel, double seconds, double count, const char* unit,
               const Yardstick& yardstick) {
  fmt::print("{:<24} {:>9.3f} {:>12.0f} {:<14} {:>10.2f} {:>10.1f} {}\n", kernel, seconds * 1e3,
             count, unit, seconds * 1e9 / count, seconds * yardstick.per_second / count,
             yardstick.name);
}

template <class Real>
Domain<Real> make_domain(const Communicator& comm, const System& water,
                         const StepOptions& options) {
  Model model = assemble(water);
  const StepPlan plan = plan_step<Real>(comm, model, options);
  return {comm, std::move(model), plan};
}

/// The kernels of a step at the default settings.
template <class Real>
void time_step(const Communicator& comm, const System& water, int repeat, const Yardstick& fmas) {
  Domain<Real> domain = make_domain<Real>(comm, water, {});
  FmmTree<Real> fmm = make_tree(domain);
  PairForces<Real> pairs{domain};
  const auto add_forces = [&] {
    pairs.add_forces(domain);
    fmm.add_forces(domain);
    domain.collect_forces();
  };
  const Seconds sorting = time_phases(domain.timers(), repeat, [&] {
    domain.resort();
    add_forces();
  });
  const Seconds steady = time_phases(domain.timers(), repeat, [&] {
    domain.update();
    add_forces();
  });

  const FmmLayout& layout = fmm.layout();
  const auto atoms = static_cast<double>(water.size());
  const double oxygens = atoms / 3;
  const double sphere = 4 * std::numbers::pi / 3 * std::pow(domain.plan().cutoff, 3);
  const double lj_pairs = oxygens * oxygens / water.box.volume() * sphere / 2;
  const Yardstick bytes{copy_rate(water.size() * 4 * sizeof(Vec3d)), "bytes"};
  fmt::print("{} cells, depth {}, order {}, {} near cells; copying {:.1f} GB/s\n",
             message(layout.cells), layout.depth, layout.order, domain.near_list().size(),
             bytes.per_second * 1e-9);
  fmt::print("{:<24} {:>9} {:>12} {:<14} {:>10} {:>10}\n", "kernel", "ms", "count", "", "ns each",
             "at peak");
  print_row("near field", steady.at("near field"), near_pairs(domain.cells(), domain.near_list()),
            "pairs", fmas);
  print_row("Lennard-Jones", steady.at("short range"), lj_pairs, "pairs in range", fmas);
  print_row("list building", sorting.at("pair list"), lj_pairs, "pairs in range", fmas);
  print_row("P2M", steady.at("p2m"), atoms, "atoms", fmas);
  print_row("L2P", steady.at("l2p"), atoms, "atoms", fmas);
  print_row("top grid", steady.at("top grid"),
            static_cast<double>(product(layout.cells / (1 << layout.depth))), "cells", fmas);
  print_row("sort", sorting.at("sort"), atoms, "atoms", bytes);
  print_row("halo, out and back", steady.at("halo"), domain.slot_count() - atoms, "halo atoms",
            bytes);
}

/// M2L below the top grid, which a step of this size may not use.
template <class Real>
void time_m2l(const Communicator& comm, const System& water, int repeat, const Yardstick& fmas) {
  constexpr int order = 8;
  const int side = 2 * std::max(1, static_cast<int>(std::lround(water.box.vectors[0].x / 1.1)));
  const Int3 cells{side, side, side};
  Domain<Real> domain =
      make_domain<Real>(comm, water, {.layout = {.cells = cells, .depth = 1, .order = order}});
  FmmTree<Real> fmm = make_tree(domain);
  const Seconds seconds = time_phases(domain.timers(), repeat, [&] { fmm.add_forces(domain); });
  const auto count = static_cast<double>(product(cells));
  print_row(message("M2L at order ", order), seconds.at("m2l"), count, "cells", fmas);
  print_row(message("M2M and L2L at order ", order), seconds.at("m2m, l2l"), count, "cells", fmas);
}

template <class Real>
void time_kernels(const Communicator& comm, const System& water, int repeat, const char* name) {
  const Yardstick fmas{peak_fma_rate<Real>(), "FMAs"};
  fmt::print("\nIn {}: peak {:.1f} G FMA/s; ", name, fmas.per_second * 1e-9);
  time_step<Real>(comm, water, repeat, fmas);
  time_m2l<Real>(comm, water, repeat, fmas);
}

}  // namespace
}  // namespace cellfmm::benchmark

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-kernels", [&](const Communicator& comm) {
    const benchmark::Options options = benchmark::parse_options(argc, argv);
    require(comm.size() == 1, "this times one core: run it on one rank");
    omp_set_num_threads(1);
    const System water = water_box(options.water);
    fmt::print(
        "{} atoms of water, one core, {}, the least of {} runs.\n"
        "\"At peak\" is how many FMAs the core could do, or bytes it could copy, in the time of "
        "one.\n",
        water.size(), simd::instruction_set(), options.repeat);
    benchmark::time_kernels<float>(comm, water, options.repeat, "float");
    benchmark::time_kernels<double>(comm, water, options.repeat, "double");
  });
}
