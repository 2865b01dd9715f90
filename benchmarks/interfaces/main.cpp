// cellfmm-interfaces: the time of a solve through C++, C and Fortran, in turns on one core, and
// then through cellfmm-coulomb. Each gives forces, potentials, energy and virial.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "cellfmm/bindings/cellfmm.h"
#include "cellfmm/io/xyz.hpp"
#include "cellfmm/solver/coulomb_solver.hpp"
#include "common/program.hpp"

extern "C" {
void fortran_create(MPI_Fint comm, const void* box, double tolerance, int single);
double fortran_solve(int count, const void* positions, const double* charges, void* forces,
                     double* potentials);
}

namespace cellfmm {
namespace {

/// A molten salt: ions near the sites of a lattice, in random order, in a box of unequal edges.
XyzFrame molten_salt(const Int3& sites) {
  XyzFrame frame{Box::periodic(vec_cast<double>(sites))};
  std::vector<double> charges;
  Random random({.seed = 1});
  CellBox{{0, 0, 0}, sites}.for_each([&](const Int3& site) {
    frame.species.emplace_back("X");
    frame.positions.push_back(vec_cast<double>(site) + 0.3 * random.direction());
    charges.push_back((site.x + site.y + site.z) % 2 == 0 ? 1 : -1);
    const auto other =
        static_cast<std::size_t>(random.uniform() * static_cast<double>(charges.size() - 1));
    std::swap(frame.positions.back(), frame.positions[other]);
    std::swap(charges.back(), charges[other]);
  });
  frame.set_column("charge", charges);
  return frame;
}

/// The seconds that the program reports for a solve.
double time_program(const std::filesystem::path& program, const XyzFrame& frame,
                    const std::string& options) {
  std::string folder = std::filesystem::temp_directory_path() / "cellfmm-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "cannot make ", folder);
  write_xyz(folder + "/in.xyz", frame);
  const std::string command =
      fmt::format("'{0}' '{1}/in.xyz' --output '{1}/out.xyz' --threads 1 {2} >/dev/null",
                  program.string(), folder, options);
  const bool ran = std::system(command.c_str()) == 0;
  const double ms = ran ? read_xyz(folder + "/out.xyz").number("ms_per_solve") : 0;
  std::filesystem::remove_all(folder);
  require(ran, "this failed: ", command);
  return ms / 1e3;
}

template <class Real>
void compare(const Communicator& comm, const std::filesystem::path& program, const Int3& sites,
             double tolerance, int rounds) {
  constexpr int single = std::is_same_v<Real, float> ? 1 : 0;
  const XyzFrame frame = molten_salt(sites);
  const std::vector<Vec3d>& x = frame.positions;
  const std::vector<double> q = frame.charges();
  const auto count = static_cast<int>(q.size());
  std::vector<Vec3d> f(count);
  std::vector<double> phi(count);

  CoulombSolver<Real> solver{comm, frame.box, {.tolerance = tolerance}};
  const cellfmm_box box{{{1.0 * sites.x}, {0, 1.0 * sites.y}, {0, 0, 1.0 * sites.z}}, {1, 1, 1}};
  const cellfmm_options options{tolerance, 0, single, 0};
  cellfmm_solver* handle = nullptr;
  require(cellfmm_create(comm.handle(), &box, &options, &handle) == CELLFMM_OK, "C has no solver");
  const std::unique_ptr<cellfmm_solver, void (*)(cellfmm_solver*)> owner{handle, cellfmm_destroy};
  fortran_create(MPI_Comm_c2f(comm.handle()), box.vectors, tolerance, single);

  const std::array<std::function<double()>, 3> ways{
      [&] {
        return solver
            .solve({.positions = interleaved(x), .charges = q},
                   {.forces = interleaved(f), .potentials = phi, .virial = true})
            .energy;
      },
      [&] {
        cellfmm_input input{};
        input.count = count;
        input.positions = x.data();
        input.charges = q.data();
        const cellfmm_output output{f.data(), phi.data(), nullptr, nullptr, 1, 1};
        cellfmm_result result{};
        cellfmm_solve(handle, &input, &output, &result);
        return result.energy;
      },
      [&] { return fortran_solve(count, x.data(), q.data(), f.data(), phi.data()); }};

  // The median leaves out the first solve, which builds the operators.
  const double energy = ways[0]();
  std::array<std::vector<double>, 3> times;
  for (int turn = 0; turn < 3 * rounds; ++turn) {
    const double start = wall_time();
    require(ways[turn % 3]() == energy, "the interfaces disagree");
    times[turn % 3].push_back(wall_time() - start);
  }
  const char* precision = single != 0 ? "single" : "double";
  fmt::print("{:>7} {:>7} {:>9.0e}", count, precision, tolerance);
  for (std::vector<double>& seconds : times) {
    std::sort(seconds.begin(), seconds.end());
    fmt::print(" {:>9.3f}", 1e3 * seconds[rounds / 2]);
  }
  fmt::print(" {:>16.3f}\n",
             1e3 * time_program(program, frame,
                                fmt::format("--precision {} --tolerance {} --repeat {}", precision,
                                            tolerance, rounds)));
}

}  // namespace
}  // namespace cellfmm

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-interfaces", [&](const Communicator& comm) {
    require(argc == 1 && comm.size() == 1, "this takes no options, and no launcher");
    program::set_threads(comm, 1);
    const auto program = std::filesystem::path{argv[0]}.replace_filename("cellfmm-coulomb");
    fmt::print("charges kernels tolerance    C++/ms         C   Fortran  cellfmm-coulomb\n");
    for (const auto& [sites, rounds] :
         {std::pair{Int3{4, 4, 6}, 201}, {{12, 14, 16}, 41}, {{44, 46, 50}, 5}}) {
      compare<float>(comm, program, sites, 1e-4, rounds);
      compare<double>(comm, program, sites, 1e-6, rounds);
    }
  });
}
