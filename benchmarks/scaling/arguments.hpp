#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm::bench {

/// Arguments of the form NAME=VALUE. The simulator takes options with dashes for its own.
class Arguments {
 public:
  Arguments(int argc, char** argv) {
    for (int k = 1; k < argc; ++k) {
      const std::string word = argv[k];
      const std::size_t equals = word.find('=');
      require(equals != std::string::npos, "'", word, "' is not NAME=VALUE");
      values_[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  /// A number, a word, or X,Y,Z.
  template <class T>
  std::optional<T> take(const std::string& name) {
    auto entry = values_.extract(name);
    if (entry.empty()) {
      return {};
    }
    std::ranges::replace(entry.mapped(), ',', ' ');
    std::istringstream text(entry.mapped());
    T value{};
    if constexpr (std::is_same_v<T, Int3>) {
      text >> value.x >> value.y >> value.z;
    } else {
      text >> value;
    }
    require(!text.fail() && text.eof(), "cannot read the value of ", name);
    return value;
  }

  template <class T>
  T take(const std::string& name, const T& fallback) {
    return take<T>(name).value_or(fallback);
  }

  void require_all_taken() const {
    if (!values_.empty()) {
      fail("there is no argument ", values_.begin()->first);
    }
  }

 private:
  std::map<std::string, std::string> values_;
};

/// The whole of `main`: runs `body(comm, arguments)`, and prints what it returns on rank 0.
template <class Body>
int run(int argc, char** argv, const Body& body) {
  MPI_Init(&argc, &argv);
  int status = EXIT_SUCCESS;
  {
    const Communicator comm{MPI_COMM_WORLD};
    std::string text;
    try {
      Arguments arguments{argc, argv};
      text = body(comm, arguments);
    } catch (const Error& error) {
      text = error.what();
      status = EXIT_FAILURE;
    }
    if (comm.rank() == 0) {
      (status == EXIT_SUCCESS ? std::cout : std::cerr) << text << std::endl;
    }
  }
  MPI_Finalize();
  return status;
}

}  // namespace cellfmm::bench
