#pragma once

#include <CLI/CLI.hpp>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/fmm/layout_choices.hpp"

namespace cellfmm::program {

/// An option written X,Y,Z. `Target` is an `Int3` or an optional one.
template <class Target>
CLI::Option* add_triple(CLI::App& app, const char* name, Target& target, const char* help) {
  const auto store = [&target](const std::vector<int>& v) { target = Int3{v[0], v[1], v[2]}; };
  return app.add_option_function<std::vector<int>>(name, store, help)
      ->delimiter(',')
      ->expected(3)
      ->allow_extra_args(false)
      ->type_name("X,Y,Z");
}

/// An option that takes one of some words, each standing for a value.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& app, const char* name, Target& target,
                        const std::map<std::string, Value>& words, const char* help) {
  std::vector<std::string> allowed;
  allowed.reserve(words.size());
  for (const auto& entry : words) {
    allowed.push_back(entry.first);
  }
  const auto store = [&target, words](const std::string& word) { target = words.at(word); };
  return app.add_option_function<std::string>(name, store, help)
      ->transform(CLI::IsMember(allowed, CLI::ignore_case));
}

inline void add_layout_options(CLI::App& app, LayoutChoices& layout, std::optional<int>& threads) {
  const char* group = "Layout (tuned unless given)";
  add_triple(app, "--cells", layout.cells, "Leaf cells")->group(group);
  app.add_option("--depth", layout.depth, "Levels of the tree below the top grid")->group(group);
  app.add_option("--order", layout.order, "Order of the expansions, whatever error it gives")
      ->group(group);
  app.add_option("--separation", layout.separation, "Least reach of the near field: 1 or 2 cells")
      ->group(group);
  add_triple(app, "--ranks", layout.ranks, "Grid of ranks")->group(group);
  app.add_option("--threads", threads, "For each rank [OMP_NUM_THREADS, else cores over ranks]")
      ->check(CLI::Range(1, 4096))
      ->group(group);
}

/// Returns false if the user asked for help, which has then been printed. Collective.
inline bool parse(CLI::App& app, int argc, char** argv, const Communicator& comm) {
  std::string line;
  for (int k = 1; k < argc; ++k) {
    // Nodes may differ in their cores.
    const bool is_threads = std::string(argv[k]) == "--threads";
    line += is_threads ? "" : std::string(argv[k]) + '\n';
    k += is_threads ? 1 : 0;
  }
  comm.require_same(line, "the options");
  bool run = true;
  comm.together([&] {
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& done) {
      run = false;
      if (comm.rank() == 0) {
        app.exit(done);
      }
    }
  });
  if (const CLI::Option* config = app.get_config_ptr(); run && config && config->count() > 0) {
    comm.require_same(message(std::ifstream(config->as<std::string>()).rdbuf()), "the config file");
  }
  return run;
}

}  // namespace cellfmm::program
