// cellfmm-halo: times one halo exchange by sweeps, by a message to every neighbour, and by
// MPI_Neighbor_alltoallv, and checks what each delivers. Prints one line of JSON.
//
//   block=X,Y,Z  cells of a rank (4,4,4)     below=X,Y,Z  above=X,Y,Z  halo widths (2,2,2)
//   values=N     floats a cell (47)          arrays=1|3   (3)
//   ranks=X,Y,Z  (as compact as can be)      repeat=N     exchanges to time (200)
//   methods=LETTERS  s: sweeps, j: sweeps with all ranges joined, p: sweeps with all in place,
//                    d: direct, n: neighbourhood collective, which SimGrid lacks (sjpdn)

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "cellfmm/comm/halo_exchanger.hpp"
#include "scaling/arguments.hpp"

namespace cellfmm::bench {
namespace {

using Arrays = std::vector<std::vector<float>>;

/// One packed message to and from each rank that has a part of the halo.
class DirectExchange {
 public:
  DirectExchange(const ProcessGrid<3>& ranks, const CellList& cells) : comm_(ranks.comm()) {
    const Int3 n = cells.block().shape();
    const CellBox& extent = cells.extent();
    std::map<int, std::vector<Range>> sends, receives;
    extent.for_each([&](const Int3& cell) {
      if (cells.block().contains(cell)) {
        return;
      }
      // All blocks are alike, so the rank on the other side wants from this one what this one
      // wants.
      const Int3 from = cell - cells.block().lo;
      const Int3 away{floor_div(from.x, n.x), floor_div(from.y, n.y), floor_div(from.z, n.z)};
      append(receives[ranks.rank_at(ranks.coordinates() + away)], cells.slots(cell));
      append(sends[ranks.rank_at(ranks.coordinates() - away)],
             cells.slots(cell - Int3{away.x * n.x, away.y * n.y, away.z * n.z}));
    });
    out_.describe(sends);
    in_.describe(receives);
  }
  DirectExchange(const DirectExchange&) = delete;
  DirectExchange& operator=(const DirectExchange&) = delete;
  ~DirectExchange() {
    if (graph_ != MPI_COMM_NULL) {
      MPI_Comm_free(&graph_);
    }
  }

  void by_messages(Arrays& arrays) {
    pack(arrays);
    for (std::size_t k = 0; k < in_.peers.size(); ++k) {
      comm_.post_receive(in_.bytes(k), in_.peers[k], 0);
    }
    for (std::size_t k = 0; k < out_.peers.size(); ++k) {
      comm_.post_send(out_.bytes(k), out_.peers[k], 0);
    }
    comm_.wait();
    unpack(arrays);
  }

  void by_collective(Arrays& arrays) {
    if (graph_ == MPI_COMM_NULL) {
      const std::vector<int> weights(std::max(in_.peers.size(), out_.peers.size()) + 1, 1);
      MPI_Dist_graph_create_adjacent(comm_.handle(), static_cast<int>(in_.peers.size()),
                                     in_.peers.data(), weights.data(),
                                     static_cast<int>(out_.peers.size()), out_.peers.data(),
                                     weights.data(), MPI_INFO_NULL, 0, &graph_);
    }
    pack(arrays);
    MPI_Neighbor_alltoallv(out_.buffer.data(), out_.counts.data(), out_.starts.data(), MPI_FLOAT,
                           in_.buffer.data(), in_.counts.data(), in_.starts.data(), MPI_FLOAT,
                           graph_);
    unpack(arrays);
  }

 private:
  struct Side {
    std::vector<int> peers, counts, starts;
    std::vector<std::vector<Range>> ranges;
    std::vector<float> buffer;

    void describe(const std::map<int, std::vector<Range>>& by_peer) {
      for (const auto& [peer, slots] : by_peer) {
        peers.push_back(peer);
        ranges.push_back(slots);
      }
      counts.resize(peers.size());
      starts.resize(peers.size());
    }

    /// Calls `visit(values in an array, their count, their place in the buffer)`.
    template <class Visit>
    int for_each(Arrays& arrays, const Visit& visit) {
      int at = 0;
      for (std::size_t k = 0; k < peers.size(); ++k) {
        starts[k] = at;
        for (std::vector<float>& array : arrays) {
          for (const Range& slots : ranges[k]) {
            visit(&array[slots.begin], slots.size(), at);
            at += slots.size();
          }
        }
        counts[k] = at - starts[k];
      }
      return at;
    }

    std::span<std::byte> bytes(std::size_t k) {
      return std::as_writable_bytes(std::span{buffer}.subspan(starts[k], counts[k]));
    }
  };

