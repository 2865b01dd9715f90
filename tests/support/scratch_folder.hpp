#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "cellfmm/core/error.hpp"

namespace cellfmm::test {

/// A new, empty folder, which is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "cellfmm-test-XXXXXX";
    require(mkdtemp(name.data()) != nullptr, "cannot make the folder ", name);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Makes or replaces a file in the folder, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view contents) const {
    std::filesystem::path file = path_ / name;
    // Some file systems flush a file to disk when it is overwritten, but not when it is new.
    std::filesystem::remove(file);
    std::ofstream out(file, std::ios::binary);
    require((out << contents).flush().good(), "cannot write ", file);
    return file;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace cellfmm::test
