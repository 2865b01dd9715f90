#pragma once

#include <mpi.h>
#include <omp.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>

#include "cellfmm/comm/on_root.hpp"

namespace cellfmm::program {

/// Under another MPI's launcher each process believes that it is alone, and all would write the
/// same files. Every launcher leaves its own count in the environment.
inline void require_own_launcher(const Communicator& comm) {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    const char* text = std::getenv(name);
    require(text == nullptr || comm.size() > 1 || std::string(text) == "1", "the launcher started ",
            text == nullptr ? "" : text,
            " processes, but MPI sees one: use the mpirun of the MPI that this was built with");
  }
}

/// Takes `--threads`, else OMP_NUM_THREADS, else the node's cores over its ranks.
inline void set_threads(const Communicator& comm, std::optional<int> threads) {
  if (threads || std::getenv("OMP_NUM_THREADS") == nullptr) {
    omp_set_num_threads(threads.value_or(comm.cores_per_rank()));
  }
}

using cellfmm::on_root;

/// Throws if an output file cannot be written without loss, before any work is done.
inline void require_writable(const std::filesystem::path& path, bool overwrite) {
  require(overwrite || !std::filesystem::exists(path), path.string(),
          " exists already: choose another name, or pass --overwrite");
  require(!std::filesystem::is_directory(path), path.string(), " is a folder");
  require(std::filesystem::is_directory(std::filesystem::absolute(path).parent_path()),
          "cannot write ", path.string(), ": its folder does not exist");
}

/// The whole of `main`: starts MPI, runs `body(comm)`, and reports an error once.
template <class Body>
int run_main(int argc, char** argv, const char* name, const Body& body) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = EXIT_SUCCESS;
  try {
    const Communicator comm{MPI_COMM_WORLD};
    require_own_launcher(comm);
    body(comm);
  } catch (const Error& error) {  // The same on all ranks.
    if (rank == 0) {
      std::fprintf(stderr, "%s: %s\n", name, error.what());
    }
    status = EXIT_FAILURE;
  } catch (const std::exception& error) {  // On this rank alone; the others would wait for ever.
    std::fprintf(stderr, "%s: rank %d: %s\n", name, rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  MPI_Finalize();
  return status;
}

}  // namespace cellfmm::program
