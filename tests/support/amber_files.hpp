#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <map>
#include <numbers>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/md/system.hpp"

// Writes a System as AMBER's text files. It shares no code or constant with the readers.
namespace cellfmm::test {
namespace amber_parts {

using Integers = std::vector<long long>;
using Reals = std::vector<double>;
using Names = std::vector<std::string>;

template <class Value>
std::string rows(const std::vector<Value>& values, std::size_t per_line, const char* format) {
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::array<char, 64> field{};
    std::snprintf(field.data(), field.size(), format, values[i]);
    text += field.data();
    text += (i + 1) % per_line == 0 || i + 1 == values.size() ? "\n" : "";
  }
  return values.empty() ? "\n" : text;
}

/// The %FORMAT line and the values of a section.
inline std::string body(const Integers& values) {
  return "%FORMAT(10I8)\n" + rows(values, 10, "%8lld");
}
inline std::string body(const Reals& values) {
  return "%FORMAT(3E24.16)\n" + rows(values, 3, "%24.16E");
}
inline std::string body(const Names& names) {
  std::vector<const char*> texts(names.size());
  std::transform(names.begin(), names.end(), texts.begin(),
                 [](auto& name) { return name.c_str(); });
  return "%FORMAT(20a4)\n" + rows(texts, 20, "%-4.4s");
}

template <class Item, class Get>
Reals column(const std::vector<Item>& items, Get get) {
  Reals values(items.size());
  std::transform(items.begin(), items.end(), values.begin(), get);
  return values;
}

template <int N>
Integers term_list(const std::vector<Term<N>>& terms) {
  Integers values;
  for (const Term<N>& term : terms) {
    for (const std::int64_t atom : term.atoms) {
      values.push_back(3 * atom);
    }
    values.push_back(term.type + 1);
  }
  return values;
}

/// In AMBER a torsion's type also scales the 1-4 pair, which the first torsion on its ends carries.
struct Dihedrals {
  Integers list;
  Reals k, periodicity, phase, scee, scnb;

  explicit Dihedrals(const System& system) {
    const ForceField& field = system.force_field;
    std::map<std::pair<std::int64_t, std::int64_t>, int> waiting;
    for (const auto& [atoms, type] : system.scaled_pairs) {
      waiting[std::minmax(atoms[0], atoms[1])] = type;
    }
    std::map<std::tuple<int, double, double>, int> types;
    for (auto [atoms, type] : system.torsions) {
      if (atoms[2] == 0 || atoms[3] == 0) {  // 0 cannot bear a minus sign.
        std::reverse(atoms.begin(), atoms.end());
      }
      double coulomb = 0;
      double lj = 0;
      const auto pair = waiting.extract(std::minmax(atoms[0], atoms[3]));
      if (pair) {
        const ScaledPair& scaled = field.scaled_pairs[pair.mapped()];
        const double plain =
            field.lj[system.lj_types[atoms[0]] * field.lj_types + system.lj_types[atoms[3]]].c6;
        coulomb = 1 / scaled.coulomb_scale;
        lj = plain == 0 ? 2 : plain / scaled.lj.c6;
      }
      const auto [entry, is_new] = types.try_emplace({type, coulomb, lj}, types.size() + 1);
      if (is_new) {
        k.push_back(field.torsions[type].k / 4.184);
        periodicity.push_back(field.torsions[type].periodicity);
        phase.push_back(field.torsions[type].phase);
        scee.push_back(coulomb);
        scnb.push_back(lj);
      }
      list.insert(list.end(), {3 * atoms[0], 3 * atoms[1], (pair ? 3 : -3) * atoms[2], 3 * atoms[3],
                               entry->second});
    }
    require(waiting.empty(), "AMBER cannot hold a scaled pair that is not the ends of a torsion");
  }
};

struct Exclusions {
  Integers lengths, partners;

  explicit Exclusions(const System& system) {
    std::vector<Integers> later(system.size());
    for (const auto& [a, b] : system.exclusions) {
      later[std::min(a, b)].push_back(std::max(a, b) + 1);
    }
    for (Integers& list : later) {
      list.resize(std::max<std::size_t>(list.size(), 1));
      std::sort(list.begin(), list.end());
      lengths.push_back(std::ssize(list));
      partners.insert(partners.end(), list.begin(), list.end());
    }
  }
};

struct LennardJones {
  Integers index;
  Reals a, b;

  explicit LennardJones(const ForceField& field) : index(field.lj.size()) {
    const int n = field.lj_types;
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j) {
        a.push_back(field.lj[i * n + j].c12 / 4.184e-12);
        b.push_back(field.lj[i * n + j].c6 / 4.184e-6);
        index[i * n + j] = index[j * n + i] = std::ssize(a);
      }
    }
  }
};

/// Three lengths in angstroms and three angles in degrees.
inline Reals box_values(const Box& box) {
  const Mat3& v = box.vectors;
  const auto angle = [&](int a, int b) {
    return std::acos(dot(v[a], v[b]) / (norm(v[a]) * norm(v[b]))) * 180 / std::numbers::pi;
  };
  return {10 * norm(v[0]), 10 * norm(v[1]), 10 * norm(v[2]), angle(1, 2), angle(0, 2), angle(0, 1)};
}

