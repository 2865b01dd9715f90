#include "md/options.hpp"

#include <cmath>

#include "common/command_line.hpp"

namespace cellfmm::md {
namespace {

using program::add_choice;

void add_system_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("System");
  auto* topology = app.add_option("--topology", o.topology, "AMBER prmtop");
  app.add_option("--coordinates", o.coordinates, "AMBER inpcrd or rst7, ASCII or NetCDF")
      ->needs(topology);
  app.add_option("--water", o.water, "In place of files: a box of this many atoms of TIP3P")
      ->excludes(topology);
  program::add_triple(app, "--replicate", o.assembly.replicate, "Tile the system");
}

void add_dynamics_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Dynamics");
  app.add_option("--steps", o.steps, "The step to end at; 0 evaluates once [1000]");
  app.add_option("--dt", o.dt, "Time step in ps [0.002]");
  add_choice<Ensemble>(app, "--ensemble", o.ensemble,
                       {{"nve", Ensemble::nve}, {"nvt", Ensemble::nvt}}, "[nvt]");
  app.add_option("--temperature", o.temperature, "In K, of the bath and of new velocities [300]");
  app.add_option("--coupling-time", o.coupling_time, "Of the thermostat, in ps [0.1]");
  app.add_option("--seed", o.seed, "Of all random numbers [1]");
  add_choice<bool>(app, "--constraints", o.assembly.constrain_hydrogens,
                   {{"h-bonds", true}, {"none", false}}, "[h-bonds]");
}

void add_force_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Forces");
  app.add_option("--force-error", o.step.force_error, "RMS Coulomb error in kJ/mol/nm [0.4]");
  add_choice<bool>(app, "--precision", o.double_precision, {{"mixed", false}, {"double", true}},
                   "[mixed]");
  app.add_option("--cutoff", o.step.cutoff, "Of Lennard-Jones, in nm [1; with no box 0, none]");
  add_choice<LjEnd>(app, "--lj", o.lj.end,
                    {{"shift", LjEnd::shift},
                     {"truncate", LjEnd::truncate},
                     {"switch", LjEnd::switch_energy},
                     {"force-switch", LjEnd::switch_force}},
                    "How Lennard-Jones ends [shift]");
  app.add_option("--switch-from", o.lj.switch_from, "Where a switch starts, in nm [cutoff - 0.2]");
  add_choice<bool>(app, "--dispersion-correction", o.lj.dispersion_correction,
                   {{"on", true}, {"off", false}}, "[on]");
  program::add_layout_options(app, o.step.layout, o.threads);
  add_choice<CrossRank>(app, "--cross-rank", o.step.layout.cross_rank,
                        {{"returned", CrossRank::returned}, {"recomputed", CrossRank::recomputed}},
                        "What becomes of forces between ranks")
      ->group(app.get_option("--cells")->get_group());
}

void add_output_options(CLI::App& app, Options& o) {
  app.option_defaults()->group("Output");
  app.add_option("--output", o.output, "Write PREFIX.csv and PREFIX.json")->type_name("PREFIX");
  app.add_flag("--overwrite", o.overwrite, "Replace the files of --output if they exist");
  app.add_option("--report-every", o.report_every, "Steps between rows of energies [100]");
  app.add_option("--forces", o.forces, "Write the last step's forces as extended XYZ");
  app.add_option("--check-forces", o.check_forces,
                 "Measure the last step's force error on this many atoms, against Ewald");
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm) {
  Options o;
  CLI::App app{"Molecular dynamics with fast multipole electrostatics.", "cellfmm-md"};
  add_system_options(app, o);
  add_dynamics_options(app, o);
  add_force_options(app, o);
  add_output_options(app, o);
  if (!program::parse(app, argc, argv, comm)) {
    return std::nullopt;
  }
  require(app.count("--water") > 0 || !o.topology.empty(),
          "give --topology and --coordinates, or --water; see --help");
  require(o.topology.empty() || !o.coordinates.empty(), "--topology needs --coordinates");
  require(o.steps >= 0, "--steps must not be negative");
  require(o.dt > 0 && std::isfinite(o.dt), "--dt must be positive");
  require(o.report_every > 0, "--report-every must be positive");
  require(o.check_forces >= 0, "--check-forces must not be negative");
  return o;
}

}  // namespace cellfmm::md
