#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>

#include "cellfmm/core/error.hpp"

// Files that outlast a crash of the program or of the machine. Nothing here is collective.
namespace cellfmm {

/// Returns once all that was written to a file, or to a folder's entries, is on the disk.
inline void sync_to_disk(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems have nothing to do for a folder, and say so.
  const bool done = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
  const int error = errno;
  if (file >= 0) {
    close(file);
  }
  require(done, "cannot write ", path.string(), ": ", std::strerror(error));
}

/// A file that is written under another name and then takes the place of `path` in one step. If it
/// is not committed, it is removed and the old file stays.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path)
      : path_(std::filesystem::absolute(path)), draft_(path_.string() + ".part") {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { unlink(draft_.c_str()); }

  [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }

  /// The draft must be closed.
  void commit() const {
    sync_to_disk(draft_);
    std::filesystem::rename(draft_, path_);
    sync_to_disk(path_.parent_path());
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
};

/// Drops what a growing file has gained since it had `bytes`. Returns false if there is then no
/// file, because it was empty or has been taken away. Throws if it has less.
inline bool cut_back(const std::filesystem::path& path, std::int64_t bytes) {
  if (bytes == 0 || !std::filesystem::exists(path)) {
    std::filesystem::remove(path);
    return false;
  }
  require(static_cast<std::int64_t>(std::filesystem::file_size(path)) >= bytes, path.string(),
          " is shorter than when the checkpoint was written; move it away to start a new one");
  std::filesystem::resize_file(path, bytes);
  return true;
}

}  // namespace cellfmm
