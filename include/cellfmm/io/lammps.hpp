#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/core/units.hpp"
#include "cellfmm/io/elements.hpp"
#include "cellfmm/io/lammps_pairs.hpp"
#include "cellfmm/io/lammps_sections.hpp"
#include "cellfmm/io/lammps_settings.hpp"
#include "cellfmm/io/lammps_styles.hpp"
#include "cellfmm/md/solvent.hpp"
#include "cellfmm/md/system.hpp"

namespace cellfmm {

struct LammpsData {
  System system;
  std::optional<double> cutoff;  ///< Of Lennard-Jones, in nm, if the pair style has one.
  LjOptions lj;                  ///< What the pair style and pair_modify say.
};

namespace detail::lammps {

inline constexpr double degree = std::numbers::pi / 180;

/// Only the edges count: a periodic system is the same whatever its origin.
inline Box read_box(const DataFile& data) {
  const bool is_general = !data.header("avec").empty();
  Mat3 edges;
  for (int axis = 0; axis < 3; ++axis) {
    const std::string bounds = message("xyz"[axis], "lo ", "xyz"[axis], "hi");
    const std::string vector = message("abc"[axis], "vec");
    const auto n = data.header(is_general ? vector : bounds);
    require(!n.empty(), data.file(), ": the header has no line ", is_general ? vector : bounds);
    require(data.header(is_general ? bounds : vector).empty() &&
                (!is_general || data.header("xy xz yz").empty()),
            data.file(), ": the header gives the box both by bounds and by vectors");
    if (is_general) {
      edges[axis] = {n[0], n[1], n[2]};
    } else {
      require(n[0] < n[1], data.file(), ": ", bounds, " are ", n[0], " and ", n[1],
              ", which make no box");
      edges[axis][axis] = n[1] - n[0];
    }
  }
  if (const auto tilts = data.header("xy xz yz"); !tilts.empty()) {
    edges[1].x = tilts[0];
    edges[2].x = tilts[1];
    edges[2].y = tilts[2];
  }
  return Box::triclinic(edges * units::angstrom);
}

/// Moves the bonds to hydrogen into their own list, and names the elements. A water that has only
/// an angle gets an H-H bond with no force, so that constraints make it rigid.
inline void find_hydrogens(System& system) {
  std::vector<std::string_view> names(system.size());
  {
    // A carbon that has given mass to its hydrogens may be as light as they are.
    const auto bonds = bonds_by_atom(system.size(), {&system.bonds});
    for (std::int64_t i = 0; i < system.size(); ++i) {
      const bool is_light = 0.9 < system.masses[i] && system.masses[i] < 4.5;
      names[i] = is_light && !bonds[i].empty() && bonds[i].size() <= 2 ? "H" : "";
    }
  }
  for (const Term<2>& bond : std::exchange(system.bonds, {})) {
    const bool is_heavy = names[bond.atoms[0]].empty() && names[bond.atoms[1]].empty();
    (is_heavy ? system.bonds : system.bonds_to_hydrogen).push_back(bond);
  }
  system.elements = elements::symbols(system, names, {});

  std::vector<Harmonic>& table = system.force_field.bonds;
  for (const WaterMolecule& water : find_waters(system)) {
    if (!water.has_hh_bond && water.hh_length > 0) {
      if (table.back().k != 0 || table.back().rest != water.hh_length) {
        table.push_back({0, water.hh_length});
      }
      system.bonds_to_hydrogen.push_back({water.hydrogens, static_cast<int>(table.size()) - 1});
    }
  }
}

/// Turns the sections of a data file into a System. It can be used once.
class Reader {
 public:
  Reader(const std::filesystem::path& path, const LammpsStyles& styles)
      : data_(path), settings_(choose_settings(data_, styles)) {}

  LammpsData read() {
    const Types types(data_, "Atom", "atom types");
    system_.box = read_box(data_);
    read_atoms(types);
    read_velocities();
    const LjTables tables = read_lj_tables(data_, types, settings_);
    ForceField& field = system_.force_field;
    field.lj_types = types.count();
    field.lj = tables[0];
    field.is_charmm = settings_.has_charmm_pairs();

    field.bonds = read_terms("Bond", "bond", system_.bonds, [&](const Row& row) {
      row.expect(3, "type K r0");
      return harmonic(row, 1, units::angstrom, units::angstrom);
    });
    read_angles();
    const std::vector<double> weights = read_dihedrals();
    field.impropers = read_terms("Improper", "improper", system_.impropers, [&](const Row& row) {
      row.expect(3, "type K chi0");
      const auto [k, rest] = harmonic(row, 1, 1, degree);
      row.require(0 <= rest && rest <= 180 * degree, "chi0 must be from 0 to 180 degrees");
      return Improper{k, rest, true};  // LAMMPS takes the angle from its cosine.
    });
    add_special_pairs(system_, tables, weights, settings_, data_.file());
    find_hydrogens(system_);
    return {std::move(system_), settings_.cutoff, settings_.lj};
  }

