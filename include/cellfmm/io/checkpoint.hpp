#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/io/amber_writer.hpp"
#include "cellfmm/io/durable.hpp"
#include "cellfmm/io/record.hpp"
#include "cellfmm/md/assemble.hpp"
#include "cellfmm/md/fingerprint.hpp"
#include "cellfmm/md/gather.hpp"

// A checkpoint is an AMBER NetCDF restart that also holds the unconverted positions and velocities,
// the positions at the last sort, and a `Record` as attributes. Users of this header link with the
// NetCDF C library (the CMake target cellfmm::netcdf).

namespace cellfmm {

/// Format 1 differs only in its `fingerprint`, which has all digits.
inline constexpr int checkpoint_format = 2;

/// One rank's part of what a checkpoint holds for each atom, and the system that it belongs to.
struct Snapshot {
  const Topology& topology;
  const Box& box;
  const Atoms& atoms;
  std::span<const Vec3d> sorted_positions;
  double time;  ///< ps
};

namespace detail::checkpoint {

inline constexpr std::string_view prefix = "cellfmm_";
inline constexpr const char* positions = "cellfmm_positions";
inline constexpr const char* velocities = "cellfmm_velocities";
inline constexpr const char* sorted_positions = "cellfmm_sorted_positions";

/// Collective.
inline std::int64_t checksum(const Communicator& comm, const Atoms& atoms,
                             std::span<const Vec3d> sorted) {
  std::int64_t sum = 0;
  for (int i = 0; i < atoms.size(); ++i) {
    sum += Digest{}.add(atoms.id[i], atoms.position[i], atoms.velocity[i], sorted[i]).value();
  }
  return Digest{}.add(comm.sum(sum)).value();
}

inline constexpr double amber_speed = 20.455;  ///< Angstroms a picosecond.

inline void write_header(NetcdfFile& file, const Snapshot& state, const Record& record) {
  const bool has_box = state.box.periodic_axes() > 0;
  amber_writer::define(file, state.topology.atom_count, has_box, false);
  file.define("velocities", NC_DOUBLE, {"atom", "spatial"}, "angstrom/picosecond");
  file.set_numbers("scale_factor", {&amber_speed, 1}, "velocities");
  file.define(positions, NC_DOUBLE, {"atom", "spatial"}, "nanometer");
  file.define(velocities, NC_DOUBLE, {"atom", "spatial"}, "nanometer/picosecond");
  file.define(sorted_positions, NC_DOUBLE, {"atom", "spatial"}, "nanometer");
  for (const auto& [name, numbers] : record.numbers) {
    file.set_numbers(message(prefix, name), numbers);
  }
  for (const auto& [name, text] : record.texts) {
    file.set_text(message(prefix, name), text);
  }
  amber_writer::end_definitions(file, has_box);
  file.put("time", {}, {}, &state.time);
  amber_writer::put_box(file, state.box, {0}, {3});
}

}  // namespace detail::checkpoint

/// Replaces the file in one step: whatever goes wrong, it is the old checkpoint or the new one.
/// Rank 0 writes it, in bounded pieces, with its `record`. Collective.
inline void write_checkpoint(const Communicator& comm, const std::filesystem::path& path,
                             const Snapshot& state, Record record) {
  using namespace detail::checkpoint;
  const Atoms& atoms = state.atoms;
  record.put("format", checkpoint_format);
  record.put("atoms", state.topology.atom_count);
  record.put("system", fingerprint(comm, state.topology, atoms));
  record.put("box", state.box.vectors);
  record.put("periodic_axes", state.box.periodic_axes());
  record.put("atom_checksum", checksum(comm, atoms, state.sorted_positions));
  record.put("checksum", record.digest());

  std::optional<Replacement> replacement;
  std::optional<detail::NetcdfFile> file;
  on_root(comm, [&] {
    file.emplace(replacement.emplace(path).draft(),
                 detail::amber_writer::access_for(state.topology.atom_count));
    write_header(*file, state, record);
  });
  const auto write = [&](std::span<const Vec3d> values, const char* exact, const char* converted,
                         double unit) {
    gather_in_order(comm, atoms, values, [&](std::size_t first, std::span<const Vec3d> piece) {
      for (const auto& [name, size] : {std::pair{converted, unit}, {exact, 1}}) {
        if (name != nullptr) {
          file->put(name, {first, 0}, {piece.size(), 3},
                    detail::amber_writer::in_units(piece, size).data());
        }
      }
    });
  };
  write(atoms.position, positions, "coordinates", units::angstrom);
  write(atoms.velocity, velocities, "velocities", units::angstrom * amber_speed);
  write(state.sorted_positions, sorted_positions, nullptr, 1);
  on_root(comm, [&] {
    file->close();
    replacement->commit();
  });
}

/// Reads a checkpoint on any number of ranks. Each opens the file, and takes its own atoms from it
/// in bounded pieces. All calls but `record` are collective.
class Checkpoint {
 public:
  /// Throws if the file is no checkpoint, has a later format, or is damaged.
  Checkpoint(Communicator comm, const std::filesystem::path& path)
      : comm_(std::move(comm)), name_(path.string()) {
    comm_.together([&] {
      file_.emplace(path, detail::NetcdfFile::Access::read);
      file_->for_each_attribute([&](std::string_view name, const auto& value) {
        if (name.starts_with(detail::checkpoint::prefix)) {
          record_.put(std::string(name.substr(detail::checkpoint::prefix.size())), value);
        }
      });
      require(record_.numbers.contains("format"), name_,
              " is not a checkpoint of cellfmm, or is cut off");
      const auto format = record_.get<double>("format");
      require(1 <= format && format <= checkpoint_format, name_, " has checkpoint format ", format,
              ", and this version reads formats 1 to ", checkpoint_format);
      const auto stored = record_.get<double>("checksum");
      record_.numbers.erase("checksum");
      require_intact(stored == static_cast<double>(record_.digest()));
    });
  }

