// A halo of your own data. Each rank owns a block of a periodic grid. `gather` brings it copies of
// the cells around that block, and `scatter` takes what it has added to them back to their owners.

#include <cstdint>
#include <functional>
#include <string>

#include "cellfmm/comm/halo_exchanger.hpp"
#include "tutorial.hpp"

using namespace cellfmm;

namespace {

// Any trivially copyable type can travel.
struct Sample {
  Int3 home;
  double height;
};

std::string lesson(const Communicator& comm) {
  const Int3 cells{8, 6, 10};
  const ProcessGrid<3> ranks = ProcessGrid<3>::for_cells(comm, cells);
  const Decomposition decomposition{cells, ranks.shape()};

  // The messages are planned once. Widths may differ by side and by axis, and exceed a block.
  HaloExchanger halo{ranks, decomposition, {.below = 1, .above = 2}};
  const CellBox stencil{{-1, -1, -1}, {3, 3, 3}};

  // A field covers the block and its halo, and is indexed by coordinates in the whole grid.
  CellField<Sample> samples{halo.extent()};
  halo.block().for_each([&](const Int3& cell) { samples[cell] = {cell, 0.5 * cell.z}; });
  halo.gather(samples);

  // Now each owned cell can read its whole stencil, across ranks and across the periodic faces.
  // It also leaves a mark on each cell that it reads.
  CellField<int> marks{halo.extent()};
  std::int64_t mistakes = 0;
  halo.block().for_each([&](const Int3& cell) {
    stencil.for_each([&](const Int3& offset) {
      const Int3 other = cell + offset;
      const Sample& sample = samples[other];
      mistakes += sample.home.x != floor_mod(other.x, cells.x) ||
                  sample.height != 0.5 * floor_mod(other.z, cells.z);
      ++marks[other];
    });
  });

  // The reverse sweep adds the marks on all copies of a cell to the original.
  halo.scatter(marks, std::plus{});
  halo.block().for_each([&](const Int3& cell) { mistakes += marks[cell] != stencil.size(); });

  require(comm.sum(mistakes) == 0, "the halo is wrong");
  return message("Each cell was read ", stencil.size(), " times. Rank 0 sent ",
                 comm.traffic().messages, " messages.");
}

}  // namespace

int main(int argc, char** argv) { return run_tutorial(argc, argv, lesson); }
