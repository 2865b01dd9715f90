#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "cellfmm/io/xyz_reader.hpp"
#include "cellfmm/reference/rms.hpp"
#include "programs/md_files.hpp"
#include "support/md_reference.hpp"

namespace cellfmm::test::md_program {

const Words energy_terms = words("bond angle dihedral improper cmap lj coulomb");

TEST_CASE("cellfmm-md writes energies, a summary and forces that agree with each other") {
  const Files files;
  const Outcome outcome =
      files.run(2, "--steps 25 --report-every 10 --dt 0.001 --check-forces 999");
  require_success(outcome);
  CHECK_THAT(outcome.out, Contains("time left") && Contains("near field"));

  const std::string csv = contents_of(files["run.csv"]);
  CHECK(csv.starts_with("step,time_ps,potential,kinetic,total,conserved,temperature"));
  auto columns = columns_of(csv);
  REQUIRE(columns["step"] == std::vector<double>{0, 10, 20, 25});
  for (int row = 0; row < 4; ++row) {
    CAPTURE(row);
    CHECK(columns["time_ps"][row] == Approx(0.001 * columns["step"][row]));
    CHECK(columns["total"][row] == Approx(columns["potential"][row] + columns["kinetic"][row]));
    CHECK(std::abs(columns["conserved"][row] - columns["conserved"][0]) <
          0.005 * columns["kinetic"][0]);
  }
  CHECK(columns["temperature"][0] == Approx(300).epsilon(0.15));

  const auto json = nlohmann::json::parse(contents_of(files["run.json"]));
  CHECK(json.at("atoms").get<int>() == solution().size());
  CHECK(json.at("ranks").get<int>() == 2);
  CHECK(json.at("threads").get<int>() == 1);
  CHECK(json.at("steps").get<int>() == 25);
  CHECK(json.at("cells").size() == 3);
  CHECK(json.at("depth").get<int>() >= 0);
  CHECK(json.at("force_error").get<double>() <= 0.4);
  for (const std::string& key :
       words("ms_per_step setup_s peak_rss_mb order messages_per_step force_error")) {
    CAPTURE(key);
    CHECK(json.at(key).get<double>() > 0);
  }
  CHECK(json.at("ns_per_day").get<double>() * json.at("ms_per_step").get<double>() == Approx(86.4));
  CHECK(json.at("phases").contains("near field"));

  const XyzFrame frame = read_xyz(files["forces.xyz"]);
  CHECK(frame.species == solution().elements);
  CHECK(reference::rms_difference(frame.positions, solution().positions) < 0.1);
  CHECK(frame.number("energy") == Approx(columns["potential"].back()).epsilon(1e-10));
  double sum = 0;
  for (const std::string& term : energy_terms) {
    sum += frame.number(term);
  }
  CHECK(sum == Approx(frame.number("energy")).epsilon(1e-10));
  CHECK(frame.vectors("forces").size() == frame.vectors("coulomb_forces").size());
}

TEST_CASE("cellfmm-md moves nothing in no steps") {
  const Files files;
  require_success(files.run(1, "--steps 0"));
  CHECK(reference::rms_difference(read_xyz(files["forces.xyz"]).positions, solution().positions) <
        1e-8);
}

TEST_CASE("cellfmm-md replaces a file only when told to") {
  const std::string file = GENERATE(as<std::string>{}, "run.csv", "run.json", "run.rst7");
  const Files files;
  files.folder.write(file, "precious");
  check_one_error(files.run(1, "--steps 0"), name, "--overwrite");
  CHECK(contents_of(files[file]) == "precious");
  require_success(files.run(1, "--steps 0 --overwrite"));
  CHECK(contents_of(files[file]) != "precious");
}

TEST_CASE("cellfmm-md meets bad input with one message") {
  const int ranks = GENERATE(1, 3);
  CAPTURE(ranks);
  const Files files;
  System changed = solution();
  const auto refuses = [&](const std::string& text) {
    check_one_error(files.run(ranks, "--steps 5"), name, text);
    CHECK_FALSE(std::filesystem::exists(files["run.csv"]));
  };
  SECTION("a missing file") {
    std::filesystem::remove(files["system.prmtop"]);
    refuses("system.prmtop");
  }
  SECTION("a file that is cut off") {
    const std::string file = GENERATE(as<std::string>{}, "system.prmtop", "system.inpcrd");
    std::filesystem::resize_file(files[file], std::filesystem::file_size(files[file]) / 2);
    refuses(file);
  }
  SECTION("the coordinates of another system") {
    files.folder.write("system.inpcrd", inpcrd_text(chain_in_vacuum()));
    refuses(std::to_string(solution().size()));
  }
  SECTION("a NaN") {
    changed.positions.back().y = NAN;
    files.folder.write("system.inpcrd", inpcrd_text(changed));
    refuses("system.inpcrd");
  }
  SECTION("two waters in one place") {
    const auto n = changed.size();
    std::copy_n(&changed.positions[n - 6], 3, &changed.positions[n - 3]);
    files.folder.write("system.inpcrd", inpcrd_text(changed));
    refuses("overlap");
  }
  SECTION("a step of 20 fs") {
    const Outcome outcome = files.run(ranks, "--steps 500 --dt 0.02");
    check_one_error(outcome, name, "blown up: atom ");
    CHECK_THAT(outcome.err, Contains("at step "));
  }
}

TEST_CASE("cellfmm-md refuses options that it cannot honour") {
  const auto [options, text] = GENERATE(table<std::string, std::string>({
      {"--no-such-option", "--no-such-option"},
      {"--dt 0", "--dt"},
      {"--force-error 1e-6", "out of reach"},
      {"--cutoff 0", "needs a cutoff"},
      {"--ranks 1,1,2", "ranks"},
      {"--cells 3,3,3 --depth 1", "multiple of 2"},
      {"--lj switch --switch-from 1.5", "switch"},
  }));
  CAPTURE(options);
  check_one_error(Files().run(1, "--steps 0 " + options), name, text);
}

TEST_CASE("cellfmm-md stops before writing under another MPI's launcher") {
  const Files files;
  // Such a launcher leaves its count in the environment, and each process starts alone.
  Process alone(Words{program_path(name)} + files.arguments("--steps 0"),
                {"OMPI_COMM_WORLD_SIZE=2"});
  check_one_error(alone.finish(), name, "launcher");
  CHECK_FALSE(std::filesystem::exists(files["run.csv"]));
}

TEST_CASE("cellfmm-md refuses options that differ between ranks") {
  Process two(launch(name, 1) + words("--water 300 --steps 1 : -n 1") + Words{program_path(name)} +
              words("--water 300 --steps 2"));
  check_one_error(two.finish(), name, "the same on all ranks");
}

TEST_CASE("cellfmm-md matches the stored force fields", "[shared]") {
  const std::string truncated = "--lj truncate --cutoff 0.9 --dispersion-correction off";
  const auto [system, ranks, options] = GENERATE_COPY(table<std::string, int, std::string>({
      {"water", 1, truncated},
      {"dhfr", 2, truncated},
      {"alanine_dipeptide", 1, truncated},
      {"net_charge", 2, truncated},
      {"nbfix", 1, truncated},
      {"octahedron", 1, truncated},
      {"vacuum", 2, ""},
  }));
  check_stored_case("amber/" + system, ranks, options);
}

}  // namespace cellfmm::test::md_program
