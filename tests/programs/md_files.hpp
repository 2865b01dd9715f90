#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "support/amber_files.hpp"
#include "support/molecules.hpp"
#include "support/programs.hpp"

// What the cases of cellfmm-md share.
namespace cellfmm::test::md_program {

inline const std::string name = "cellfmm-md";

inline const System& solution() {
  static const System system = solvated_chain({.backbone = 7, .edge = 1.5});
  return system;
}

/// A system as AMBER files, in a folder that also takes the output.
struct Files {
  explicit Files(const System& system = solution()) {
    folder.write("system.prmtop", prmtop_text(system));
    folder.write("system.inpcrd", inpcrd_text(system));
  }

  std::string operator[](const std::string& file) const { return folder.path() / file; }

  [[nodiscard]] Words arguments(const std::string& options) const {
    return Words{"--topology", (*this)["system.prmtop"], "--coordinates", (*this)["system.inpcrd"],
                 "--output",   (*this)["run"],           "--forces",      (*this)["forces.xyz"]} +
           words(options);
  }

  [[nodiscard]] Outcome run(int ranks, const std::string& options) const {
    return run_program(name, ranks, arguments(options));
  }

  ScratchFolder folder;
};

inline std::map<std::string, std::vector<double>> columns_of(std::string csv) {
  std::ranges::replace(csv, ',', ' ');
  const Words header = words(csv.substr(0, csv.find('\n')));
  const Words all = words(csv);
  REQUIRE(all.size() % header.size() == 0);
  std::map<std::string, std::vector<double>> columns;
  for (std::size_t k = header.size(); k < all.size(); ++k) {
    columns[header[k % header.size()]].push_back(std::stod(all[k]));
  }
  return columns;
}

}  // namespace cellfmm::test::md_program
