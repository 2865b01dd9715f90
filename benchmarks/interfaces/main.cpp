// cellfmm-interfaces: the time of each feature of the solver through C++, C and Fortran, in turns
// on one core, and then through cellfmm-coulomb. Each gives forces, potentials, energy and virial.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "cellfmm/bindings/cellfmm.h"
#include "cellfmm/solver/coulomb_solver.hpp"
#include "common/program.hpp"
#include "problem.hpp"

extern "C" {
void fortran_create(MPI_Fint comm, const void* box, const int* periodic, double tolerance,
                    int single);
void fortran_set_box(const void* box, const int* periodic);
double fortran_solve(int count, const void* positions, const double* charges, void* forces,
                     double* potentials, const std::int64_t* groups, int pair_count,
                     const void* pairs, int probe_count, const void* probes, void* fields);
}

namespace cellfmm::bench {
namespace {

cellfmm_box for_c(const Box& box) {
  const auto& [x, y, z] = box.is_periodic;
  return {{{box.vectors[0].x}, {0, box.vectors[1].y}, {0, 0, box.vectors[2].z}},
          {x ? 1 : 0, y ? 1 : 0, z ? 1 : 0}};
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

/// One problem, solved in each language.
template <class Real>
class Solvers {
 public:
  Solvers(const Communicator& comm, const Problem& problem, double tolerance)
      : p_(problem),
        solver_(comm, problem.frame.box, {.tolerance = tolerance}),
        from_one_(problem.pairs),
        forces_(problem.charges.size()),
        potentials_(forces_.size()),
        fields_(problem.probes.size()) {
    constexpr int single = std::is_same_v<Real, float> ? 1 : 0;
    const cellfmm_box box = for_c(problem.frame.box);
    const cellfmm_options options{tolerance, 0, single, 0};
    cellfmm_solver* handle = nullptr;
    require(cellfmm_create(comm.handle(), &box, &options, &handle) == CELLFMM_OK,
            "C has no solver");
    handle_.reset(handle);
    fortran_create(MPI_Comm_c2f(comm.handle()), box.vectors, box.periodic, tolerance, single);
    for (ScaledCharges& pair : from_one_) {
      pair = {pair.first + 1, pair.second + 1, pair.scale};
    }
  }

  // Each sets the box, as a program at constant pressure would, and returns the energy.
  double in_cpp(const Box& box) {
    solver_.set_box(box);
    return solver_
        .solve({interleaved(p_.frame.positions),
                p_.charges,
                p_.groups,
                {},
                p_.pairs,
                interleaved(p_.probes)},
               {.forces = interleaved(forces_),
                .potentials = potentials_,
                .probe_fields = interleaved(fields_),
                .virial = true})
        .energy;
  }

  double in_c(const Box& box) {
    const cellfmm_box shape = for_c(box);
    const cellfmm_input input{std::ssize(forces_),
                              p_.frame.positions.data(),
                              p_.charges.data(),
                              groups(),
                              nullptr,
                              std::ssize(p_.pairs),
                              reinterpret_cast<const cellfmm_pair*>(p_.pairs.data()),
                              std::ssize(fields_),
                              p_.probes.data(),
                              0,
                              0};
    const cellfmm_output output{forces_.data(), potentials_.data(), fields_.data(), nullptr, 1, 1};
    cellfmm_result result{};
    cellfmm_set_box(handle_.get(), &shape);
    cellfmm_solve(handle_.get(), &input, &output, &result);
    return result.energy;
  }

  double in_fortran(const Box& box) {
    const cellfmm_box shape = for_c(box);
    const auto size = [](const auto& array) { return static_cast<int>(array.size()); };
    fortran_set_box(shape.vectors, shape.periodic);
    return fortran_solve(size(forces_), p_.frame.positions.data(), p_.charges.data(),
                         forces_.data(), potentials_.data(), groups(), size(from_one_),
                         from_one_.data(), size(fields_), p_.probes.data(), fields_.data());
  }

 private:
  [[nodiscard]] const std::int64_t* groups() const {
    return p_.groups.empty() ? nullptr : p_.groups.data();
  }

  const Problem& p_;
  CoulombSolver<Real> solver_;
  std::unique_ptr<cellfmm_solver, void (*)(cellfmm_solver*)> handle_{nullptr, cellfmm_destroy};
  std::vector<ScaledCharges> from_one_;  ///< Fortran counts so.
  std::vector<Vec3d> forces_;
  std::vector<double> potentials_;
  std::vector<Vec3d> fields_;
};

template <class Real>
void compare(const Communicator& comm, const std::filesystem::path& program, const Int3& sites,
             const Feature& feature, double tolerance, int rounds) {
  const Problem problem{sites, feature};
  Solvers<Real> solvers{comm, problem, tolerance};
  constexpr std::array ways{&Solvers<Real>::in_cpp, &Solvers<Real>::in_c,
                            &Solvers<Real>::in_fortran};

  // The median leaves out the first solve, which builds the operators.
  std::array<std::vector<double>, 3> times;
  Box box = problem.frame.box;
  for (int round = 0; round < rounds; ++round) {
    box.vectors[2].z *= feature.reshapes ? 1 + 1e-5 : 1;
    std::array<double, 3> energies{};
    for (int way = 0; way < 3; ++way) {
      const double start = wall_time();
      energies[way] = std::invoke(ways[way], solvers, box);
      times[way].push_back(wall_time() - start);
    }
    require(energies[1] == energies[0] && energies[2] == energies[0], "the interfaces disagree");
  }
  const char* precision = std::is_same_v<Real, float> ? "single" : "double";
  fmt::print("{:<10} {:>7} {:>7} {:>9.0e}", feature.name, problem.charges.size(), precision,
             tolerance);
  for (std::vector<double>& seconds : times) {
    std::sort(seconds.begin(), seconds.end());
    fmt::print(" {:>9.3f}", 1e3 * seconds[rounds / 2]);
  }
  if (feature.suits_program()) {
    fmt::print(" {:>16.3f}",
               1e3 * time_program(program, problem.frame,
                                  fmt::format("--precision {} --tolerance {} --repeat {}",
                                              precision, tolerance, rounds)));
  }
  fmt::print("\n");
}

constexpr std::array features{Feature{"periodic"},
                              Feature{"slab", {true, true, false}},
                              Feature{"wire", {false, false, true}},
                              Feature{"open", {}},
                              Feature{.name = "molecules", .molecules = true},
                              Feature{.name = "probes", .probes = true},
                              Feature{.name = "reshaped", .reshapes = true}};

}  // namespace
}  // namespace cellfmm::bench

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-interfaces", [&](const Communicator& comm) {
    require(argc == 1 && comm.size() == 1, "this takes no options, and no launcher");
    program::set_threads(comm, 1);
    const auto program = std::filesystem::path{argv[0]}.replace_filename("cellfmm-coulomb");
    fmt::print(
        "feature    charges kernels tolerance    C++/ms         C   Fortran  cellfmm-coulomb\n");
    for (const auto& [sites, rounds] :
         {std::pair{Int3{4, 4, 6}, 201}, {{12, 14, 16}, 61}, {{44, 46, 50}, 9}}) {
      bench::compare<double>(comm, program, sites, bench::features[0], 1e-6, rounds);
      for (const bench::Feature& feature : bench::features) {
        bench::compare<float>(comm, program, sites, feature, 1e-4, rounds);
      }
    }
  });
}
