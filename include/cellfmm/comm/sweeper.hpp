#pragma once

#include <omp.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/sweep_plan.hpp"
#include "cellfmm/comm/process_grid.hpp"
#include "cellfmm/core/aligned.hpp"

namespace cellfmm::detail {

/// Moves the bytes of a halo exchange, stage by stage. It can be left between any two stages.
class Sweeper {
 public:
  struct Payload {
    std::size_t value_size = 0;
    const int* tags = nullptr;  ///< The first value of each cell; null if each has one.
    /// Null in a forward sweep. In reverse, it joins `size` bytes at `from` into those at `to`.
    void (*combine)(const void* function, const std::byte* from, std::byte* to,
                    std::size_t size) = nullptr;
    const void* function = nullptr;
  };

  explicit Sweeper(Communicator comm) : comm_(std::move(comm)) {}

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] bool under_way() const { return stage_ < stages_.size(); }
  void set_least_direct_size(std::size_t bytes) { least_direct_ = bytes; }

  /// Adds a plan whose cells are numbered from `first_cell`. Its transfers join those that go to
  /// the same rank in the same round.
  void add(const ProcessGrid<3>& grid, const SweepPlan& plan, int first_cell) {
    auto stage = stages_.begin();
    for (const SweepPlan::Stage& planned : plan.stages) {
      stage = std::find_if(stage, stages_.end(),
                           [&](const Stage& s) { return s.axis >= planned.axis; });
      if (stage == stages_.end() || stage->axis != planned.axis) {
        stage = stages_.insert(stage, {planned.axis, {}, {}});
      }
      const auto enter = [&](const SweepPlan::Transfer& transfer, std::vector<Message>& list) {
        const int peer = grid.rank_at(transfer.peer);
        auto message = find(list, peer, transfer.side);
        if (message == list.end()) {
          message = list.insert(message, {peer, transfer.side, {}, {}});
        }
        // A range is a row in the sweep along x, a plane in that along y, and all in that along z.
        CellBox starts = transfer.cells;
        int length = 1;
        for (int axis = 0; axis <= planned.axis; ++axis) {
          length *= starts.shape()[axis];
          starts.hi[axis] = starts.lo[axis] + 1;
        }
        starts.for_each([&](const Int3& cell) {
          const int index = first_cell + plan.extent.index(cell);
          message->runs.push_back({index, index + length});
        });
      };
      for (const SweepPlan::Transfer& transfer : planned.sends) {
        enter(transfer, stage->sends);
      }
      for (const SweepPlan::Transfer& transfer : planned.receives) {
        enter(transfer, stage->receives);
      }
      ++stage;
    }
    stage_ = stages_.size();
  }

  /// The first axis along which this rank has messages; 3 if there is none.
  [[nodiscard]] int first_remote_axis() const {
    const auto remote = [&](const Message& m) { return m.peer != comm_.rank(); };
    for (const Stage& stage : stages_) {
      if (std::ranges::any_of(stage.sends, remote) || std::ranges::any_of(stage.receives, remote)) {
        return stage.axis;
      }
    }
    return 3;
  }

  /// Sends nothing yet.
  void begin(std::initializer_list<void*> arrays, const Payload& payload) {
    require(!under_way(), "the last halo exchange has not been finished");
    arrays_.assign(arrays);
    payload_ = payload;
    tag_ = comm_.fresh_tags();
    stage_ = 0;
  }

  /// Goes on until a stage has to be waited for, or to the end if `waits`. Returns whether it
  /// ended.
  bool run(bool waits) {
    for (; under_way(); ++stage_, posted_ = false) {
      Stage& stage = stages_[forward() ? stage_ : stages_.size() - 1 - stage_];
      std::vector<Message>& outgoing = forward() ? stage.sends : stage.receives;
      std::vector<Message>& incoming = forward() ? stage.receives : stage.sends;
      if (!std::exchange(posted_, true)) {
        post(outgoing, incoming);
      }
      if (waits) {
        comm_.wait(&requests_);
      } else if (!comm_.test(&requests_)) {
        return false;
      }
      deliver(outgoing, incoming);
    }
    return true;
  }

 private:
  struct Message {
    int peer;
    int side;
    std::vector<Range> runs;  ///< Of cell indices. Both ends have the same number and lengths.
    AlignedVector<std::byte> buffer;
    std::size_t values = 0;  ///< Of one array.
    bool direct = false;     ///< Whether each range of each array is a message of its own.
  };

  struct Stage {
    int axis;
    std::vector<Message> sends;
    std::vector<Message> receives;
  };

  /// Part of one run in one array. All is in bytes.
  struct Piece {
    std::byte* array;
    std::size_t run;
    std::size_t skipped;  ///< Of the run.
    std::size_t size;
    std::size_t packed;  ///< Its place in the whole message.
  };

  /// Below this many bytes, waking the other threads takes longer than the copy.
  static constexpr std::size_t least_threaded = 16384;

