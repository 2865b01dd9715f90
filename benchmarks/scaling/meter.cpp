#include "scaling/meter.hpp"

#include <malloc.h>
#include <mpi.h>
#include <simgrid/actor.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>
#include <utility>

#include "cellfmm/core/timers.hpp"

namespace cellfmm::bench {
namespace {

/// Off while a meter allocates for itself, and before and after the simulation.
bool counting = false;

void* counted(void* memory, int sign) {
  if (counting && memory != nullptr) {
    Meter& meter = Meter::mine();
    meter.heap_bytes += sign * static_cast<std::int64_t>(malloc_usable_size(memory));
    meter.allocations += sign > 0 ? 1 : 0;
  }
  return memory;
}

void* allocate(std::size_t size, std::size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof memory), size) != 0) {
    throw std::bad_alloc();
  }
  return counted(memory, 1);
}

enum Call { send, receive, wait, test, reduce, whole_section };

template <class Function, class... Arguments>
int metered(Call call, Function function, Arguments... arguments) {
  Meter& meter = Meter::mine();
  meter.pause(call, call != wait && call != test);
  const int status = function(arguments...);
  meter.resume();
  return status;
}

}  // namespace

Meter& Meter::mine() {
  constexpr std::size_t most_ranks = 1 << 16;
  static auto* const meters = new std::array<Meter, most_ranks>;  // It outlives every rank.
  counting = true;
  return (*meters)[sg_actor_self() != nullptr ? sg_actor_self_get_pid() % most_ranks : 0];
}

double Meter::least(int call, double seconds) {
  counting = false;
  double& known = least_.try_emplace({block_, section_, posts_, call}, seconds).first->second;
  counting = true;
  return known = std::min(known, seconds);
}

void Meter::begin(int block) {
  block_ = block;
  section_ = 0;
  total_ = 0;
  resume();
}

void Meter::mark() {
  close_section();
  ++section_;
  resume();
}

void Meter::pause(int call, bool posts) {
  if (block_ >= 0) {
    const double seconds = wall_time() - since_;
    const double charge = least(call, seconds);
    measured_ += seconds;
    charged_ += charge;
    // The polls after a post are told apart too: some follow it at once, and some a cell's work.
    constexpr int most_polls = 1 << 16;
    posts_ = posts ? (posts_ / most_polls + 1) * most_polls : posts_ + (call == Call::test ? 1 : 0);
    owed_ += charge;
    if (call != Call::receive) {  // Each charge slows the simulator, and a send or a wait follows.
      smpi_execute(std::exchange(owed_, 0));
    }
  }
}

void Meter::resume() { since_ = block_ >= 0 ? wall_time() : 0; }

// How often a rank polls varies, so the last stretch makes up the section's own least time.
void Meter::close_section() {
  const double seconds = measured_ + wall_time() - since_;
  posts_ = 0;
  const double whole = std::max(least(whole_section, seconds), charged_);
  owed_ += whole - charged_;
  total_ += whole;
  measured_ = charged_ = 0;
}

double Meter::end() {
  close_section();
  block_ = -1;
  smpi_execute(std::exchange(owed_, 0));
  return total_;
}

}  // namespace cellfmm::bench

using namespace cellfmm::bench;

// NOLINTBEGIN(readability-identifier-naming): MPI and the linker fix these names.
extern "C" {

int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return metered(Call::send, PMPI_Isend, data, count, type, peer, tag, comm, request);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return metered(Call::receive, PMPI_Irecv, data, count, type, peer, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  return metered(Call::wait, PMPI_Waitall, count, requests, statuses);
}

int MPI_Testall(int count, MPI_Request* requests, int* done, MPI_Status* statuses) {
  return metered(Call::test, PMPI_Testall, count, requests, done, statuses);
}

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm comm) {
  return metered(Call::reduce, PMPI_Allreduce, from, to, count, type, operation, comm);
}

void* __real_calloc(std::size_t count, std::size_t size);
void __real_free(void* memory);
void* __wrap_calloc(std::size_t count, std::size_t size) {
  return counted(__real_calloc(count, size), 1);
}
void __wrap_free(void* memory) { __real_free(counted(memory, -1)); }
}
// NOLINTEND(readability-identifier-naming)

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return counted(std::malloc(size), 1);
}
void operator delete(void* memory) noexcept { __wrap_free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { __wrap_free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { __wrap_free(memory); }
