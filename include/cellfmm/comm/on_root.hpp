#pragma once

#include "cellfmm/comm/communicator.hpp"

namespace cellfmm {

/// Runs `work()` on rank 0. If it throws there, it throws on all. Collective.
template <class Work>
void on_root(const Communicator& comm, const Work& work) {
  comm.together([&] {
    if (comm.rank() == 0) {
      work();
    }
  });
}

}  // namespace cellfmm
