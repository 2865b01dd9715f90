#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/io/lammps_sections.hpp"
#include "cellfmm/io/lammps_styles.hpp"
#include "cellfmm/pair/lennard_jones.hpp"

namespace cellfmm::detail::lammps {

/// What multiplies the pair forces between atoms that are 1, 2 and 3 bonds apart.
struct SpecialBonds {
  std::array<double, 3> lj{};
  std::array<double, 3> coulomb{};
};

inline SpecialBonds parse_special_bonds(std::string_view arguments) {
  const Words words = words_of(arguments);
  SpecialBonds special;
  for (std::size_t k = 0; k < words.size();) {
    const std::string_view word = words[k++];
    if (word == "amber") {
      special = {{0, 0, 0.5}, {0, 0, 5.0 / 6}};
    } else if (word == "charmm") {
      special = {};
    } else if (word == "dreiding" || word == "fene") {
      special.lj = special.coulomb = {0, word == "fene" ? 1.0 : 0.0, 1};
    } else {
      require(is_among(word, "lj|coul|lj/coul"), "not supported: special_bonds ", excerpt(word));
      std::array<double, 3> weights{};
      for (double& weight : weights) {
        weight = k < words.size() ? to_number<double>(words[k++]).value_or(-1) : -1;
        require(0 <= weight && weight <= 1, "special_bonds ", word,
                " needs three weights from 0 to 1");
      }
      special.lj = word == "coul" ? special.lj : weights;
      special.coulomb = word == "lj" ? special.coulomb : weights;
    }
  }
  return special;
}

/// The styles that a file is read with: those given, else those that it hints at. A style that the
/// file has no use for stays empty.
struct Settings {
  double energy_unit = 0;    ///< kJ/mol
  double velocity_unit = 0;  ///< nm/ps
  std::string atom_style, pair_style, bond_style, angle_style, dihedral_style, improper_style;
  std::string mix;  ///< Empty if nothing says.
  std::optional<SpecialBonds> special_bonds;
  std::optional<double> cutoff;
  LjOptions lj;

  [[nodiscard]] bool has_charmm_pairs() const { return pair_style.starts_with("lj/charmm"); }
};

/// Chooses each style, and gathers those that nothing names.
class StyleChooser {
 public:
  explicit StyleChooser(const DataFile& data) : data_(data) {}

  /// `known` is a list such as "this|that". Where the choice is `free`, a hint may be overruled.
  std::string choose(std::string_view command, std::string_view given, std::string_view hint,
                     std::string_view known, bool free = false) {
    const std::string_view named = style_in(given), hinted = style_in(hint);
    const std::string_view style = named.empty() ? hinted : named;
    if (style.empty()) {
      missing_.push_back(command);
      return {};
    }
    require(is_among(style, known), data_.file(), ": not supported: ", command, " ", excerpt(style),
            named.empty() ? " (the file's hint)" : "", "; the choices are ", known);
    require(free || style == hinted || !is_among(hinted, known), data_.file(), ": ", command,
            " is given as ", style, ", but the file says ", hinted);
    return std::string(style);
  }

  void require_all() const {
    require(missing_.empty(), data_.file(),
            ": a LAMMPS data file cannot be read without these "
            "settings of its input script, so give the options of their names: ",
            joined(missing_, ", "));
  }

 private:
  /// The first word, without an accelerator's suffix.
  static std::string_view style_in(std::string_view text) {
    const Words words = words_of(text);
    const std::string_view word = words.empty() ? "" : words[0];
    const std::size_t slash = word.rfind('/');
    const bool has_suffix =
        slash != word.npos && is_among(word.substr(slash + 1), "omp|gpu|kk|opt|intel");
    return has_suffix ? word.substr(0, slash) : word;
  }