  [[nodiscard]] const Record& record() const { return record_; }

  /// Gives a model the checkpoint's box, positions and velocities. Throws if it is another system.
  void restore(Model& model) const {
    const auto stored = [&](const char* name) { return record_.get<std::int64_t>(name); };
    Atoms& atoms = model.atoms;
    require(stored("atoms") == model.topology.atom_count, name_,
            " belongs to another system: it has ", stored("atoms"), " atoms, not ",
            model.topology.atom_count);
    const bool is_first_format = stored("format") == 1;
    const auto digits = is_first_format ? Digest::Digits::all : Digest::Digits::leading;
    require(stored("system") == fingerprint(comm_, model.topology, atoms, digits) &&
                stored("periodic_axes") == model.box.periodic_axes(),
            name_, " belongs to another system: its force field, constraints or boundary differ",
            is_first_format ? " (or, as it has format 1, it needs a build with the compiler and "
                              "-march that wrote it)"
                            : "");
    model.box.vectors = record_.get<Mat3>("box");
    read_positions(atoms);
    read(detail::checkpoint::velocities, atoms, atoms.velocity);
    std::vector<Vec3d> sorted(atoms.size());
    read(detail::checkpoint::sorted_positions, atoms, sorted);
    require_intact(stored("atom_checksum") == detail::checkpoint::checksum(comm_, atoms, sorted));
  }

  // For a `Domain` that goes on exactly: these move restored atoms to where they were at the last
  // sort, and back.
  void read_sorted_positions(Atoms& atoms) const {
    read(detail::checkpoint::sorted_positions, atoms, atoms.position);
  }
  void read_positions(Atoms& atoms) const {
    read(detail::checkpoint::positions, atoms, atoms.position);
  }

 private:
  void require_intact(bool is_intact) const {
    require(is_intact, name_, " is damaged or cut off: its checksum does not match");
  }

  void read(const char* variable, const Atoms& atoms, std::vector<Vec3d>& values) const {
    constexpr std::size_t piece_size = 1 << 14;
    const auto total = record_.get<std::size_t>("atoms");
    comm_.together([&] {
      std::vector<double> piece(3 * piece_size);
      std::size_t first = 0;
      for (const std::vector<int>& mine : atoms_by_piece(atoms, total, piece_size)) {
        if (!mine.empty()) {
          file_->get(variable, {first, 0}, {std::min(piece_size, total - first), 3}, piece.data());
        }
        for (const int i : mine) {
          const double* v = &piece[3 * (atoms.id[i] - first)];
          values[i] = {v[0], v[1], v[2]};
        }
        first += piece_size;
      }
    });
  }

  Communicator comm_;
  std::string name_;
  std::optional<detail::NetcdfFile> file_;
  Record record_;
};

}  // namespace cellfmm
