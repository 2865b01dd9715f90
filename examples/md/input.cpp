#include "md/input.hpp"

#include <utility>

#include "cellfmm/io/amber.hpp"
#include "cellfmm/md/water_box.hpp"

namespace cellfmm::md {

Input read_input(const Options& options, const Communicator& comm) {
  Input input;
  comm.together([&] {
    System system = options.topology.empty() ? water_box(options.water, options.seed)
                                             : read_amber(options.topology, options.coordinates);
    input.model = assemble(system, options.assembly, comm.worker());
    input.has_velocities = !system.velocities.empty();
    if (comm.rank() == 0 && !options.forces.empty()) {
      input.elements = std::move(system.elements);
    }
  });
  return input;
}

}  // namespace cellfmm::md