  static std::vector<Message>::iterator find(std::vector<Message>& list, int peer, int side) {
    return std::find_if(list.begin(), list.end(),
                        [&](const Message& m) { return m.peer == peer && m.side == side; });
  }

  [[nodiscard]] bool forward() const { return payload_.combine == nullptr; }
  [[nodiscard]] std::size_t first_value(int cell) const {
    return payload_.tags != nullptr ? payload_.tags[cell] : cell;
  }
  [[nodiscard]] std::size_t size(const Message& m) const {
    return m.values * arrays_.size() * payload_.value_size;
  }
  [[nodiscard]] std::byte* place(const Message& m, const Piece& piece) const {
    return piece.array + first_value(m.runs[piece.run].begin) * payload_.value_size + piece.skipped;
  }

  void measure(Message& m) const {
    m.values = 0;
    for (const Range& run : m.runs) {
      m.values += first_value(run.end) - first_value(run.begin);
    }
    const std::size_t ranges = m.runs.size() * arrays_.size();
    m.direct = ranges == 1 || size(m) / ranges >= least_direct_;
  }

  std::span<std::byte> buffer(Message& m) const {
    resize_snugly(m.buffer, std::max(m.buffer.size(), size(m)));
    return {m.buffer.data(), size(m)};
  }

  template <class Visit>
  void for_each_piece(const Message& m, const Worker& worker, const Visit& visit) const {
    const std::size_t unit = payload_.value_size;
    const std::size_t lo = m.values * worker.index / worker.count;
    const std::size_t hi = m.values * (worker.index + 1) / worker.count;
    for (std::size_t k = 0, at = 0; at < hi; ++k) {
      const std::size_t next = at + first_value(m.runs[k].end) - first_value(m.runs[k].begin);
      const std::size_t begin = std::max(at, lo), end = std::min(next, hi);
      for (std::size_t a = 0; begin < end && a < arrays_.size(); ++a) {
        visit(Piece{static_cast<std::byte*>(arrays_[a]), k, (begin - at) * unit,
                    (end - begin) * unit, (a * m.values + begin) * unit});
      }
      at = next;
    }
  }

  template <class Visit>
  void on_all_threads(const Message& m, const Visit& visit) const {
    if (size(m) >= least_threaded && thread_count() > 1 && omp_get_level() == 0) {
      parallel([&](Worker worker) { for_each_piece(m, worker, visit); });
    } else {
      for_each_piece(m, {}, visit);
    }
  }

  void post(std::vector<Message>& outgoing, std::vector<Message>& incoming) {
    for (Message& m : incoming) {
      measure(m);
      if (m.peer == comm_.rank() || size(m) == 0) {
        continue;
      }
      const std::span<std::byte> staged =
          m.direct && forward() ? std::span<std::byte>{} : buffer(m);
      if (m.direct) {
        for_each_piece(m, {}, [&](const Piece& p) {
          comm_.post_receive({forward() ? place(m, p) : &staged[p.packed], p.size}, m.peer,
                             tag_ + m.side, &requests_);
        });
      } else {
        comm_.post_receive(staged, m.peer, tag_ + m.side, &requests_);
      }
    }
    for (Message& m : outgoing) {
      if (m.peer == comm_.rank()) {
        continue;
      }
      measure(m);
      if (size(m) == 0) {
        continue;
      }
      if (m.direct) {
        for_each_piece(m, {}, [&](const Piece& p) {
          comm_.post_send({place(m, p), p.size}, m.peer, tag_ + m.side, &requests_);
        });
      } else {
        const std::span<std::byte> staged = buffer(m);
        on_all_threads(
            m, [&](const Piece& p) { std::memcpy(&staged[p.packed], place(m, p), p.size); });
        comm_.post_send(staged, m.peer, tag_ + m.side, &requests_);
      }
    }
  }

  void deliver(std::vector<Message>& outgoing, const std::vector<Message>& incoming) const {
    for (const Message& m : incoming) {
      const Message* own = m.peer == comm_.rank() ? &*find(outgoing, m.peer, m.side) : nullptr;
      if (size(m) == 0 || (own == nullptr && m.direct && forward())) {
        continue;
      }
      on_all_threads(m, [&](const Piece& p) {
        const std::byte* from = own != nullptr ? place(*own, p) : &m.buffer[p.packed];
        if (forward()) {
          std::memcpy(place(m, p), from, p.size);
        } else {
          payload_.combine(payload_.function, from, place(m, p), p.size);
        }
      });
    }
  }

  Communicator comm_;
  std::vector<Stage> stages_;
  std::size_t least_direct_ = 0;

  std::vector<void*> arrays_;
  Payload payload_;
  Requests requests_;
  int tag_ = 0;
  std::size_t stage_ = 0;
  bool posted_ = false;
};

}  // namespace cellfmm::detail