 private:
  static Vec3d vector_at(const Row& row, int first) {
    return {row.number(first), row.number(first + 1), row.number(first + 2)};
  }

  /// The place among the atoms of the id in a column.
  [[nodiscard]] std::int64_t atom_at(const Row& row, int column) const {
    const auto id = row.number<std::int64_t>(column);
    if (1 <= id && id <= std::ssize(ids_) && ids_[id - 1] == id) {
      return id - 1;
    }
    const auto found = std::ranges::lower_bound(ids_, id);
    row.require(found != ids_.end() && *found == id, "there is no atom with the id ", id);
    return found - ids_.begin();
  }

  void read_ids() {
    data_.for_each_row("Atoms", data_.count("atoms"), [&](const Row& row) {
      ids_.push_back(row.number<std::int64_t>(0));
      row.require(ids_.back() > 0, "the id ", ids_.back(), " is not positive");
    });
    std::ranges::sort(ids_);
    if (const auto twin = std::ranges::adjacent_find(ids_); twin != ids_.end()) {
      fail(data_.file(), ": section Atoms has the id ", *twin, " twice");
    }
  }

  void read_atoms(const Types& types) {
    read_ids();
    const std::vector<double> masses = types.table("Masses", [](const Row& row) {
      row.expect(2, "type mass");
      row.require(row.number(1) > 0, "the mass is not positive");
      return row.number(1);
    });
    const bool has_molecule = !is_among(settings_.atom_style, "charge|atomic");
    const bool has_charge = is_among(settings_.atom_style, "full|charge");
    const bool has_coulomb = settings_.pair_style != "lj/cut";
    const int type_column = has_molecule ? 2 : 1, x_column = type_column + (has_charge ? 2 : 1);
    const std::string columns = message("id ", has_molecule ? "molecule " : "", "type ",
                                        has_charge ? "charge " : "", "x y z [3 image flags]");
    [&](auto&... arrays) { (arrays.resize(ids_.size()), ...); }(
        system_.masses, system_.charges, system_.lj_types, system_.positions);
    int width = 0;
    data_.for_each_row("Atoms", system_.size(), [&](const Row& row) {
      row.expect(x_column + 3, columns, 3);
      width = width == 0 ? row.size() : width;
      row.require(row.size() == width, "some atoms have image flags and some have none");
      const std::int64_t i = atom_at(row, 0);
      system_.lj_types[i] = types.at(row, type_column);
      system_.masses[i] = masses[system_.lj_types[i]];
      system_.charges[i] = has_charge ? row.number(type_column + 1) : 0;
      row.require(has_coulomb || system_.charges[i] == 0,
                  "not supported: a charge with pair_style lj/cut, which would ignore it");
      system_.positions[i] = vector_at(row, x_column) * units::angstrom;
      for (int axis = 0; axis < width - x_column - 3; ++axis) {
        system_.positions[i] += system_.box.vectors[axis] * row.number<int>(x_column + 3 + axis);
      }
    });
  }

  /// write_data writes zeros for a system that has not been given any.
  void read_velocities() {
    if (!data_.has("Velocities")) {
      return;
    }
    std::vector<Vec3d> velocities(system_.size());
    std::vector<bool> seen(system_.size());
    data_.for_each_row("Velocities", system_.size(), [&](const Row& row) {
      row.expect(4, "id vx vy vz");
      const std::int64_t i = atom_at(row, 0);
      row.require(!seen[i], "atom ", ids_[i], " has a velocity already");
      seen[i] = true;
      velocities[i] = vector_at(row, 1) * settings_.velocity_unit;
    });
    if (std::ranges::count(velocities, Vec3d{}) < system_.size()) {
      system_.velocities = std::move(velocities);
    }
  }

  /// LAMMPS's E = K (x - rest)^2 has no factor of a half. K is per `unit` of x squared.
  [[nodiscard]] Harmonic harmonic(const Row& row, int first, double unit, double rest_unit) const {
    return {2 * row.number(first) * settings_.energy_unit / (unit * unit),
            row.number(first + 1) * rest_unit};
  }

