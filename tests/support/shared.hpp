#pragma once

#include <cstdlib>
#include <filesystem>

#include "support/catch.hpp"

namespace cellfmm::test {

/// A file in the folder of reference data, for cases tagged [shared].
inline std::filesystem::path shared_path(const std::filesystem::path& relative) {
  const char* folder = std::getenv("CELLFMM_SHARED_DIR");
  INFO("this case needs CELLFMM_SHARED_DIR");
  REQUIRE(folder != nullptr);
  return folder / relative;
}

}  // namespace cellfmm::test
