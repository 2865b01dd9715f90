#include "md/report.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

namespace cellfmm::md {
namespace {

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

std::string ensemble_text(const Options& o) {
  if (o.ensemble == Ensemble::nve) {
    return "NVE";
  }
  const bool is_npt = o.ensemble == Ensemble::npt;
  std::string text = fmt::format("{} at {} K ({})", is_npt ? "NPT" : "NVT", o.temperature,
                                 o.langevin ? "Langevin" : "v-rescale");
  if (is_npt) {
    text += fmt::format(" and {} bar ({}isotropic)", o.barostat.pressure,
                        o.barostat.semi_isotropic ? "semi-" : "");
  }
  if (o.heat_steps > 0) {
    text += fmt::format(", from {} K until step {}", o.heat_from, o.heat_steps);
  }
  return text;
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
  fmt::print("Dynamics       {} steps of {} ps, {}{}\n", o.steps, o.dt, ensemble_text(o),
             o.respa > 1 ? fmt::format(", far field every {} steps", o.respa) : "");
  fmt::print("Coulomb        {} cells, depth {}, order {}, {} near cells, {}\n", by(fmm.cells),
             fmm.depth, fmm.order, s.near_cells,
             s.plan.force_error > 0 ? fmt::format("error within {} kJ/mol/nm", o.step.force_error)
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
    : options_(options), comm_(std::move(comm)) {}

void Report::note(const char* topic, const std::string& text) const {
  if (comm_.rank() == 0) {
    fmt::print("{:<14} {}\n", topic, text);
    std::fflush(stdout);
  }
}

void Report::resumed(std::int64_t step, const std::string& earlier) const {
  note("Resumed", fmt::format("at step {}, from {}.rst7", step, options_.output));
  std::istringstream before(earlier);
  std::istringstream now(options_.physics());
  for (std::string was, is; std::getline(before, was) && std::getline(now, is);) {
    if (was != is) {
      note("Changed", fmt::format("{} is now {}", was, is));
    }
  }
}

void Report::begin(const Settings& settings, std::int64_t first_step) {
  if (comm_.rank() == 0) {
    print_settings(options_, settings);
  }
  first_step_ = first_step;
  first_step_time_ = wall_time();
}

void Report::progress(const Row& row, bool is_last) {
  // Lines come ever more seldom, so that a long run does not flood its log.
  const double elapsed = wall_time() - first_step_time_;
  if (comm_.rank() == 0 &&
      (is_last || elapsed - last_line_time_ > std::clamp(elapsed / 20, 0.25, 60.0))) {
    last_line_time_ = elapsed;
    const auto done = static_cast<double>(row.step - first_step_);
    const auto left = static_cast<double>(options_.steps - row.step);
    fmt::print("{:>10} {:>10.3f} {:>16.3f} {:>16.3f} {:>11.2f} {:>10}\n", row.step, row.time,
               row.energies.potential(), row.conserved, row.temperature,
               done > 0 ? clock_text(elapsed * left / done) : "");
    std::fflush(stdout);
  }
}

void Report::end(const Settings& settings, const Counters& from, const Counters& to,
                 std::span<const Timers::Phase> phases, std::optional<double> force_error) {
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
    const FmmLayout& fmm = settings.plan.fmm;
    nlohmann::ordered_json json{{"atoms", settings.atoms},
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
                                {"share_top", fmm.share_top},
                                {"near_cells", settings.near_cells},
                                {"instruction_set", simd::instruction_set()},
                                {"messages_per_step", most[2]},
                                {"bytes_per_step", most[3]},
                                {"collectives_per_step", most[4]},
                                {"replans", to.replans},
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
    if (to.step < options_.steps) {
      fmt::print("Stopped at step {} of {}{}\n", to.step, options_.steps,
                 options_.output.empty() ? "" : "; --resume goes on from there");
    }
    if (!options_.output.empty()) {
      std::ofstream file(options_.output + ".json");
      require(static_cast<bool>(file << json.dump(2) << std::endl), "cannot write ",
              options_.output, ".json");
    }
  });
}

}  // namespace cellfmm::md
