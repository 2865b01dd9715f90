#pragma once

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/rider.hpp"
#include "cellfmm/core/threads.hpp"

namespace cellfmm {

/// What one rank has sent since its communicator was made.
struct Traffic {
  std::int64_t messages = 0;  ///< Point to point. A copy within a rank is no message.
  std::int64_t bytes = 0;     ///< In those messages.
  std::int64_t collectives = 0;
};

/// Messages under way, which complete together.
class Requests {
  friend class Communicator;
  std::vector<MPI_Request> handles_;
  std::vector<MPI_Status> statuses_;
};

/// A private duplicate of an MPI communicator. Copies share it, and the last may be destroyed
/// after `MPI_Finalize`. Every call is collective unless it says otherwise, and is for the thread
/// that MPI allows.
///
/// Where a node has more ranks than cores, all waits test and yield, since MPI's own would spin.
class Communicator {
 public:
  Communicator(MPI_Comm comm) : state_(std::make_shared<State>(comm)) {}  // NOLINT(*-explicit-*)

  // None of these is collective.
  [[nodiscard]] MPI_Comm handle() const { return state_->comm; }
  [[nodiscard]] int rank() const { return state_->rank; }
  [[nodiscard]] int size() const { return state_->size; }
  [[nodiscard]] Worker worker() const { return {rank(), size()}; }
  [[nodiscard]] const Traffic& traffic() const { return state_->traffic; }
  /// The cores that this rank can have to itself; at least 1.
  [[nodiscard]] int cores_per_rank() const { return state_->cores_per_rank; }

  void sum(std::span<double> values) const { reduce(values, MPI_DOUBLE, MPI_SUM); }
  void sum(std::span<std::int64_t> values) const { reduce(values, MPI_INT64_T, MPI_SUM); }
  void max(std::span<double> values) const { reduce(values, MPI_DOUBLE, MPI_MAX); }
  void max(std::span<std::int64_t> values) const { reduce(values, MPI_INT64_T, MPI_MAX); }

  /// Sums and maxima in one collective.
  void sum_and_max(std::span<Rider> values) const {
    // Any pair of doubles will do, and MPICH warns of a type of our own that outlives it.
    reduce(values, MPI_C_DOUBLE_COMPLEX, state_->rider_operation);
  }

  template <class T>
  requires std::is_arithmetic_v<T>
  [[nodiscard]] T sum(T value) const {
    sum(std::span<T>{&value, 1});
    return value;
  }
  template <class T>
  requires std::is_arithmetic_v<T>
  [[nodiscard]] T max(T value) const {
    max(std::span<T>{&value, 1});
    return value;
  }

  /// Sums a struct that holds nothing but doubles, such as `Vec3d` or `Tally`, member by member.
  template <class T>
  [[nodiscard]] T sum_members(const T& value) const {
    auto members = std::bit_cast<std::array<double, sizeof(T) / sizeof(double)>>(value);
    sum(std::span<double>{members});
    return std::bit_cast<T>(members);
  }

  /// Rank r has filled `buffer[offsets[r], offsets[r + 1])`. Afterwards every rank has all.
  template <class T>
  void all_gather(std::span<T> buffer, std::span<const std::int64_t> offsets) const {
    if (size() == 1) {
      return;
    }
    const auto [counts, starts] = in_bytes(offsets, sizeof(T));
    collective(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_BYTE, buffer.data(), counts,
               starts, MPI_BYTE);
  }

  /// The ranks' values, joined in rank order: on rank 0, and empty elsewhere.
  template <class T>
  [[nodiscard]] std::vector<T> gather(std::span<const T> values) const {
    std::vector<std::int64_t> offsets(size() + 1);
    offsets[rank() + 1] = std::ssize(values);
    sum(std::span{offsets});
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const auto [counts, starts] = in_bytes(offsets, sizeof(T));
    std::vector<T> all(rank() == 0 ? offsets.back() : 0);
    collective(MPI_Gatherv, MPI_Igatherv, values.data(), counts[rank()], MPI_BYTE, all.data(),
               counts, starts, MPI_BYTE, 0);
    return all;
  }

  /// Overwrites a vector or string with the root's.
  template <class Container>
  void broadcast(Container& values, int root = 0) const {
    values.resize(max(rank() == root ? static_cast<std::int64_t>(values.size()) : 0));
    collective(MPI_Bcast, MPI_Ibcast, values.data(),
               byte_count(values.size() * sizeof(*values.data())), MPI_BYTE, root);
  }

  /// `received[r]` becomes rank r's `sent[rank()]`.
  void all_to_all(std::span<const int> sent, std::span<int> received) const {
    collective(MPI_Alltoall, MPI_Ialltoall, sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT);
  }

  /// Not collective. The buffer must stay untouched until `wait` returns. Without `requests`, the
  /// message joins the communicator's own, which a collective may also complete.
  void post_send(std::span<const std::byte> bytes, int peer, int tag,
                 Requests* requests = nullptr) const {
    ++state_->traffic.messages;
    state_->traffic.bytes += std::ssize(bytes);
    MPI_Isend(bytes.data(), byte_count(bytes.size()), MPI_BYTE, peer, tag, handle(), add(requests));
  }
  void post_receive(std::span<std::byte> bytes, int peer, int tag,
                    Requests* requests = nullptr) const {
    MPI_Irecv(bytes.data(), byte_count(bytes.size()), MPI_BYTE, peer, tag, handle(), add(requests));
  }

  /// Not collective. Whether all that has been posted is complete; it does not wait.
  bool test(Requests* requests = nullptr) const { return complete(requests, false); }

  /// Not collective. Completes all that has been posted.
  void wait(Requests* requests = nullptr) const {
    while (!complete(requests, !state_->yields)) {
      std::this_thread::yield();
    }
  }

