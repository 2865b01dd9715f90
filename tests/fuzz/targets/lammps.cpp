#include "cellfmm/io/lammps.hpp"

#include "cellfmm/md/assemble.hpp"
#include "fuzz.hpp"

// The styles come from the file's hints, so the fuzzer chooses them too.
void read_file(const std::filesystem::path& path) {
  if (cellfmm::is_lammps_data(path)) {
    const char* special = std::filesystem::file_size(path) % 2 == 0 ? "amber" : "charmm";
    cellfmm::assemble(
        cellfmm::read_lammps(path, {.pair_modify = "mix sixthpower", .special_bonds = special})
            .system);
  }
}
