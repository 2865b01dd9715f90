#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cellfmm/comm/communicator.hpp"

namespace cellfmm::detail {

/// Counts over all ranks and threads: `enter(i, counts)` adds this rank's item i of `items` to the
/// bins that it belongs in. Collective.
template <class Enter>
std::vector<std::int64_t> histogram(const Communicator& comm, int bins, std::int64_t items,
                                    const Enter& enter) {
  std::vector<std::vector<std::int64_t>> by_thread(thread_count(), std::vector<std::int64_t>(bins));
  parallel([&](Worker worker) {
    std::int64_t* const counts = by_thread[worker.index].data();
    const Range mine = worker.share(items);
    for (int i = mine.begin; i < mine.end; ++i) {
      enter(i, counts);
    }
  });
  std::vector<std::int64_t> all(bins);
  for (const std::vector<std::int64_t>& counts : by_thread) {
    std::transform(all.begin(), all.end(), counts.begin(), all.begin(), std::plus{});
  }
  comm.sum(std::span{all});
  return all;
}

}  // namespace cellfmm::detail
