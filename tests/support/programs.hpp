#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/timers.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

// Runs the project's programs as a user would. For the cases of tests/programs.
namespace cellfmm::test {

using Words = std::vector<std::string>;

inline Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Splits at white space. Paths may hold spaces, so they are added as words of their own.
inline Words words(const std::string& text) {
  std::istringstream in(text);
  Words result;
  for (std::string word; in >> word;) {
    result.push_back(word);
  }
  return result;
}

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  require(in.is_open(), "cannot read ", path);
  return message(in.rdbuf());
}

struct Outcome {
  int status = 0;  ///< The exit code, or 128 plus the signal that ended it.
  bool timed_out = false;
  std::string out;
  std::string err;

  friend std::ostream& operator<<(std::ostream& stream, const Outcome& o) {
    return stream << "status " << o.status << (o.timed_out ? ", timed out\n" : "\n") << o.out
                  << o.err;
  }
};

namespace program_parts {

/// Copied before `main`, because `MPI_Init` may add variables that would mislead a launcher.
inline const Words environment_at_start = [] {
  Words all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    all.emplace_back(*entry);
  }
  return all;
}();

inline std::vector<char*> pointers(Words& list) {
  std::vector<char*> result(list.size() + 1);
  std::ranges::transform(list, result.begin(), [](std::string& word) { return word.data(); });
  return result;
}

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  require(value != nullptr, "this case needs ", name, ", which CTest sets");
  return value;
}

}  // namespace program_parts

/// A running command, with one thread a rank. It does not outlive this object.
class Process {
 public:
  /// `settings` are NAME=VALUE, and replace those of the environment.
  explicit Process(Words command, const Words& settings = {}) {
    using namespace program_parts;
    Words environment = environment_at_start;
    for (const std::string& entry : Words{"OMP_NUM_THREADS=1"} + settings) {
      const std::string name = entry.substr(0, entry.find('=') + 1);
      std::erase_if(environment, [&](const std::string& old) { return old.starts_with(name); });
      environment.push_back(entry);
    }
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out_.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err_.c_str(), O_WRONLY, 0);
    const int error = posix_spawnp(&id_, command[0].c_str(), &files, nullptr,
                                   pointers(command).data(), pointers(environment).data());
    posix_spawn_file_actions_destroy(&files);
    require(error == 0, "cannot start ", command[0]);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  void signal(int number) const {
    if (!ended_) {
      kill(id_, number);
    }
  }

  /// Waits for the end, and brings it about after `time_limit` seconds.
  Outcome finish(double time_limit = 120) {
    const bool timed_out = !ends_within(time_limit);
    stop();
    return {WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_), timed_out,
            contents_of(out_), contents_of(err_)};
  }

  bool ends_within(double seconds) {
    for (const double start = wall_time(); !ended_ && wall_time() - start < seconds;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ended_ = waitpid(id_, &status_, WNOHANG) != 0;
    }
    return ended_;
  }

 private:
  /// A launcher passes SIGTERM on to its ranks, which it cannot do with SIGKILL.
  void stop() {
    for (const int number : {SIGTERM, SIGKILL}) {
      signal(number);
      ends_within(5);
    }
  }

  ScratchFolder folder_;
  std::filesystem::path out_ = folder_.write("out", "");
  std::filesystem::path err_ = folder_.write("err", "");
  pid_t id_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

inline std::string program_path(const std::string& name) {
  return std::filesystem::path(program_parts::setting("CELLFMM_BIN_DIR")) / name;
}

inline Words launcher(int ranks) {
  return {program_parts::setting("CELLFMM_MPIEXEC"), "-n", std::to_string(ranks)};
}

/// The command that starts one of the project's programs under mpiexec.
inline Words launch(const std::string& name, int ranks) {
  return launcher(ranks) + Words{program_path(name)};
}

inline Outcome run_program(const std::string& name, int ranks, const Words& arguments) {
  return Process(launch(name, ranks) + arguments).finish();
}

inline void require_success(const Outcome& outcome) {
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  REQUIRE_FALSE(outcome.timed_out);
}

/// Checks that the program `name` failed by itself, with one message, which holds `text`. Lines
/// that a launcher adds do not count.
inline void check_one_error(const Outcome& outcome, const std::string& name,
                            const std::string& text) {
  INFO(outcome);
  CHECK_FALSE(outcome.timed_out);
  CHECK(outcome.status == EXIT_FAILURE);
  Words messages;
  std::istringstream lines(outcome.err);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(name + ": ")) {
      messages.push_back(line);
    }
  }
  REQUIRE(messages.size() == 1);
  CHECK_THAT(messages[0], Contains(text));
}

}  // namespace cellfmm::test