  /// Fills `terms`, and returns what `read_type(row)` makes of their coefficients.
  template <int N, class ReadType, class Type = std::invoke_result_t<ReadType, const Row&>>
  std::vector<Type> read_terms(const std::string& name, const std::string& keyword,
                               std::vector<Term<N>>& terms, const ReadType& read_type) const {
    const Types types(data_, name, keyword + " types");
    const std::string columns = message("id type and ", N, " atoms");
    data_.for_each_row(name + "s", data_.count(keyword + "s"), [&](const Row& row) {
      row.expect(2 + N, columns);
      Term<N> term{.type = types.at(row, 1)};
      for (int k = 0; k < N; ++k) {
        const std::int64_t atom = term.atoms[k] = atom_at(row, 2 + k);
        row.require(std::count(term.atoms.begin(), term.atoms.begin() + k, atom) == 0,
                    "it names atom ", ids_[atom], " twice");
      }
      terms.push_back(term);
    });
    return terms.empty() ? std::vector<Type>{} : types.table(name + " Coeffs", read_type);
  }

  void read_angles() {
    const bool is_charmm = settings_.angle_style == "charmm";
    const auto types = read_terms("Angle", "angle", system_.angles, [&](const Row& row) {
      row.expect(is_charmm ? 5 : 3, is_charmm ? "type K theta0 K_ub r_ub" : "type K theta0");
      return std::pair{harmonic(row, 1, 1, degree),
                       is_charmm ? harmonic(row, 3, units::angstrom, units::angstrom) : Harmonic{}};
    });
    ForceField& field = system_.force_field;
    const int first_spring = static_cast<int>(field.bonds.size());
    for (const auto& [angle, spring] : types) {
      field.angles.push_back(angle);
      field.bonds.push_back(spring);
    }
    for (const auto& [atoms, type] : system_.angles) {
      if (types[type].second.k != 0) {
        system_.urey_bradleys.push_back({{atoms[0], atoms[2]}, first_spring + type});
      }
    }
  }

  /// Returns the 1-4 weight of each type.
  std::vector<double> read_dihedrals() {
    const bool is_charmm = settings_.dihedral_style != "harmonic";
    const auto types = read_terms("Dihedral", "dihedral", system_.torsions, [&](const Row& row) {
      row.expect(is_charmm ? 5 : 4, is_charmm ? "type K n d weight" : "type K d n");
      const double n = row.number(is_charmm ? 2 : 3), d = row.number(is_charmm ? 3 : 2);
      const double weight = is_charmm ? row.number(4) : 0;
      row.require(n == std::round(n) && 0 <= n && n <= 1000, "n is ", n,
                  ", not a small whole number");
      row.require(is_charmm || std::abs(d) == 1, "d is ", d, ", not 1 or -1");
      row.require(0 <= weight && weight <= 1, "the weight is ", weight, ", outside 0 to 1");
      const double phase = is_charmm ? d : 90 * (1 - d);
      return std::pair{
          Torsion{row.number(1) * settings_.energy_unit, static_cast<int>(n), phase * degree},
          weight};
    });
    std::vector<double> weights;
    for (const auto& [torsion, weight] : types) {
      system_.force_field.torsions.push_back(torsion);
      weights.push_back(weight);
    }
    return weights;
  }

  DataFile data_;
  Settings settings_;
  System system_;
  std::vector<std::int64_t> ids_;  // Sorted.
};

}  // namespace detail::lammps

/// Whether a file starts as a LAMMPS data file does: with a line such as "2004 atoms" in its first
/// megabyte. Throws Error if it cannot be read.
inline bool is_lammps_data(const std::filesystem::path& path) {
  const std::string start = detail::fixed_width::load_text(path, 1 << 20);
  const detail::fixed_width::Lines lines("", start);
  for (detail::lammps::Row row(lines); row.next() && !row.words()[0].starts_with("%FLAG");) {
    if (row.size() == 2 && row.words()[1] == "atoms") {
      return true;
    }
  }
  return false;
}

/// Reads a LAMMPS data file as a periodic system, in nm, ps, kJ/mol and e. Atoms are in the order
/// of their ids, with image flags applied. Throws Error for a damaged file, for a style that is
/// neither given nor hinted at, and for any term that the library would leave out. Not collective.
inline LammpsData read_lammps(const std::filesystem::path& path, const LammpsStyles& styles = {}) {
  return detail::lammps::Reader(path, styles).read();
}

}  // namespace cellfmm
