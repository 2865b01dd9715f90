#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/io/amber.hpp"
#include "cellfmm/io/checkpoint.hpp"
#include "programs/md_files.hpp"
#include "support/world.hpp"

namespace cellfmm::test::resuming {

using md_program::columns_of;
using md_program::name;

/// A small system's files, and runs of it under any prefix.
struct Study : md_program::Files {
  using Files::Files;

  /// One rank needs no launcher, which lets a signal reach the program itself.
  [[nodiscard]] Words command(const std::string& prefix, const std::string& options,
                              int ranks = 1) const {
    return (ranks == 1 ? Words{program_path(name)} : launch(name, ranks)) +
           Words{"--topology", (*this)["system.prmtop"], "--coordinates", (*this)["system.inpcrd"],
                 "--output",   (*this)[prefix]} +
           words(options);
  }

  [[nodiscard]] Outcome attempt(const std::string& prefix, const std::string& options,
                                int ranks = 1) const {
    return Process(command(prefix, options, ranks)).finish();
  }

  void go(const std::string& prefix, const std::string& options, int ranks = 1) const {
    require_success(attempt(prefix, options, ranks));
  }

  [[nodiscard]] auto rows(const std::string& prefix) const {
    return columns_of(contents_of((*this)[prefix + ".csv"]));
  }

  [[nodiscard]] double summary(const std::string& prefix, const char* key) const {
    return nlohmann::json::parse(contents_of((*this)[prefix + ".json"])).at(key).get<double>();
  }

  [[nodiscard]] Record record(const std::string& prefix) const {
    return Checkpoint(alone(), (*this)[prefix + ".rst7"]).record();
  }

  /// Changes numbers in a checkpoint, and its checksum to match.
  void edit(const std::string& prefix, const std::map<std::string, double>& changes) const {
    Record edited = record(prefix);
    detail::NetcdfFile file((*this)[prefix + ".rst7"], detail::NetcdfFile::Access::write);
    for (const auto& [key, value] : changes) {
      edited.put(key, value);
      file.set_numbers("cellfmm_" + key, edited.numbers[key]);
    }
    file.set_numbers("cellfmm_checksum", std::vector{static_cast<double>(edited.digest())});
  }

  /// Checks every byte of the runs "whole" and "parts".
  void check_same() const {
    for (const std::string suffix : {".csv", ".nc", ".rst7"}) {
      CAPTURE(suffix);
      const bool same =
          contents_of((*this)["whole" + suffix]) == contents_of((*this)["parts" + suffix]);
      CHECK(same);
    }
  }

