// cellfmm-lammps: LAMMPS, with one more command in its input script.
//
//   cellfmm ACCURACY [precision single|double]
//
// From that line on, CoulombSolver gives the Coulomb forces, energy and virial.

#include <cstdio>
#include <sstream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/program.hpp"
#include "lammps/coulomb_fix.hpp"

namespace cellfmm::lammps {
namespace {

constexpr const char* syntax = "cellfmm ACCURACY [precision single|double]";

Settings parse_settings(const std::string& line) {
  std::istringstream words{line};
  Settings settings;
  std::string command;
  words >> command >> settings.accuracy;
  const bool has_number = !words.fail();
  std::string rest;
  for (std::string word; words >> word;) {
    rest += ' ' + word;
  }
  require(has_number && settings.accuracy > 0 &&
              (rest.empty() || rest == " precision single" || rest == " precision double"),
          "cannot read '", line, "': it must be ", syntax, ", with an accuracy above 0");
  settings.single_precision =
      rest.empty() ? settings.accuracy >= 1e-5 : rest == " precision single";
  return settings;
}

/// The fix of the latest `cellfmm` line, if there has been one.
using AnyFix = std::variant<std::monostate, CoulombFix<float>, CoulombFix<double>>;

void report(const std::monostate& /*none*/) {}

template <class Real>
void report(CoulombFix<Real>& fix) {
  if (fix.solves() > 0) {
    const FmmLayout& l = fix.layout();
    std::printf("cellfmm: %lld solves, the last on %d x %d x %d cells at order %d; ms in each:\n",
                static_cast<long long>(fix.solves()), l.cells.x, l.cells.y, l.cells.z, l.order);
    for (const Timers::Phase& phase : fix.timers().phases()) {
      std::printf("  %-20s %9.3f\n", std::string(phase.name).c_str(),
                  1e3 * phase.seconds / static_cast<double>(fix.solves()));
    }
  }
}

/// LAMMPS's C interface cannot add a command, so it is given the script in pieces.
void run(Instance& lammps, const std::string& script) {
  AnyFix fix;
  std::string piece;
  const auto finish_piece = [&] {
    lammps.run_script(std::exchange(piece, {}));
    if (lammps.comm().rank() == 0) {
      std::visit([](auto& f) { report(f); }, fix);
    }
  };
  std::istringstream lines{script};
  for (std::string line; std::getline(lines, line);) {
    const std::string code = line.substr(0, line.find('#'));
    std::string command;
    std::istringstream{code} >> command;
    if (command != "cellfmm") {
      piece += line + '\n';
      continue;
    }
    finish_piece();
    const Settings settings = parse_settings(lammps.expand(code));
    require(lammps.setting("box_exist") != 0,
            "the cellfmm line must come after read_data, read_restart or create_box");
    if (settings.single_precision) {
      fix.emplace<CoulombFix<float>>(lammps, settings);
    } else {
      fix.emplace<CoulombFix<double>>(lammps, settings);
    }
  }
  require(fix.index() != 0, "the script has no line '", syntax, "'");
  finish_piece();
}

}  // namespace
}  // namespace cellfmm::lammps

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-lammps", [&](const Communicator& comm) {
    std::string path;
    std::vector<char*> others;
    for (int k = 0; k < argc; ++k) {
      const std::string word = argv[k];
      require(word != "-p" && word != "-partition", "-partition is not supported");
      if ((word == "-i" || word == "-in") && k + 1 < argc) {
        path = argv[++k];
      } else {
        others.push_back(argv[k]);
      }
    }
    require(!path.empty(), "give a script: cellfmm-lammps -in SCRIPT [options of LAMMPS]");
    std::string script;
    on_root(comm, [&] { script = lammps::read_text(path); });
    comm.broadcast(script);
    lammps::Instance instance{comm, others};
    lammps::run(instance, script);
  });
}
