#include "coulomb/options.hpp"

#include "common/command_line.hpp"

namespace cellfmm::coulomb {

std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm) {
  using program::add_choice;
  Options o;
  CLI::App app{"Coulomb forces, potentials, energy and virial of point charges, in any box.",
               "cellfmm-coulomb"};
  app.add_option("file", o.input, "Extended XYZ with a column of charges")->required();
  app.add_option("--output", o.output, "Write the results here, as extended XYZ");
  auto* tolerance = app.add_option("--tolerance", o.solver.tolerance,
                                   "RMS force error over the RMS force [1e-6]");
  app.add_option("--force-error", o.solver.force_error, "The same as an absolute figure")
      ->excludes(tolerance);
  add_choice<bool>(app, "--precision", o.single_precision, {{"single", true}, {"double", false}},
                   "[double]");
  add_choice<bool>(app, "--boundary", o.solver.vacuum, {{"tin-foil", false}, {"vacuum", true}},
                   "What surrounds the images of a box with three periodic axes [tin-foil]");
  app.add_option("--repeat", o.repeat, "Solves to time [1]")->check(CLI::NonNegativeNumber);
  add_choice<Timed>(
      app, "--time", o.timed,
      {{"forces", Timed::forces}, {"potentials", Timed::potentials}, {"virial", Timed::virial}},
      "What those compute: forces; potentials and energy too; or the virial too [virial]");
  app.add_option("--check-forces", o.check_forces,
                 "Measure the force error on this many charges, against Ewald")
      ->check(CLI::NonNegativeNumber);
  program::add_layout_options(app, o.solver.layout, o.threads);
  if (!program::parse(app, argc, argv, comm)) {
    return std::nullopt;
  }
  if (!o.solver.force_error) {
    o.solver.tolerance = o.solver.tolerance.value_or(1e-6);
  }
  return o;
}

}  // namespace cellfmm::coulomb