  /// The first of two tags that no other exchange under way has. It sends nothing, but all ranks
  /// must call it in the same order.
  [[nodiscard]] int fresh_tags() const {
    state_->tag_pair = (state_->tag_pair + 1) % 8192;
    return 16384 + 2 * state_->tag_pair;  // Every MPI has the tags up to 32767.
  }

  /// Enters in the traffic a collective that the caller makes of messages.
  void count_collective() const { ++state_->traffic.collectives; }

  /// If `problem` is not empty on some rank, throws the lowest such rank's on all.
  void agree(std::string problem) const {
    const std::int64_t first = size() - max(std::int64_t{problem.empty() ? 0 : size() - rank()});
    if (first < size()) {
      broadcast(problem, static_cast<int>(first));
      throw Error(problem);
    }
  }

  /// Runs `work()`, which must not communicate. If it throws on any rank, throws on all.
  template <class Work>
  void together(Work&& work) const {
    std::string problem;
    try {
      work();
    } catch (const std::bad_alloc&) {
      problem = "out of memory";
    } catch (const std::exception& error) {
      problem = *error.what() != 0 ? error.what() : "an error with no message";
    }
    agree(problem);
  }

  /// Throws on all ranks unless `text` is the same on all; `what` names it in the message.
  void require_same(const std::string& text, const char* what) const {
    std::string first = text;
    broadcast(first);
    agree(first == text ? "" : message(what, " must be the same on all ranks"));
  }

 private:
  struct State {
    explicit State(MPI_Comm original) {
      int initialised = 0;
      MPI_Initialized(&initialised);
      require(initialised != 0, "call MPI_Init before using cellfmm");
      MPI_Comm_dup(original, &comm);
      MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);  // Return codes are not looked at.
      MPI_Comm_rank(comm, &rank);
      MPI_Comm_size(comm, &size);
      count_cores();
      MPI_Op_create(join_riders, 1, &rider_operation);
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      int finalised = 0;
      MPI_Finalized(&finalised);
      if (finalised == 0) {
        MPI_Op_free(&rider_operation);
        MPI_Comm_free(&comm);
      }
    }

    static void join_riders(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
      for (int k = 0; k < *count; ++k) {
        static_cast<Rider*>(to)[k].join(static_cast<const Rider*>(from)[k]);
      }
    }

    void count_cores() {
      MPI_Comm node = MPI_COMM_NULL;
      MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
      int ranks = 1;
      MPI_Comm_size(node, &ranks);
      int cores = static_cast<int>(std::thread::hardware_concurrency());
#if defined(__linux__)
      // A batch system or a launcher may have confined the ranks to some of the node's cores.
      cpu_set_t allowed{};
      sched_getaffinity(0, sizeof allowed, &allowed);
      MPI_Allreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, node);
      cores = CPU_COUNT(&allowed);
#endif
      MPI_Comm_free(&node);
      cores_per_rank = std::clamp(cores / ranks, 1, omp_get_num_procs());
      // Blocking and non-blocking collectives do not match each other, so all ranks must agree.
      int crowded = ranks > cores ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &crowded, 1, MPI_INT, MPI_MAX, comm);
      yields = crowded != 0;
    }

    MPI_Comm comm = MPI_COMM_NULL;
    int rank = 0;
    int size = 1;
    int cores_per_rank = 1;
    bool yields = false;
    Traffic traffic;
    MPI_Op rider_operation = MPI_OP_NULL;
    int tag_pair = 0;
    Requests requests;
    std::vector<int> counts;
  };

  MPI_Request* add(Requests* requests) const {
    return &(requests != nullptr ? *requests : state_->requests).handles_.emplace_back();
  }

  bool complete(Requests* requests, bool blocking) const {
    Requests& r = requests != nullptr ? *requests : state_->requests;
    const int count = static_cast<int>(r.handles_.size());
    r.statuses_.resize(count);
    int done = 1;
    if (count > 0 && blocking) {
      MPI_Waitall(count, r.handles_.data(), r.statuses_.data());
    } else if (count > 0) {
      MPI_Testall(count, r.handles_.data(), &done, r.statuses_.data());
    }
    if (done != 0) {
      r.handles_.clear();
    }
    return done != 0;
  }

  static int byte_count(std::size_t bytes) {
    require(bytes <= std::numeric_limits<int>::max(), "a message of ", bytes,
            " bytes is over the limit of 2 GiB");
    return static_cast<int>(bytes);
  }

  /// The counts and displacements that MPI wants. They last until the next call.
  [[nodiscard]] std::array<const int*, 2> in_bytes(std::span<const std::int64_t> offsets,
                                                   std::size_t item) const {
    byte_count(offsets.back() * item);
    std::vector<int>& table = state_->counts;
    table.resize(2 * offsets.size());
    for (int r = 0; r < size(); ++r) {
      table[r] = byte_count((offsets[r + 1] - offsets[r]) * item);
      table[size() + r] = byte_count(offsets[r] * item);
    }
    return {table.data(), table.data() + size()};
  }

  template <class Blocking, class Immediate, class... Arguments>
  void collective(Blocking blocking, Immediate immediate, Arguments... arguments) const {
    count_collective();
    if (state_->yields) {
      immediate(arguments..., handle(), add(nullptr));
      wait();
    } else {
      blocking(arguments..., handle());
    }
  }

  template <class T>
  void reduce(std::span<T> values, MPI_Datatype type, MPI_Op operation) const {
    if (size() > 1) {
      collective(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, values.data(),
                 static_cast<int>(values.size()), type, operation);
    }
  }

  std::shared_ptr<State> state_;
};

}  // namespace cellfmm
