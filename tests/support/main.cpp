// The main function of every test executable.

#include <mpi.h>

#include <cstdlib>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>

#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

namespace {

/// While it lives, standard output is held back until it reports a failure. From then on it is
/// passed on at once, because the other ranks may hang until the time limit ends them all.
class QuietUntilFailure : public std::stringbuf {
 public:
  explicit QuietUntilFailure(int rank) : rank_(rank), console_(std::cout.rdbuf(this)) {}
  QuietUntilFailure(const QuietUntilFailure&) = delete;
  QuietUntilFailure& operator=(const QuietUntilFailure&) = delete;
  ~QuietUntilFailure() override { std::cout.rdbuf(console_.rdbuf()); }

 protected:
  int sync() override {
    failed_ = failed_ || view().find("FAILED") != std::string::npos;
    if (failed_) {
      std::istringstream held(str());
      for (std::string line; std::getline(held, line);) {
        console_ << "[rank " + std::to_string(rank_) + "] " + line + '\n';
      }
      console_.flush();
      str("");
    }
    return 0;
  }

 private:
  int rank_;
  std::ostream console_;
  bool failed_ = false;
};

bool cases_pass(int argc, char** argv, int rank) {
  std::optional<QuietUntilFailure> quiet;
  if (rank > 0) {
    quiet.emplace(rank);
  }
  Catch::Session session;
  // From 3.9 on, Catch2 would shuffle the cases, and on each rank in another way. In every version
  // the first enumerator stands for the order of declaration.
  session.configData().runOrder = {};
  session.configData().rngSeed = 1;
  return session.run(argc, argv) == 0;
}

/// Another MPI's launcher makes every process rank 0 of 1, and the cases would pass unawares.
bool has_expected_ranks(int ranks) {
  const char* expected = std::getenv("CELLFMM_TEST_RANKS");
  if (expected != nullptr && std::to_string(ranks) != expected) {
    std::cerr << "expected " << expected << " ranks but MPI reports " << ranks
              << ": does the launcher belong to another MPI?\n";
    return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  int failed = has_expected_ranks(ranks) && cases_pass(argc, argv, rank) ? 0 : 1;
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  return failed;
}