  const DataFile& data_;
  Words missing_;
};

/// A last cutoff, for Coulomb, only splits LAMMPS's own sum.
inline void parse_cutoffs(std::string_view pair_style, Settings& s) {
  const bool is_switched = s.has_charmm_pairs();
  const LjEnd switched =
      s.pair_style.starts_with("lj/charmmfsw") ? LjEnd::switch_force : LjEnd::switch_energy;
  s.lj = {.end = is_switched ? switched : LjEnd::truncate, .dispersion_correction = false};
  const Words words = words_of(pair_style);
  if (words.size() <= 1) {
    return;
  }
  const auto length = [&](std::size_t k) {
    return k < words.size() ? to_number<double>(words[k]).value_or(0) * units::angstrom : 0;
  };
  const std::size_t outer = is_switched ? 2 : 1;
  s.cutoff = length(outer);
  require(words.size() <= outer + 2 && length(1) > 0 && (!is_switched || length(1) < length(2)),
          "pair_style ", s.pair_style, " takes ",
          is_switched ? "an inner and a larger outer cutoff" : "a cutoff", " in angstroms, not ",
          excerpt(joined(std::span(words).subspan(1))));
  if (is_switched) {
    s.lj.switch_from = length(1);
  }
}

inline void parse_pair_modify(std::string_view arguments, Settings& s) {
  s.mix = s.has_charmm_pairs() ? "arithmetic" : "";
  const Words words = words_of(arguments);
  for (std::size_t k = 0; k < words.size(); k += 2) {
    const std::string_view key = words[k], value = k + 1 < words.size() ? words[k + 1] : "";
    if (key == "mix" && is_among(value, "geometric|arithmetic|sixthpower")) {
      s.mix = value;
    } else if (key == "tail" && is_among(value, "yes|no")) {
      s.lj.dispersion_correction = value == "yes";
    } else if (key == "shift" && is_among(value, "yes|no")) {
      const LjEnd end = value == "yes" ? LjEnd::shift : LjEnd::truncate;
      s.lj.end = s.has_charmm_pairs() ? s.lj.end : end;
    } else {
      require(is_among(key, "table|tabinner"), "not supported: pair_modify ",
              excerpt(message(key, ' ', value)));
    }
  }
}

inline Settings choose_settings(const DataFile& data, const LammpsStyles& given) {
  StyleChooser chooser(data);
  Settings s;
  // The title of write_data ends in "units = real".
  constexpr std::string_view marker = "units = ";
  const std::size_t at = data.title().find(marker);
  const std::string_view hint = at == marker.npos ? "" : data.title().substr(at + marker.size());
  const bool is_metal = chooser.choose("units", given.units, hint, "real|metal") == "metal";
  s.energy_unit = is_metal ? 96.4853321233 : units::kcal;
  s.velocity_unit = units::angstrom * (is_metal ? 1 : 1000);

  s.atom_style = chooser.choose("atom_style", given.atom_style, data.hint("Atoms"),
                                "full|charge|molecular|angle|bond|atomic");
  s.pair_style =
      chooser.choose("pair_style", given.pair_style,
                     data.hint(data.has("Pair Coeffs") ? "Pair Coeffs" : "PairIJ Coeffs"),
                     "lj/charmm/coul/long|lj/charmmfsw/coul/long|lj/cut/coul/long|lj/cut", true);
  if (data.count("bonds") > 0) {
    s.bond_style =
        chooser.choose("bond_style", given.bond_style, data.hint("Bond Coeffs"), "harmonic");
  }
  if (data.count("angles") > 0) {
    s.angle_style = chooser.choose("angle_style", given.angle_style, data.hint("Angle Coeffs"),
                                   "harmonic|charmm");
  }
  if (data.count("dihedrals") > 0) {
    s.dihedral_style = chooser.choose("dihedral_style", given.dihedral_style,
                                      data.hint("Dihedral Coeffs"), "harmonic|charmm|charmmfsw");
  }
  if (data.count("impropers") > 0) {
    s.improper_style = chooser.choose("improper_style", given.improper_style,
                                      data.hint("Improper Coeffs"), "harmonic");
  }
  chooser.require_all();

  parse_cutoffs(given.pair_style, s);
  parse_pair_modify(given.pair_modify, s);
  if (!words_of(given.special_bonds).empty()) {
    s.special_bonds = parse_special_bonds(given.special_bonds);
  }
  return s;
}

}  // namespace cellfmm::detail::lammps