  /// Returns once the run "parts" has written more than it had, or has ended.
  void await_rows(Process& process) const {
    const auto size = [&] {
      std::error_code missing;
      const auto bytes = std::filesystem::file_size((*this)["parts.csv"], missing);
      return missing ? 0 : bytes;
    };
    for (const auto before = size(); size() <= before && !process.ends_within(0.001);) {
    }
  }
};

const std::string quick = " --cutoff 0.6 --dt 0.001 --trajectory-every 4 ";

TEST_CASE("a run in parts gives the same bytes as a whole one") {
  const auto [ranks, options] = GENERATE(table<int, std::string>({
      {1, "--ensemble nve"},
      {2, "--report-every 5 --minimize 10 --heat-steps 30 --threads 2"},
      {1, "--thermostat langevin --precision double --restrain heavy"},
      {2, "--ensemble npt --barostat-every 10 --report-every 4"},
      {1,
       "--ensemble npt --barostat semi-isotropic --barostat-every 4 --pressure-time 0.1 "
       "--cells 4,4,4 --depth 1 --order 6"},
      {2, "--ensemble npt --barostat-every 10 --respa 2 --cross-rank recomputed"},
  }));
  CAPTURE(options);
  const Study study;
  study.go("whole", quick + options + " --steps 80", ranks);
  // A stretch is pending at step 10, and step 66 lies between two sorts.
  for (const char* steps : {"10", "66", "80"}) {
    study.go("parts", quick + options + " --resume --steps " + steps, ranks);
  }
  study.check_same();
}

TEST_CASE("a run without a box resumes exactly, from no steps too") {
  const Study study{chain_in_vacuum()};
  const std::string options = "--trajectory-every 7 --cells 2,2,2 --dt 0.001 --resume --steps ";
  study.go("whole", options + "150");
  study.go("parts", options + "90");
  study.go("parts", options + "150");
  study.check_same();
  study.go("other", options + "0");
  study.go("other", options + "100");
  CHECK(study.rows("other")["step"] == std::vector<double>{0, 100});
  CHECK(study.rows("other")["total"][1] == Approx(study.rows("other")["total"][0]).margin(100));
}

TEST_CASE("a box that shrinks is planned anew, and keeps its accuracy") {
  const Study study{solvated_chain({.backbone = 7, .edge = 2})};
  const std::string options = quick +
                              "--ensemble npt --pressure 8000 --pressure-time 0.1 "
                              "--barostat-every 10 --check-forces 999 --resume --steps ";
  study.go("whole", options + "120");
  CHECK(study.summary("whole", "replans") >= 1);
  CHECK(study.summary("whole", "force_error") <= 0.4);
  auto rows = study.rows("whole");
  CHECK(rows["density"].back() > 1.08 * rows["density"][0]);
  CHECK(rows["density"].back() * rows["volume"].back() ==
        Approx(rows["density"][0] * rows["volume"][0]));
  study.go("parts", options + "95");
  study.go("parts", options + "120");
  study.check_same();
}

TEST_CASE("a run resumes on another number of ranks") {
  const Study study;
  const std::string options = quick +
                              "--ensemble npt --report-every 10 --precision double "
                              "--force-error 1e-3 --resume --steps ";
  study.go("whole", options + "30");
  study.go("parts", options + "10", 2);
  study.go("parts", options + "20", 3);
  study.go("parts", options + "30");
  for (auto parts = study.rows("parts"); const auto& [column, values] : study.rows("whole")) {
    CAPTURE(column);
    REQUIRE(parts[column].size() == 4);
    CHECK(parts[column].back() == Approx(values.back()).epsilon(1e-5).margin(0.05));
  }
}

TEST_CASE("no row or frame is lost or doubled by 50 kills") {
  const Study study{chain_in_vacuum()};
  const std::string options =
      "--dt 0.001 --report-every 2 --trajectory-every 3 --checkpoint-every 5 --resume --steps ";
  Random random({.seed = 7});
  for (int kill = 0; kill < 50; ++kill) {
    Process process(study.command("parts", options + "1000000"));
    if (kill % 5 > 0) {  // The others strike while it starts, or cuts its files back.
      study.await_rows(process);
    }
    process.ends_within(random.uniform(0, kill % 5 > 0 ? 0.02 : 0.1));
    process.signal(SIGKILL);
    const Outcome outcome = process.finish();
    INFO(outcome);
    REQUIRE(outcome.status == 128 + SIGKILL);
  }
  const auto reached = study.record("parts").get<int>("run_step");
  CHECK(reached > 0);
  study.go("parts", options + std::to_string(reached + 20));
  study.go("whole", "--dt 0.001 --report-every 2 --trajectory-every 3 --steps " +
                        std::to_string(reached + 20));
  study.check_same();
}

TEST_CASE("a full disk stops a run with one message, and it resumes") {
  const auto [file, intervals] = GENERATE(table<std::string, std::string>({
      {"parts.csv", "--report-every 1 --trajectory-every 100"},
      {"parts.nc", "--report-every 50 --trajectory-every 1"},
  }));
  const Study study{chain_in_vacuum()};
  const std::string options = intervals + " --dt 0.001 --checkpoint-every 30 --resume --steps 300";
  const auto with_room = [&](int blocks) {
    const Words limit{"sh", "-c", message("ulimit -f ", blocks, " && exec \"$@\""), "sh"};
    // MPI's shared memory would count as a file.
    const Words settings{"UCX_TLS=self", "OMPI_MCA_btl=self", "PMIX_MCA_gds=hash"};
    return Process(limit + study.command("parts", options), settings).finish();
  };
  check_one_error(with_room(4), name, "parts.rst7");
  check_one_error(with_room(50), name, file);
  CHECK(study.record("parts").get<int>("run_step") >= 30);
  study.go("parts", options);
  study.go("whole", options);
  study.check_same();
}

TEST_CASE("a signal and the wall time write a checkpoint and stop") {
  // A batch system sends SIGTERM to the ranks, and one is enough. SIGUSR1 goes to the launcher.
  const auto [ranks, signal] =
      GENERATE(table<int, int>({{1, SIGTERM}, {2, SIGTERM}, {2, SIGUSR1}}));
  CAPTURE(ranks, signal);
  const Study study{chain_in_vacuum()};
  const std::string options = "--ensemble nve --dt 0.001 --trajectory-every 50 --resume --steps ";
  require_success(study.attempt("parts", options + "1000000000 --wall-time 0:00:00", ranks));
  CHECK(study.summary("parts", "steps") == 1);
  const Words noting_id{"sh", "-c", R"(echo $$ >>"$0" && exec "$@")", study["ids"]};
  Process process(launcher(ranks) + noting_id + study.command("parts", options + "1000000000"));
  study.await_rows(process);
  if (signal == SIGTERM) {
    kill(std::stoi(contents_of(study["ids"])), signal);
  } else {
    process.signal(signal);
  }
  const Outcome outcome = process.finish();
  require_success(outcome);
  const auto reached = study.record("parts").get<int>("run_step");
  CHECK_THAT(outcome.out, Contains(message("Stopped at step ", reached, " ")));
  for (const char* prefix : {"parts", "whole"}) {
    study.go(prefix, options + std::to_string(reached + 10), ranks);
  }
  study.check_same();
}

TEST_CASE("a run that blows up leaves its checkpoint") {
  const Study study;
  study.go("parts", quick + "--steps 8");
  const std::string before = contents_of(study["parts.rst7"]);
  const Outcome outcome =
      study.attempt("parts", "--cutoff 0.6 --dt 0.02 --resume --steps 500 --report-every 1", 2);
  check_one_error(outcome, name, "blown up: atom ");
  CHECK_THAT(outcome.err, Contains("at step "));
  CHECK_THAT(outcome.out, Contains("--dt 0.001 is now --dt 0.02"));
  CHECK((contents_of(study["parts.rst7"]) == before));
  study.go("parts", quick + "--resume --steps 16");
  study.go("whole", quick + "--steps 16");
  study.check_same();
}

TEST_CASE("a run passes step 2^31") {
  const Study study{chain_in_vacuum()};
  const std::string options = "--dt 0.001 --report-every 4 --resume --steps ";
  study.go("parts", options + "4");
  study.edit("parts", {{"run_step", 0x1p31 - 4}});
  study.go("parts", options + "2147483652");
  auto rows = study.rows("parts");
  CHECK(rows["step"] == std::vector<double>{0, 4, 0x1p31, 0x1p31 + 4});
  CHECK(rows["time_ps"].back() == Approx(2147483.652).epsilon(1e-12));
}

TEST_CASE("a checkpoint of format 1 resumes exactly") {
  const Study study{chain_in_vacuum()};
  const std::string options = "--dt 0.001 --report-every 4 --trajectory-every 4 --resume --steps ";
  study.go("whole", options + "12");
  study.go("parts", options + "4");

  // What a release has written cannot gain a name, so a new one needs a default for its absence.
  const Record record = study.record("parts");
  std::string names;
  for (const auto& [key, numbers] : record.numbers) {
    names += key + ' ';
  }
  CHECK(names ==
        "atom_checksum atoms baths_stretch baths_stretch_work baths_supplied box csv_bytes "
        "domain_cuts_x domain_cuts_y domain_cuts_z domain_largest_move_limit domain_largest_moved "
        "domain_mass domain_mean_move_limit domain_mean_moved domain_open_edge domain_planned_box "
        "domain_sort_due format periodic_axes plan_balance plan_cells plan_cross_rank plan_cutoff "
        "plan_depth plan_force_error plan_largest_move plan_mean_move plan_near_ratio plan_order "
        "plan_ranks plan_separation plan_share_top plan_skin run_dt run_first_step run_first_time "
        "run_is_constrained run_step shape_tabulated_cell shape_tree_cell system trajectory_bytes "
        "trajectory_frames ");

  const Model model = assemble(read_amber(study["system.prmtop"], study["system.inpcrd"]));
  const auto system = fingerprint(alone(), model.topology, model.atoms, Digest::Digits::all);
  study.edit("parts", {{"format", 1}, {"system", static_cast<double>(system)}});
  study.go("parts", options + "12");
  study.check_same();

  study.edit("parts", {{"format", checkpoint_format + 1}});
  check_one_error(study.attempt("parts", options + "16"), name, "has checkpoint format");
}

TEST_CASE("a system is known by the leading digits of its parameters") {
  const auto print = [](double factor, Digest::Digits digits) {
    System system = chain_in_vacuum();
    for (Harmonic& bond : system.force_field.bonds) {
      bond.k *= factor;
    }
    const Model model = assemble(system);
    return fingerprint(alone(), model.topology, model.atoms, digits);
  };
  CHECK(print(1 + 1e-15, Digest::Digits::leading) == print(1, Digest::Digits::leading));
  CHECK(print(1 + 1e-6, Digest::Digits::leading) != print(1, Digest::Digits::leading));
  CHECK(print(1 + 1e-15, Digest::Digits::all) != print(1, Digest::Digits::all));
}

TEST_CASE("resuming refuses what would lose work") {
  const Study study{chain_in_vacuum()};
  study.go("parts", "--dt 0.001 --steps 10");
  const std::string rows = contents_of(study["parts.csv"]);
  const auto refuses = [&](const std::string& options, const std::string& text) {
    check_one_error(study.attempt("parts", "--resume " + options), name, text);
    CHECK(contents_of(study["parts.csv"]) == rows);
  };
  refuses("--constraints none", "another system");
  refuses("--steps 5", "past --steps");
  refuses("--ensemble npt", "periodic box");
  refuses("--respa 3", "multiple of --respa");
  check_one_error(
      Process(study.command("parts", "--resume --forces") + Words{study["system.inpcrd"]}).finish(),
      name, "an input");
  std::filesystem::remove(study["parts.rst7"]);
  refuses("", "cannot resume");
}

TEST_CASE("a config file gives options, and a ramp heats") {
  const Study study;
  const auto with_config = [&](const std::string& text) {
    return Process(study.command("run", "--steps 60 --config") +
                   Words{study.folder.write("md.toml", text)})
        .finish();
  };
  check_one_error(with_config("temprature = 200\n"), name, "temprature");
  require_success(
      with_config("steps = 5\nreport-every = 20\ncells = 2,2,2\ncutoff = 0.6\n"
                  "minimize = 20\ncoupling-time = 0.001\nheat-from = 60\nheat-steps = 40\n"));
  const std::vector<double> temperatures = study.rows("run")["temperature"];
  REQUIRE(temperatures.size() == 4);
  for (int row = 0; row < 4; ++row) {
    CHECK(temperatures[row] == Approx(std::min(60 + 120 * row, 300)).epsilon(0.2));
  }
}

TEST_CASE("a step makes one collective, and a second for all its sums") {
  const Study study;
  const auto collectives = [&](const std::string& options) {
    study.go("run", "--overwrite --cutoff 0.6 --dt 0.0001 --steps 20 --cells 2,2,2 " + options, 2);
    // Ranks that share out the top grid spend a collective of the far field's on that.
    const bool shares =
        contents_of(study["run.json"]).find("\"share_top\": true") != std::string::npos;
    return study.summary("run", "collectives_per_step") - (shares ? 1 : 0);
  };
  CHECK(collectives("--thermostat-every 1 --report-every 1") == 2);
  CHECK(collectives("--ensemble nve") <= 1.1);
}

}  // namespace cellfmm::test::resuming
