#include "cellfmm/io/inpcrd.hpp"

#include "fuzz.hpp"

void read_file(const std::filesystem::path& path) { cellfmm::read_inpcrd(path); }
