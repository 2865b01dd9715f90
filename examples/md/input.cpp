#include "md/input.hpp"

#include <string_view>
#include <utility>

#include "cellfmm/io/amber.hpp"
#include "cellfmm/io/lammps.hpp"
#include "cellfmm/md/solvent.hpp"
#include "cellfmm/md/water_box.hpp"

namespace cellfmm::md {
namespace {

constexpr double amber_cutoff = 1.0;
constexpr double charmm_cutoff = 1.2;

System read_lammps_system(const InputOptions& options, Input& input) {
  LammpsData data = read_lammps(options.topology, options.lammps);
  if (!options.coordinates.empty()) {
    read_amber_state(options.coordinates, data.system, options.topology, true);
  }
  input.cutoff = data.cutoff;
  input.lj = data.lj;
  return std::move(data.system);
}

System read_amber_system(const InputOptions& options, Input& input) {
  const auto require_for_amber = [&](bool condition, const char* problem) {
    require(condition, problem, ", as ", options.topology,
            " is not a LAMMPS data file, which has a line such as '2004 atoms'");
  };
  require_for_amber(options.lammps == LammpsStyles{}, "LAMMPS's units and styles do not apply");
  require_for_amber(!options.coordinates.empty(), "--topology needs --coordinates");
  System system = read_amber(options.topology, options.coordinates);
  if (system.force_field.is_charmm) {
    input.lj = {.end = LjEnd::switch_force, .dispersion_correction = false};
  }
  return system;
}

/// Also sets the Lennard-Jones settings that go with the system.
System read_system(const InputOptions& options, std::uint64_t seed, Input& input) {
  System system = options.topology.empty()           ? water_box(options.water, seed)
                  : is_lammps_data(options.topology) ? read_lammps_system(options, input)
                                                     : read_amber_system(options, input);
  if (!input.cutoff && system.box.periodic_axes() > 0) {
    input.cutoff = system.force_field.is_charmm ? charmm_cutoff : amber_cutoff;
  }
  return system;
}

std::vector<std::int64_t> restrained_atoms(const InputOptions& options, const System& system) {
  std::vector<std::int64_t> ids;
  if (options.restrain != Restrained::none) {
    ids = solute_atoms(system);
    if (options.restrain == Restrained::heavy) {
      std::erase_if(ids, [&](std::int64_t id) { return system.elements[id] == "H"; });
    }
    require(!ids.empty(), "--restrain finds no solute: there are only water and single ions");
  }
  for (const std::string_view range : options.restrain_atoms) {
    const auto number = [](std::string_view text) {
      using namespace detail::fixed_width;
      return to_number<std::int64_t>(trim(text)).value_or(0);
    };
    const std::size_t dash = range.find('-');
    const std::int64_t first = number(range.substr(0, dash));
    const std::int64_t last = dash == range.npos ? first : number(range.substr(dash + 1));
    require(1 <= first && first <= last && last <= system.size(), "--restrain-atoms: '", range,
            "' is not an atom or a rising range of atoms from 1 to ", system.size());
    for (std::int64_t id = first - 1; id < last; ++id) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace

Input read_input(const InputOptions& options, std::uint64_t seed, const Communicator& comm) {
  Input input;
  comm.together([&] {
    require(options.water != 0 || !options.topology.empty(),
            "give --topology and --coordinates, or --water; see --help");
    if (options.topology.empty() && options.restrain == Restrained::none &&
        options.restrain_atoms.empty()) {
      // No rank needs the whole box.
      input.model = water_model(options.water, seed, options.assembly, comm.worker());
      input.elements = {"O", "H", "H"};
      input.cutoff = amber_cutoff;
      return;
    }
    System system = read_system(options, seed, input);
    input.model = assemble(system, options.assembly, comm.worker());
    input.has_velocities = !system.velocities.empty();
    input.restraints = {system, restrained_atoms(options, system), options.restraint_k,
                        options.assembly.replicate};
    if (comm.rank() == 0) {
      input.elements = std::move(system.elements);
    }
  });
  return input;
}

}  // namespace cellfmm::md
