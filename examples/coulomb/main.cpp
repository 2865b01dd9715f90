// cellfmm-coulomb: one call of CoulombSolver on the charges of a file.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <span>
#include <vector>

#include "cellfmm/io/xyz.hpp"
#include "cellfmm/solver/coulomb_solver.hpp"
#include "common/program.hpp"
#include "coulomb/options.hpp"

namespace cellfmm::coulomb {
namespace {

/// One rank's share of the charges, and room for their results.
struct Share {
  std::vector<Vec3d> positions;
  std::vector<double> charges;
  std::vector<Vec3d> forces = std::vector<Vec3d>(charges.size());
  std::vector<double> potentials = std::vector<double>(charges.size());

  template <class Real>
  SolverResult solve(CoulombSolver<Real>& solver, Timed what) {
    const bool with_potentials = what != Timed::forces;
    return solver.solve({.positions = interleaved(positions), .charges = charges},
                        {.forces = interleaved(forces),
                         .potentials = with_potentials ? potentials : MutableNumbers{},
                         .energy = with_potentials,
                         .virial = what == Timed::virial});
  }
};

/// The same charges in another order, each moved by about `distance`.
Share disturbed(const Share& share, double distance, int rank, int round) {
  Share copy = share;
  Random random({.seed = 1, .step = round, .id = rank});
  for (std::size_t i = 0; i < copy.charges.size(); ++i) {
    const auto j =
        static_cast<std::size_t>(random.uniform() * static_cast<double>(i + 1)) % (i + 1);
    copy.positions[i] += distance * random.direction();
    std::swap(copy.positions[i], copy.positions[j]);
    std::swap(copy.charges[i], copy.charges[j]);
  }
  return copy;
}

/// The mean time in seconds of the solves that --repeat asks for.
template <class Real>
double time_solves(CoulombSolver<Real>& solver, const Share& share, const SolverResult& first,
                   const Options& options, const Communicator& comm) {
  double largest = 0;
  for (const double charge : share.charges) {
    largest = std::max(largest, std::abs(charge));
  }
  // A thousandth of the distance at which two charges exert a typical force.
  const double distance =
      first.force_scale > 0 ? 1e-3 * comm.max(largest) / std::sqrt(first.force_scale) : 0;
  solver.timers().clear();
  double seconds = 0;
  for (int round = 0; round < options.repeat; ++round) {
    Share copy = disturbed(share, distance, comm.rank(), round);
    comm.agree("");
    const double start = wall_time();
    copy.solve(solver, options.timed);
    seconds += comm.max(wall_time() - start);
  }
  return seconds / options.repeat;
}

void print_result(std::size_t count, const SolverResult& result) {
  const FmmLayout& l = result.layout;
  fmt::print("{} charges; {} x {} x {} cells, depth {}, order {}, {} near cells, {} refinements\n",
             count, l.cells.x, l.cells.y, l.cells.z, l.depth, l.order, result.near_cells,
             result.refinements);
  fmt::print("energy       {:.12g}\n", result.energy);
  for (int row = 0; row < 3; ++row) {
    const Vec3d& w = result.virial[row];
    fmt::print("{:<12} {:<20.12g} {:<20.12g} {:.12g}\n", row == 0 ? "virial" : "", w.x, w.y, w.z);
  }
  fmt::print("force scale  {:.6g}\n", result.force_scale);
}

template <class Real>
void run(const Options& options, const Communicator& comm) {
  XyzFrame frame;
  std::vector<double> charges;
  comm.together([&] {
    frame = read_xyz(std::filesystem::path{options.input});
    charges = frame.charges();
    if (comm.rank() == 0 && !options.output.empty()) {
      program::require_writable(options.output, true);
      require(!std::filesystem::exists(options.output) ||
                  !std::filesystem::equivalent(options.input, options.output),
              "--output would replace the input");
    }
  });
  const Range mine = comm.worker().share(std::ssize(charges));
  Share share{{frame.positions.begin() + mine.begin, frame.positions.begin() + mine.end},
              {charges.begin() + mine.begin, charges.begin() + mine.end}};

  const double start = wall_time();
  CoulombSolver<Real> solver{comm, frame.box, options.solver};
  const SolverResult result = share.solve(solver, Timed::virial);
  const double setup = comm.max(wall_time() - start);
  const double error = options.check_forces > 0 ? solver.measure_error(options.check_forces) : 0;
  const double each =
      options.repeat > 0 ? time_solves(solver, share, result, options, comm) : setup;

  const std::vector<Vec3d> forces = comm.gather(std::span<const Vec3d>{share.forces});
  const std::vector<double> potentials = comm.gather(std::span<const double>{share.potentials});
  program::on_root(comm, [&] {
    print_result(charges.size(), result);
    XyzFrame out{frame.box, std::move(frame.species), std::move(frame.positions)};
    if (options.check_forces > 0) {
      fmt::print("force error  {:.3g}, or {:.3g} of the scale\n", error,
                 error > 0 ? error / result.force_scale : 0);
      out.set_info("force_error", error);
    }
    fmt::print("{:.3f} ms a solve; {:.3f} s for the first, with its operators\n", 1e3 * each,
               setup);
    for (const Timers::Phase& phase : solver.timers().phases()) {
      fmt::print("  {:<20} {:>10.3f}\n", phase.name,
                 1e3 * phase.seconds / std::max(options.repeat, 1));
    }
    if (!options.output.empty()) {
      out.set_column("charge", charges);
      out.set_column("potential", potentials);
      out.set_column("forces", forces);
      out.set_info("energy", result.energy);
      out.set_info("virial", result.virial);
      out.set_info("ms_per_solve", 1e3 * each);
      out.set_info("setup_s", setup);
      write_xyz(std::filesystem::path{options.output}, out);
    }
  });
}

}  // namespace
}  // namespace cellfmm::coulomb

int main(int argc, char** argv) {
  using namespace cellfmm;
  return program::run_main(argc, argv, "cellfmm-coulomb", [&](const Communicator& comm) {
    if (const std::optional<coulomb::Options> options = coulomb::parse_options(argc, argv, comm)) {
      program::set_threads(comm, options->threads);
      (options->single_precision ? coulomb::run<float> : coulomb::run<double>)(*options, comm);
    }
  });
}
