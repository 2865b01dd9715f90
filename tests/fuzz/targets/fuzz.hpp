#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "cellfmm/core/error.hpp"

/// Each target defines this. It may throw `cellfmm::Error`; anything else that ends it is a fault.
void read_file(const std::filesystem::path& path);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::filesystem::path path = "/proc/self/fd/" + std::to_string(file);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) {
    std::abort();
  }
  try {
    read_file(path);
  } catch (const cellfmm::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
