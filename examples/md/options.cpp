#include "md/options.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "cellfmm/io/fixed_width.hpp"
#include "md/input_options.hpp"

namespace cellfmm::md {
namespace {

using program::add_choice;

void add_dynamics_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Dynamics");
  app.add_option("--minimize", o.minimize, "First minimise the energy for up to N steps [0]");
  app.add_option("--steps", o.steps, "The step to end at; 0 evaluates once [1000]");
  app.add_option("--dt", o.dt, "Time step in ps [0.002]");
  app.add_option("--respa", o.respa, "Steps between evaluations of the far field [1]")
      ->check(CLI::Range(1, 8));
  add_choice<Ensemble>(app, "--ensemble", o.ensemble,
                       {{"nve", Ensemble::nve}, {"nvt", Ensemble::nvt}, {"npt", Ensemble::npt}},
                       "[nvt]");
  app.add_option("--seed", o.seed, "Of all random numbers [1]");
}

void add_bath_options(CLI::App& app, Options& o) {
  const CLI::Range interval(1, 1000000);
  app.option_defaults()->group("Temperature");
  app.add_option("--temperature", o.temperature, "In K, of the bath and of new velocities [300]");
  auto* ramp = app.add_option("--heat-steps", o.heat_steps, "Reach it by a ramp of N steps [0]");
  app.add_option("--heat-from", o.heat_from, "Where the ramp starts, in K [0]")->needs(ramp);
  add_choice<bool>(app, "--thermostat", o.langevin, {{"v-rescale", false}, {"langevin", true}},
                   "[v-rescale]");
  app.add_option("--coupling-time", o.coupling_time, "Of v-rescale, in ps [0.1]");
  app.add_option("--friction", o.friction, "Of langevin, in 1/ps [1]");
  app.add_option("--thermostat-every", o.thermostat_every, "Steps [10]")->check(interval);

  app.option_defaults()->group("Pressure");
  app.add_option("--pressure", o.barostat.pressure, "In bar [1]");
  add_choice<bool>(app, "--barostat", o.barostat.semi_isotropic,
                   {{"isotropic", false}, {"semi-isotropic", true}}, "[isotropic]");
  app.add_option("--pressure-time", o.barostat.coupling_time, "Of the barostat, in ps [2]");
  app.add_option("--compressibility", o.barostat.compressibility, "In 1/bar [4.5e-5]");
  app.add_option("--barostat-every", o.barostat_every, "Steps [20]")->check(interval);
}

void add_force_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Forces");
  app.add_option("--force-error", o.step.force_error, "RMS Coulomb error in kJ/mol/nm [0.4]");
  add_choice<bool>(app, "--precision", o.double_precision, {{"mixed", false}, {"double", true}},
                   "[mixed]");
  app.add_option("--cutoff", o.step.cutoff,
                 "Of Lennard-Jones, in nm; 0 is none [AMBER 1, CHARMM 1.2, no box 0]");
  add_choice<LjEnd>(app, "--lj", o.lj_end,
                    {{"shift", LjEnd::shift},
                     {"truncate", LjEnd::truncate},
                     {"switch", LjEnd::switch_energy},
                     {"force-switch", LjEnd::switch_force}},
                    "How Lennard-Jones ends [AMBER shift, CHARMM force-switch]");
  app.add_option("--switch-from", o.switch_from, "Where a switch starts, in nm [cutoff - 0.2]");
  add_choice<bool>(app, "--dispersion-correction", o.dispersion_correction,
                   {{"on", true}, {"off", false}}, "[AMBER on, CHARMM off]");
  program::add_layout_options(app, o.step.layout, o.threads);
  add_choice<CrossRank>(app, "--cross-rank", o.step.layout.cross_rank,
                        {{"returned", CrossRank::returned}, {"recomputed", CrossRank::recomputed}},
                        "What becomes of forces between ranks")
      ->group(app.get_option("--cells")->get_group());
  add_choice<bool>(app, "--balance", o.balance, {{"on", true}, {"off", false}},
                   "Whether the cuts between ranks follow the work [on]")
      ->group(app.get_option("--cells")->get_group());
}

/// Of SECONDS or H:MM:SS.
double seconds_in(const std::string& text) {
  const std::vector<std::string> parts = CLI::detail::split(text, ':');
  double seconds = 0;
  for (const std::string& part : parts) {
    const double number = detail::fixed_width::to_number<double>(part).value_or(-1);
    require(number >= 0 && (parts.size() == 1 || parts.size() == 3),
            "--wall-time must be SECONDS or H:MM:SS, not '", text, "'");
    seconds = 60 * seconds + number;
  }
  return seconds;
}

void add_output_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Output");
  auto* output = app.add_option("--output", o.output, "Write PREFIX.csv, .json, .rst7 and .nc")
                     ->type_name("PREFIX");
  auto* overwrite =
      app.add_flag("--overwrite", o.overwrite, "Replace the files of --output if they exist");
  app.add_flag("--resume", o.resume, "Go on from PREFIX.rst7")->needs(output)->excludes(overwrite);
  app.add_option("--report-every", o.report_every, "Steps between rows of energies [100]");
  app.add_option("--trajectory-every", o.trajectory_every, "Steps between frames [0, none]")
      ->needs(output);
  app.add_option("--checkpoint-every", o.checkpoint_every, "Steps [0, every 10 minutes]")
      ->needs(output);
  app.add_option_function<std::string>(
         "--wall-time", [&o](const std::string& text) { o.wall_time = seconds_in(text); },
         "Write a checkpoint and stop after this long")
      ->type_name("SECONDS|H:MM:SS");
  app.add_option("--forces", o.forces, "Write the last step's forces as extended XYZ");
  app.add_option("--check-forces", o.check_forces,
                 "Measure the last step's force error on this many atoms, against Ewald");
}