inline Reals flattened(const std::vector<Vec3d>& vectors, double scale) {
  Reals values;
  for (const Vec3d& v : vectors) {
    values.insert(values.end(), {v.x * scale, v.y * scale, v.z * scale});
  }
  return values;
}

}  // namespace amber_parts

/// The topology, to 17 digits, as one residue with the elements for atom names. All angles and
/// torsions are listed as without hydrogen, which changes no force.
inline std::string prmtop_text(const System& system) {
  using namespace amber_parts;
  const ForceField& field = system.force_field;
  const Dihedrals dihedrals(system);
  const Exclusions exclusions(system);
  const LennardJones lj(field);
  const bool periodic = system.box.periodic_axes() > 0;

  Integers pointers(31);
  pointers[0] = pointers[28] = system.size();
  pointers[1] = field.lj_types;
  pointers[2] = std::ssize(system.bonds_to_hydrogen);
  pointers[3] = pointers[12] = std::ssize(system.bonds);
  pointers[5] = pointers[13] = std::ssize(system.angles);
  pointers[7] = pointers[14] = std::ssize(system.torsions);
  pointers[10] = std::ssize(exclusions.partners);
  pointers[11] = 1;
  pointers[15] = std::ssize(field.bonds);
  pointers[16] = std::ssize(field.angles);
  pointers[17] = std::ssize(dihedrals.k);
  pointers[27] = periodic ? 1 : 0;
  Integers lj_types(system.lj_types.begin(), system.lj_types.end());
  std::transform(lj_types.begin(), lj_types.end(), lj_types.begin(), [](auto t) { return t + 1; });

  std::string text = "%VERSION  VERSION_STAMP = V0001.000\n";
  const auto add = [&](const char* name, const auto& values) {
    text += message("%FLAG ", name, '\n', body(values));
  };
  add("TITLE", Names{"test"});
  add("POINTERS", pointers);
  add("ATOM_NAME", system.elements);
  add("CHARGE", column(system.charges, [](double q) { return q * 18.2223; }));
  add("MASS", system.masses);
  add("ATOM_TYPE_INDEX", lj_types);
  add("NUMBER_EXCLUDED_ATOMS", exclusions.lengths);
  add("NONBONDED_PARM_INDEX", lj.index);
  add("RESIDUE_LABEL", Names{"ALL"});
  add("RESIDUE_POINTER", Integers{1});
  add("BOND_FORCE_CONSTANT", column(field.bonds, [](auto& h) { return h.k / 836.8; }));
  add("BOND_EQUIL_VALUE", column(field.bonds, [](auto& h) { return h.rest * 10; }));
  add("ANGLE_FORCE_CONSTANT", column(field.angles, [](auto& h) { return h.k / 8.368; }));
  add("ANGLE_EQUIL_VALUE", column(field.angles, [](auto& h) { return h.rest; }));
  add("DIHEDRAL_FORCE_CONSTANT", dihedrals.k);
  add("DIHEDRAL_PERIODICITY", dihedrals.periodicity);
  add("DIHEDRAL_PHASE", dihedrals.phase);
  add("SCEE_SCALE_FACTOR", dihedrals.scee);
  add("SCNB_SCALE_FACTOR", dihedrals.scnb);
  add("LENNARD_JONES_ACOEF", lj.a);
  add("LENNARD_JONES_BCOEF", lj.b);
  add("BONDS_INC_HYDROGEN", term_list(system.bonds_to_hydrogen));
  add("BONDS_WITHOUT_HYDROGEN", term_list(system.bonds));
  add("ANGLES_INC_HYDROGEN", Integers{});
  add("ANGLES_WITHOUT_HYDROGEN", term_list(system.angles));
  add("DIHEDRALS_INC_HYDROGEN", Integers{});
  add("DIHEDRALS_WITHOUT_HYDROGEN", dihedrals.list);
  add("EXCLUDED_ATOMS_LIST", exclusions.partners);
  add("HBOND_ACOEF", Reals{});
  add("HBOND_BCOEF", Reals{});
  add("AMBER_ATOM_TYPE", system.elements);
  add("IROTAT", Integers(system.size()));
  if (periodic) {
    const Reals box = box_values(system.box);
    add("BOX_DIMENSIONS", Reals{box[4], box[0], box[1], box[2]});
  }
  return text;
}

/// The positions, to 1e-8 nm, and the velocities and the box if the system has them.
inline std::string inpcrd_text(const System& system, double time = 0) {
  using namespace amber_parts;
  std::string text = message("test\n", system.size(), rows(Reals{time}, 1, "%15.7E"));
  text += rows(flattened(system.positions, 10), 6, "%12.7f");
  if (!system.velocities.empty()) {
    text += rows(flattened(system.velocities, 10 / 20.455), 6, "%12.7f");
  }
  if (system.box.periodic_axes() > 0) {
    text += rows(box_values(system.box), 6, "%12.7f");
  }
  return text;
}

/// A topology with one section replaced, added at the end or, if `body` is empty, removed. The body
/// starts with the %FORMAT line.
inline std::string with_section(std::string text, const std::string& name,
                                const std::string& body) {
  const std::string flag = message("%FLAG ", name, '\n');
  const std::size_t begin = std::min(text.find(flag), text.size());
  const std::size_t end = std::min(text.find("%FLAG", begin + 1), text.size());
  return text.replace(begin, end - begin, body.empty() ? "" : flag + body);
}

}  // namespace cellfmm::test