  static void append(std::vector<Range>& ranges, Range slots) {
    if (!ranges.empty() && ranges.back().end == slots.begin) {
      ranges.back().end = slots.end;
    } else {
      ranges.push_back(slots);
    }
  }

  void pack(Arrays& arrays) {
    for (Side* side : {&out_, &in_}) {
      if (side->buffer.empty()) {
        side->buffer.resize(side->for_each(arrays, [](float*, int, int) {}));
      }
    }
    out_.for_each(arrays,
                  [&](float* from, int n, int at) { std::copy_n(from, n, &out_.buffer[at]); });
  }

  void unpack(Arrays& arrays) {
    in_.for_each(arrays, [&](float* to, int n, int at) { std::copy_n(&in_.buffer[at], n, to); });
  }

  Communicator comm_;
  Side out_, in_;
  MPI_Comm graph_ = MPI_COMM_NULL;
};

/// Values that tell their cell, for the block alone or for all of the extent.
Arrays marked(const CellList& cells, const Int3& grid, int count, const CellBox& filled) {
  Arrays arrays(count, std::vector<float>(cells.slot_count()));
  filled.for_each([&](const Int3& c) {
    const int index = CellBox{{}, grid}.index(
        {floor_mod(c.x, grid.x), floor_mod(c.y, grid.y), floor_mod(c.z, grid.z)});
    for (int a = 0; a < count; ++a) {
      std::fill_n(&arrays[a][cells.tag(c)], cells.na_per_cell(c),
                  static_cast<float>(3 * index + a + 1));
    }
  });
  return arrays;
}

std::string compare(const Communicator& comm, Arguments& arguments) {
  const Int3 n = arguments.take("block", Int3{4, 4, 4});
  const HaloWidths widths{arguments.take("below", Int3{2, 2, 2}),
                          arguments.take("above", Int3{2, 2, 2})};
  const int values = arguments.take("values", 47);
  const int count = arguments.take("arrays", 3);
  const int repeat = arguments.take("repeat", 200);
  const Int3 shape = arguments.take("ranks", ProcessGrid<3>{comm}.shape());
  const auto methods = arguments.take<std::string>("methods", "sjpdn");
  arguments.require_all_taken();
  require(std::min({n.x, n.y, n.z, values, repeat}) > 0 && (count == 1 || count == 3),
          "block, values and repeat must be positive, and arrays 1 or 3");

  const ProcessGrid<3> ranks{comm, {shape.x, shape.y, shape.z}};
  const Int3 grid{n.x * shape.x, n.y * shape.y, n.z * shape.z};
  HaloExchanger halo{ranks, {grid, shape}, widths};
  std::vector<Int3> cell_of;
  halo.block().for_each([&](const Int3& cell) { cell_of.insert(cell_of.end(), values, cell); });
  CellList cells;
  cells.build(cell_of, halo);
  DirectExchange direct{ranks, cells};

  std::string json = message("{\"ranks\": ", comm.size());
  const auto time = [&](char letter, const char* name, const auto& exchange) {
    if (methods.find(letter) == std::string::npos) {
      return;
    }
    Arrays arrays = marked(cells, grid, count, cells.block());
    const std::int64_t before = comm.traffic().messages;
    exchange(arrays);
    const std::int64_t messages = comm.max(comm.traffic().messages - before);
    comm.agree(arrays == marked(cells, grid, count, cells.extent()) ? ""
                                                                    : message(name, " is wrong"));
    double least = std::numeric_limits<double>::infinity();
    for (int done = 0, batch = std::min(repeat, 20); done < repeat; done += batch) {
      const double start = MPI_Wtime();
      for (int k = 0; k < batch; ++k) {
        exchange(arrays);
      }
      least = std::min(least, comm.max(MPI_Wtime() - start) / batch);
    }
    json += message(", \"", name, "\": {\"us\": ", 1e6 * least, ", \"messages\": ", messages, "}");
  };
  const auto sweeps = [&](std::size_t least_direct) {
    return [&, least_direct](Arrays& a) {
      halo.set_least_direct_size(least_direct);
      count == 1 ? halo.gather(cells, a[0]) : halo.gather(cells, a[0], a[1], a[2]);
    };
  };
  time('s', "sweeps", sweeps(HaloExchanger::default_direct_size));
  time('j', "sweeps_joined", sweeps(std::numeric_limits<std::size_t>::max()));
  time('p', "sweeps_in_place", sweeps(0));
  time('d', "direct", [&](Arrays& a) { direct.by_messages(a); });
  time('n', "neighbor_alltoallv", [&](Arrays& a) { direct.by_collective(a); });
  return json + "}";
}

}  // namespace
}  // namespace cellfmm::bench

int main(int argc, char** argv) { return cellfmm::bench::run(argc, argv, cellfmm::bench::compare); }
