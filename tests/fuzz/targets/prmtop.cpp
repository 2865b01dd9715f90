#include "cellfmm/io/prmtop.hpp"

#include "cellfmm/md/assemble.hpp"
#include "fuzz.hpp"

void read_file(const std::filesystem::path& path) {
  cellfmm::System system = cellfmm::read_prmtop(path);
  system.positions.resize(system.size());
  cellfmm::assemble(system);
}
