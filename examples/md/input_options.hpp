#pragma once

#include <string>

#include "common/command_line.hpp"
#include "md/input.hpp"

namespace cellfmm::md {

/// The options that say which system to run and what holds it. `read_input` checks their values.
inline void add_input_options(CLI::App& app, InputOptions& o) {
  app.option_defaults()->group("System");
  auto* topology =
      app.add_option("--topology", o.topology, "AMBER or CHAMBER prmtop, or LAMMPS data file");
  app.add_option("--coordinates", o.coordinates, "AMBER inpcrd or rst7, ASCII or NetCDF")
      ->needs(topology);
  app.add_option("--water", o.water, "In place of files: a box of this many atoms of TIP3P")
      ->excludes(topology);
  program::add_triple(app, "--replicate", o.assembly.replicate, "Tile the system");
  program::add_choice<bool>(app, "--constraints", o.assembly.constrain_hydrogens,
                            {{"h-bonds", true}, {"none", false}}, "[h-bonds]");

  app.option_defaults()->group("Position restraints");
  program::add_choice<Restrained>(
      app, "--restrain", o.restrain,
      {{"none", Restrained::none}, {"solute", Restrained::solute}, {"heavy", Restrained::heavy}},
      "All but water and single ions, or those without their hydrogens [none]");
  app.add_option("--restrain-atoms", o.restrain_atoms, "More atoms, counted from 1")
      ->delimiter(',')
      ->type_name("1-20,35");
  app.add_option("--restraint-k", o.restraint_k, "k of k/2 d^2, in kJ/mol/nm^2 [1000]");

  app.option_defaults()->group("LAMMPS data files (arguments as in the input script)");
  const auto add_command = [&](const char* name, std::string& arguments, const char* help) {
    app.add_option(name, arguments, help)
        ->expected(1, CLI::detail::expected_max_vector_size)
        ->allow_extra_args()
        ->join(' ')
        ->needs(topology);
  };
  LammpsStyles& styles = o.lammps;
  add_command("--units", styles.units, "real or metal");
  add_command("--atom-style", styles.atom_style, "full, charge, molecular, angle, bond or atomic");
  add_command(
      "--pair-style", styles.pair_style,
      "lj/charmm/coul/long, lj/charmmfsw/coul/long, lj/cut/coul/long or lj/cut, with cutoffs");
  add_command("--pair-modify", styles.pair_modify, "mix, shift and tail");
  add_command("--bond-style", styles.bond_style, "harmonic");
  add_command("--angle-style", styles.angle_style, "harmonic or charmm");
  add_command("--dihedral-style", styles.dihedral_style, "harmonic, charmm or charmmfsw");
  add_command("--improper-style", styles.improper_style, "harmonic");
  add_command("--special-bonds", styles.special_bonds, "amber, charmm, dreiding, fene, or weights");
}

}  // namespace cellfmm::md
