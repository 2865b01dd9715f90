#include "cellfmm/io/xyz.hpp"

#include "fuzz.hpp"

void read_file(const std::filesystem::path& path) {
  const cellfmm::XyzFrame frame = cellfmm::read_xyz(path);
  if (frame.charges().size() != frame.size()) {
    std::abort();
  }
}
