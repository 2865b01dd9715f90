#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cellfmm/md/system.hpp"

/// Chemical elements for files that do not state them. They only label atoms in output.
namespace cellfmm::detail::elements {

struct Element {
  std::string_view symbol;
  double weight = 0;
};

/// By atomic number; entry 0 stands for none.
inline constexpr auto table = std::to_array<Element>(
    {{"X", 0},       {"H", 1.008},   {"He", 4.003},  {"Li", 6.94},   {"Be", 9.012},  {"B", 10.81},
     {"C", 12.011},  {"N", 14.007},  {"O", 15.999},  {"F", 18.998},  {"Ne", 20.18},  {"Na", 22.99},
     {"Mg", 24.305}, {"Al", 26.98},  {"Si", 28.09},  {"P", 30.97},   {"S", 32.06},   {"Cl", 35.45},
     {"Ar", 39.95},  {"K", 39.10},   {"Ca", 40.08},  {"Sc", 44.96},  {"Ti", 47.87},  {"V", 50.94},
     {"Cr", 52.00},  {"Mn", 54.94},  {"Fe", 55.85},  {"Co", 58.93},  {"Ni", 58.69},  {"Cu", 63.55},
     {"Zn", 65.38},  {"Ga", 69.72},  {"Ge", 72.63},  {"As", 74.92},  {"Se", 78.97},  {"Br", 79.90},
     {"Kr", 83.80},  {"Rb", 85.47},  {"Sr", 87.62},  {"Y", 88.91},   {"Zr", 91.22},  {"Nb", 92.91},
     {"Mo", 95.95},  {"Tc", 98},     {"Ru", 101.07}, {"Rh", 102.91}, {"Pd", 106.42}, {"Ag", 107.87},
     {"Cd", 112.41}, {"In", 114.82}, {"Sn", 118.71}, {"Sb", 121.76}, {"Te", 127.60}, {"I", 126.90},
     {"Xe", 131.29}, {"Cs", 132.91}, {"Ba", 137.33}, {"La", 138.91}, {"Ce", 140.12}, {"Pr", 140.91},
     {"Nd", 144.24}, {"Pm", 145},    {"Sm", 150.36}, {"Eu", 151.96}, {"Gd", 157.25}, {"Tb", 158.93},
     {"Dy", 162.50}, {"Ho", 164.93}, {"Er", 167.26}, {"Tm", 168.93}, {"Yb", 173.05}, {"Lu", 174.97},
     {"Hf", 178.49}, {"Ta", 180.95}, {"W", 183.84},  {"Re", 186.21}, {"Os", 190.23}, {"Ir", 192.22},
     {"Pt", 195.08}, {"Au", 196.97}, {"Hg", 200.59}, {"Tl", 204.38}, {"Pb", 207.2},  {"Bi", 208.98},
     {"Po", 209},    {"At", 210},    {"Rn", 222},    {"Fr", 223},    {"Ra", 226},    {"Ac", 227},
     {"Th", 232.04}, {"Pa", 231.04}, {"U", 238.03},  {"Np", 237},    {"Pu", 244},    {"Am", 243},
     {"Cm", 247}});

/// Whether an atom's name, such as "CA", "Cl-" or "1HB", starts with the symbol.
inline bool fits_name(std::string_view symbol, std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of("0123456789"), name.size()));
  return name.size() >= symbol.size() && std::equal(symbol.begin(), symbol.end(), name.begin(),
                                                    [](unsigned char a, unsigned char b) {
                                                      return std::toupper(a) == std::toupper(b);
                                                    });
}

/// The atomic number for a mass, or 0. The name decides only between elements of about that mass,
/// since alone it is ambiguous: "CA" is calcium or an alpha carbon.
inline int from_mass(double mass, std::string_view name) {
  int best = 0;
  double least = 0.3;
  for (int number = 1; number < std::ssize(table) && table[number].weight < mass + 2; ++number) {
    const double difference = std::abs(table[number].weight - mass);
    if (difference < 0.3 && fits_name(table[number].symbol, name)) {
      return number;
    }
    if (difference < least) {
      least = difference;
      best = number;
    }
  }
  return best;
}

/// The symbol of each atom: from its atomic number where that is valid, else from its name, its
/// mass and `system.bonds_to_hydrogen`. Mass that was moved to hydrogens is first moved back.
inline std::vector<std::string> symbols(const System& system,
                                        std::span<const std::string_view> names,
                                        std::span<const int> atomic_numbers) {
  std::vector<bool> is_hydrogen(system.size());
  std::vector<double> restored = system.masses;
  for (const Term<2>& bond : system.bonds_to_hydrogen) {
    const auto [a, b] = bond.atoms;
    const auto looks_like_hydrogen = [&](std::int64_t atom) {
      return fits_name("H", names[atom]) && system.masses[atom] < 6;
    };
    if (looks_like_hydrogen(a) && looks_like_hydrogen(b)) {
      is_hydrogen[a] = is_hydrogen[b] = true;
      continue;
    }
    // With hydrogens of mass 4 a methyl carbon is the lighter one, so the name comes first.
    const bool first =
        looks_like_hydrogen(a) || (!looks_like_hydrogen(b) && system.masses[a] < system.masses[b]);
    const std::int64_t hydrogen = first ? a : b;
    is_hydrogen[hydrogen] = true;
    restored[first ? b : a] += system.masses[hydrogen] - table[1].weight;
  }

  std::vector<std::string> result(system.size());
  for (std::int64_t i = 0; i < system.size(); ++i) {
    int number = atomic_numbers.empty() ? 0 : atomic_numbers[i];
    if (number < 1 || number >= std::ssize(table)) {
      number = is_hydrogen[i] ? 1 : from_mass(restored[i], names[i]);
    }
    // Deuterium is heavy without taking mass from its neighbour.
    result[i] = table[number > 0 ? number : from_mass(system.masses[i], names[i])].symbol;
  }
  return result;
}

}  // namespace cellfmm::detail::elements
