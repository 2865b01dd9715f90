#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <utility>

#include "cellfmm/io/amber_writer.hpp"
#include "cellfmm/io/durable.hpp"
#include "cellfmm/md/gather.hpp"

// Users of this header link with the NetCDF C library (the CMake target cellfmm::netcdf).

namespace cellfmm {

/// How far a trajectory had got.
struct TrajectoryMark {
  std::int64_t frames = 0;
  std::int64_t bytes = 0;

  /// For a `Record`.
  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("frames", frames);
    visit("bytes", bytes);
  }
};

/// Writes an AMBER NetCDF trajectory from rank 0, in the order of the ids and in bounded pieces.
/// Positions are not wrapped, so molecules stay whole. All calls are collective.
class TrajectoryWriter {
 public:
  /// Cuts the file back to `mark`, which by default removes it. A new one starts with the next
  /// frame.
  TrajectoryWriter(Communicator comm, std::filesystem::path path, const TrajectoryMark& mark = {})
      : comm_(std::move(comm)), path_(std::move(path)) {
    on_root(comm_, [&] {
      if (cut_back(path_, mark.bytes)) {
        set_frame_count(frames_ = mark.frames);
        file_.emplace(path_, detail::NetcdfFile::Access::write);
      }
    });
  }

  /// Appends a frame at `time` ps. Readers see it only once it is complete.
  void write(double time, const Box& box, const Atoms& atoms) {
    namespace amber = detail::amber_writer;
    const std::int64_t count = comm_.sum(std::int64_t{atoms.size()});
    const auto take = [&](std::size_t first, std::span<const Vec3d> piece) {
      if (!file_) {
        file_.emplace(path_, amber::access_for(count));
        amber::define(*file_, count, box.periodic_axes() > 0, true);
        amber::end_definitions(*file_, box.periodic_axes() > 0);
      }
      if (first == 0) {
        file_->put("time", {frames_}, {1}, &time);
        amber::put_box(*file_, box, {frames_, 0}, {1, 3});
      }
      file_->put("coordinates", {frames_, first, 0}, {1, piece.size(), 3},
                 amber::in_units(piece, units::angstrom).data());
      if (std::cmp_equal(first + piece.size(), count)) {
        file_->flush();
        ++frames_;
      }
    };
    gather_in_order<Vec3d>(comm_, atoms, atoms.position, take);
  }

  /// Puts all frames on the disk. The result is rank 0's, for a checkpoint.
  TrajectoryMark secure() {
    TrajectoryMark mark;
    on_root(comm_, [&] {
      if (file_) {
        sync_to_disk(path_);
        mark = {static_cast<std::int64_t>(frames_),
                static_cast<std::int64_t>(std::filesystem::file_size(path_))};
      }
    });
    return mark;
  }

 private:
  /// NetCDF has no call that drops records. Their count follows the magic number, big-endian.
  void set_frame_count(std::uint64_t frames) const {
    std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
    std::string magic(4, '\0');
    file.read(magic.data(), 4);
    file.seekp(4);
    require(magic == "CDF\2" || magic == "CDF\5", path_.string(), " is not this run's trajectory");
    for (int byte = magic[3] == 2 ? 4 : 8; byte-- > 0;) {
      file.put(static_cast<char>(frames >> 8 * byte));
    }
    require(file.flush().good(), "cannot write ", path_.string());
  }

  Communicator comm_;
  std::filesystem::path path_;
  std::optional<detail::NetcdfFile> file_;
  std::size_t frames_ = 0;
};

}  // namespace cellfmm
