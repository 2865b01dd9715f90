#include "md/output.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "cellfmm/io/xyz_pieces.hpp"
#include "common/program.hpp"

namespace cellfmm::md {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return !a.empty() && !b.empty() &&
         (fs::equivalent(a, b, missing) ||
          fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b)));
}

void require_written(const std::ostream& file, const std::string& name) {
  const int error = errno;
  require(file.good(), "cannot write ", name, ": ", std::strerror(error));
}

}  // namespace

Output::Output(const Options& options, Communicator comm)
    : options_(options), comm_(std::move(comm)) {
  std::int64_t resumes = 0;
  on_root(comm_, [&] { resumes = check_paths() ? 1 : 0; });
  if (comm_.max(resumes) > 0) {
    checkpoint_.emplace(comm_, path(".rst7"));
  }
}

/// Returns whether there is a checkpoint to go on from.
bool Output::check_paths() const {
  const InputOptions& input = options_.input;
  const auto require_no_input = [&](const std::string& file, bool may_be_coordinates) {
    require(!is_same_file(file, input.topology) && !is_same_file(file, options_.config) &&
                (may_be_coordinates || !is_same_file(file, input.coordinates)),
            "cannot write ", file, ": it is an input of this run");
  };
  if (!options_.forces.empty()) {
    require_no_input(options_.forces, false);
    program::require_writable(options_.forces, true);
  }
  if (options_.output.empty()) {
    return false;
  }
  const bool resumes = options_.resume && fs::exists(path(".rst7"));
  for (const char* suffix : {".csv", ".json", ".nc", ".rst7"}) {
    const std::string file = path(suffix);
    require_no_input(file, file == path(".rst7"));
    require(!is_same_file(file, options_.forces), "--forces names ", file, ", a file of --output");
    require(resumes || !options_.resume || !fs::exists(file), "cannot resume: ", file,
            " exists, but the checkpoint ", path(".rst7"), " does not");
    program::require_writable(file, options_.overwrite || resumes);
  }
  return resumes;
}

void Output::clear() {
  if (options_.overwrite && !options_.output.empty()) {
    on_root(comm_, [&] {
      for (const char* suffix : {".csv", ".json", ".nc"}) {
        fs::remove(path(suffix));
      }
    });
  }
}

void Output::open() {
  if (options_.output.empty()) {
    return;
  }
  const Record* record = checkpoint_ ? &checkpoint_->record() : nullptr;
  on_root(comm_, [&] {
    const bool has_header =
        cut_back(path(".csv"), record != nullptr ? record->get<std::int64_t>("csv_bytes") : 0);
    csv_.open(path(".csv"), std::ios::app);
    std::string header =
        "step,time_ps,potential,kinetic,total,conserved,temperature,pressure,volume,density";
    for (const auto& term : Energies{}.terms()) {
      header += fmt::format(",{}", term.first);
    }
    append(has_header ? "" : header + '\n');
  });
  trajectory_.emplace(
      comm_, path(".nc"),
      record != nullptr ? record->get<TrajectoryMark>("trajectory") : TrajectoryMark{});
  checkpoint_.reset();
}

void Output::append(const std::string& line) {
  require_written(csv_ << line << std::flush, path(".csv"));
}

void Output::write_row(const Row& row) {
  if (csv_.is_open()) {
    const double potential = row.energies.potential();
    std::string line = fmt::format("{},{:.12g},{},{},{},{},{},{},{},{}", row.step, row.time,
                                   potential, row.kinetic, potential + row.kinetic, row.conserved,
                                   row.temperature, row.pressure, row.volume, row.density);
    for (const auto& term : row.energies.terms()) {
      line += fmt::format(",{}", term.second);
    }
    append(line + '\n');
  }
}

void Output::write_frame(double time, const Box& box, const Atoms& atoms) {
  if (trajectory_) {
    trajectory_->write(time, box, atoms);
  }
}

void Output::save(const Snapshot& state, Record record) {
  if (options_.output.empty()) {
    return;
  }
  std::uintmax_t csv_bytes = 0;
  on_root(comm_, [&] {
    if (csv_.is_open()) {
      sync_to_disk(path(".csv"));
      csv_bytes = fs::file_size(path(".csv"));
    }
  });
  record.put("csv_bytes", csv_bytes);
  record.put("trajectory", trajectory_ ? trajectory_->secure() : TrajectoryMark{});
  write_checkpoint(comm_, path(".rst7"), state, std::move(record));
}

void Output::write_forces(const Snapshot& state, std::span<const Vec3d> coulomb,
                          const Energies& energies, double cutoff,
                          const std::vector<std::string>& elements) const {
  using Values = std::array<Vec3d, 3>;
  const Atoms& atoms = state.atoms;
  std::vector<Values> mine(atoms.size());
  for (int i = 0; i < atoms.size(); ++i) {
    mine[i] = {atoms.position[i], atoms.force[i], coulomb[i]};
  }
  std::ofstream file;
  const auto take = [&](std::int64_t first, std::span<const Values> piece) {
    XyzFrame frame{.box = state.box};
    std::vector<Vec3d> totals;
    std::vector<Vec3d> parts;
    for (const auto& [position, total, part] : piece) {
      frame.species.push_back(elements[(first + frame.size()) % elements.size()]);
      frame.positions.push_back(position);
      totals.push_back(total);
      parts.push_back(part);
    }
    frame.set_column("forces", totals);
    frame.set_column("coulomb_forces", parts);
    frame.set_info("energy", energies.potential());
    for (const auto& [name, value] : energies.terms()) {
      frame.set_info(name, value);
    }
    frame.set_info("cutoff", cutoff);
    if (first == 0) {
      file.open(options_.forces, std::ios::binary);
    }
    write_xyz_piece(file, frame, first, state.topology.atom_count);
    require_written(file.flush(), options_.forces);
  };
  gather_in_order<Values>(comm_, atoms, mine, take);
}

}  // namespace cellfmm::md
