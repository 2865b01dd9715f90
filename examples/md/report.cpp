#include "md/report.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "cellfmm/io/xyz_writer.hpp"
#include "common/program.hpp"

namespace cellfmm::md {
namespace {

using program::on_root;

std::array<std::pair<const char*, double>, 7> terms(const Energies& e) {
  return {{{"bond", e.bond},
           {"angle", e.angle},
           {"dihedral", e.dihedral},
           {"improper", e.improper},
           {"cmap", e.cmap},
           {"lj", e.lj},
           {"coulomb", e.coulomb}}};
}

std::string by(const Int3& n) { return fmt::format("{} x {} x {}", n.x, n.y, n.z); }

std::string clock_text(double seconds) {
  const auto s = static_cast<std::int64_t>(seconds + 0.99);
  return fmt::format("{}:{:02}:{:02}", s / 3600, s / 60 % 60, s % 60);
}

double peak_rss_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void print_settings(const Options& o, const Settings& s) {
  const FmmLayout& fmm = s.plan.fmm;
  const Mat3& v = s.box.vectors;
  fmt::print("System         {} atoms, {} constraints, {}\n", s.atoms, s.constraints,
             s.box.periodic_axes() == 0
                 ? "no box"
                 : fmt::format("{} box of {:.4f} x {:.4f} x {:.4f} nm",
                               is_rectangular(v) ? "rectangular" : "triclinic", norm(v[0]),
                               norm(v[1]), norm(v[2])));
  fmt::print("Dynamics       {} steps of {} ps, {}\n", o.steps, o.dt,
             o.ensemble == Ensemble::nve ? "NVE" : fmt::format("NVT at {} K", o.temperature));
  fmt::print("Coulomb        {} cells, depth {}, order {}, {} near cells, {}\n", by(fmm.cells),
             fmm.depth, fmm.order, s.near_cells,
             s.plan.force_error > 0 ? fmt::format("error within {} kJ/mol/nm", s.plan.force_error)
                                    : "order as given, error not checked");
  constexpr std::array ends{"shifted", "truncated", "energy switched", "force switched"};
  fmt::print(
      "Lennard-Jones  {}\n",
      s.plan.cutoff == 0
          ? "no cutoff"
          : fmt::format("to {} nm, {}, dispersion correction {}", s.plan.cutoff,
                        ends[static_cast<int>(o.lj.end)],
                        o.lj.dispersion_correction && s.box.periodic_axes() > 0 ? "on" : "off"));
  fmt::print("Machine        {} ranks, {} thread{} each, {}, {} precision, forces {}\n",
             by(fmm.ranks), thread_count(), thread_count() == 1 ? "" : "s", simd::instruction_set(),
             o.double_precision ? "double" : "mixed",
             fmm.cross_rank == CrossRank::returned ? "returned" : "recomputed");
  fmt::print("\n{:>10} {:>10} {:>16} {:>16} {:>11} {:>10}\n", "step", "time/ps", "potential",
             "conserved", "temperature", "time left");
}

}  // namespace

Report::Report(const Options& options, Communicator comm)
    : options_(options), comm_(std::move(comm)) {
  on_root(comm_, [&] {
    for (const char* suffix : {".csv", ".json"}) {
      if (!options.output.empty()) {
        program::require_writable(options.output + suffix, options.overwrite);
      }
    }
    if (!options.forces.empty()) {
      program::require_writable(options.forces, options.overwrite);
    }
  });
}

void Report::begin(const Settings& settings) {
  settings_ = settings;
  on_root(comm_, [&] {
    if (!options_.output.empty()) {
      csv_.open(options_.output + ".csv");
      csv_ << "step,time_ps,potential,kinetic,total,conserved,temperature";
      for (const auto& term : terms({})) {
        csv_ << ',' << term.first;
      }
      require(static_cast<bool>(csv_ << std::endl), "cannot write ", options_.output, ".csv");
    }
    print_settings(options_, settings);
  });
  first_step_time_ = wall_time();
}

void Report::row(std::int64_t step, const Energies& e, double temperature, double heat) {
  on_root(comm_, [&] {
    const double time = static_cast<double>(step) * options_.dt;
    const double total = e.potential() + e.kinetic;
    if (csv_.is_open()) {
      csv_ << fmt::format("{},{:.12g},{},{},{},{},{}", step, time, e.potential(), e.kinetic, total,
                          total - heat, temperature);
      for (const auto& term : terms(e)) {
        csv_ << fmt::format(",{}", term.second);
      }
      require(static_cast<bool>(csv_ << std::endl), "cannot write ", options_.output, ".csv");
    }
    // Lines come ever more seldom, so that a long run does not flood its log.
    const double elapsed = wall_time() - first_step_time_;
    if (step == 0 || step == options_.steps ||
        elapsed - last_line_time_ > std::clamp(elapsed / 20, 0.25, 60.0)) {
      last_line_time_ = elapsed;
      const double left = static_cast<double>(options_.steps - step) /
                          static_cast<double>(std::max<std::int64_t>(step, 1));
      fmt::print("{:>10} {:>10.3f} {:>16.3f} {:>16.3f} {:>11.2f} {:>10}\n", step, time,
                 e.potential(), total - heat, temperature,
                 step == 0 ? "" : clock_text(elapsed * left));
      std::fflush(stdout);
    }
  });
}

void Report::end(const Counters& from, const Counters& to, std::span<const Timers::Phase> phases,
                 std::optional<double> force_error) {
  const auto steps = static_cast<double>(to.step - from.step);
  const auto per_step = [&](auto amount) {
    return steps > 0 ? static_cast<double>(amount) / steps : 0.0;
  };
  std::array most{per_step(to.time - from.time) * 1e3, peak_rss_mb(),
                  per_step(to.traffic.messages - from.traffic.messages),
                  per_step(to.traffic.bytes - from.traffic.bytes),
                  per_step(to.traffic.collectives - from.traffic.collectives)};
  comm_.max(std::span<double>{most});
  on_root(comm_, [&] {
    const double ms = most[0];
    const FmmLayout& fmm = settings_.plan.fmm;
    nlohmann::ordered_json json{{"atoms", settings_.atoms},
                                {"ranks", comm_.size()},
                                {"threads", thread_count()},
                                {"steps", to.step},
                                {"ms_per_step", ms},
                                {"ns_per_day", ms > 0 ? 86400 * options_.dt / ms : 0.0},
                                {"setup_s", first_step_time_ - start_},
                                {"peak_rss_mb", most[1]},
                                {"cells", {fmm.cells.x, fmm.cells.y, fmm.cells.z}},
                                {"depth", fmm.depth},
                                {"order", fmm.order},
                                {"near_cells", settings_.near_cells},
                                {"instruction_set", simd::instruction_set()},
                                {"messages_per_step", most[2]},
                                {"bytes_per_step", most[3]},
                                {"collectives_per_step", most[4]},
                                {"phases", nlohmann::ordered_json::object()}};
    if (to.sorts > from.sorts) {
      json["list_interval"] = std::lround(steps / static_cast<double>(to.sorts - from.sorts));
    }
    if (steps > 0) {
      fmt::print("\n{:<20} {:>10} {:>7}   (rank 0, second half)\n", "phase", "ms/step", "share");
      double other = per_step(to.time - from.time) * 1e3;
      const auto add = [&](std::string_view name, double phase_ms) {
        json["phases"][std::string(name)] = phase_ms;
        fmt::print("{:<20} {:>10.3f} {:>6.1f}%\n", name, phase_ms, 100 * phase_ms / ms);
        other -= phase_ms;
      };
      for (const Timers::Phase& phase : phases) {
        add(phase.name, per_step(phase.seconds) * 1e3);
      }
      add("other", other);
      fmt::print("\n{:.3f} ms a step, {:.2f} ns a day; ", ms, json["ns_per_day"].get<double>());
    }
    fmt::print("set-up {:.2f} s, peak memory {:.0f} MB a rank\n", first_step_time_ - start_,
               most[1]);
    if (force_error) {
      json["force_error"] = *force_error;
      fmt::print("RMS force error against Ewald: {:.3g} kJ/mol/nm\n", *force_error);
    }
    if (!options_.output.empty()) {
      std::ofstream file(options_.output + ".json");
      require(static_cast<bool>(file << json.dump(2) << std::endl), "cannot write ",
              options_.output, ".json");
    }
  });
}

void Report::write_forces(ForceTable table, const Energies& energies) const {
  on_root(comm_, [&] {
    XyzFrame frame{.box = settings_.box, .positions = std::move(table.positions)};
    for (std::size_t i = 0; i < frame.size(); ++i) {
      frame.species.push_back(table.elements[i % table.elements.size()]);
    }
    frame.set_column("forces", table.forces);
    frame.set_column("coulomb_forces", table.coulomb);
    frame.set_info("energy", energies.potential());
    for (const auto& [name, value] : terms(energies)) {
      frame.set_info(name, value);
    }
    frame.set_info("cutoff", settings_.plan.cutoff);
    write_xyz(std::filesystem::path{options_.forces}, frame);
  });
}

}  // namespace cellfmm::md