void validate(const Options& o) {
  for (const auto& [name, value] : {std::pair<const char*, double>{"--dt", o.dt},
                                    {"--report-every", o.report_every},
                                    {"--friction", o.friction},
                                    {"--pressure-time", o.barostat.coupling_time}}) {
    require(value > 0 && std::isfinite(value), name, " must be positive");
  }
  for (const auto& [name, value] : {std::pair<const char*, double>{"--steps", o.steps},
                                    {"--minimize", o.minimize},
                                    {"--temperature", o.temperature},
                                    {"--heat-from", o.heat_from},
                                    {"--heat-steps", o.heat_steps},
                                    {"--trajectory-every", o.trajectory_every},
                                    {"--checkpoint-every", o.checkpoint_every},
                                    {"--check-forces", o.check_forces}}) {
    require(value >= 0 && value < 0x1p53, name, " must not be negative, and be below 2^53");
  }
  for (const auto& [name, value] : {std::pair{"--steps", o.steps},
                                    {"--report-every", o.report_every},
                                    {"--checkpoint-every", o.checkpoint_every}}) {
    require(value % o.respa == 0, name, " must be a multiple of --respa, and ", value, " is not");
  }
  require(o.ensemble != Ensemble::nve || (o.heat_steps == 0 && !o.langevin),
          "--ensemble nve has no thermostat, so it cannot take --heat-steps or --thermostat");
  require(o.ensemble == Ensemble::npt || !o.barostat.semi_isotropic,
          "--barostat needs --ensemble npt");
  const double interval = o.barostat_every * o.dt;
  require(o.ensemble != Ensemble::npt || o.barostat.coupling_time >= 4.999 * interval,
          "--pressure-time must be at least 5 times the barostat's interval of ", interval, " ps");
}

}  // namespace

void Options::adopt_defaults(const Input& system) {
  step.cutoff = step.cutoff ? step.cutoff : system.cutoff;
  lj = {lj_end.value_or(system.lj.end), switch_from ? switch_from : system.lj.switch_from,
        dispersion_correction.value_or(system.lj.dispersion_correction)};
}

double Options::temperature_at(std::int64_t at_step) const {
  return at_step >= heat_steps
             ? temperature
             : std::lerp(heat_from, temperature,
                         static_cast<double>(at_step) / static_cast<double>(heat_steps));
}

std::string Options::physics() const {
  std::string text;
  const auto add = [&](const char* name, const auto& value) {
    text += fmt::format("--{} {}\n", name, value);
  };
  add("dt", dt);
  add("respa", respa);
  add("ensemble", std::array{"nve", "nvt", "npt"}[static_cast<int>(ensemble)]);
  add("seed", seed);
  add("temperature", temperature);
  add("heat-from", heat_from);
  add("heat-steps", heat_steps);
  add("thermostat", langevin ? "langevin" : "v-rescale");
  add("coupling-time", coupling_time);
  add("friction", friction);
  add("thermostat-every", thermostat_every);
  add("pressure", barostat.pressure);
  add("barostat", barostat.semi_isotropic ? "semi-isotropic" : "isotropic");
  add("pressure-time", barostat.coupling_time);
  add("compressibility", barostat.compressibility);
  add("barostat-every", barostat_every);
  add("force-error", step.force_error);
  add("cutoff", step.cutoff.value_or(0));
  add("lj", std::array{"shift", "truncate", "switch", "force-switch"}[static_cast<int>(lj.end)]);
  add("switch-from", lj.switch_from ? message(*lj.switch_from) : "unset");
  add("dispersion-correction", lj.dispersion_correction ? "on" : "off");
  add("restrain", std::array{"none", "solute", "heavy"}[static_cast<int>(input.restrain)]);
  add("restrain-atoms",
      input.restrain_atoms.empty() ? "unset" : CLI::detail::join(input.restrain_atoms));
  add("restraint-k", input.restraint_k);
  return text;
}

std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm) {
  Options o;
  CLI::App app{"Molecular dynamics with fast multipole electrostatics.", "cellfmm-md"};
  const CLI::Option* config =
      app.set_config("--config", "", "A file of 'name = value' lines; the command line wins");
  app.allow_config_extras(CLI::config_extras_mode::error);
  add_input_options(app, o.input);
  add_dynamics_options(app, o);
  add_bath_options(app, o);
  add_force_options(app, o);
  add_output_options(app, o);
  if (!program::parse(app, argc, argv, comm)) {
    return std::nullopt;
  }
  o.config = config->count() > 0 ? config->as<std::string>() : "";
  // The baths act on outer steps.
  o.thermostat_every = round_up(o.thermostat_every, o.respa);
  o.barostat_every = round_up(o.barostat_every, o.respa);
  validate(o);
  return o;
}

}  // namespace cellfmm::md
