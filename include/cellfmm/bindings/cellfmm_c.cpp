#include <exception>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <variant>

#include "cellfmm/bindings/cellfmm.h"
#include "cellfmm/solver/coulomb_solver.hpp"

using namespace cellfmm;

struct cellfmm_solver {  // NOLINT(readability-identifier-naming)
  Communicator comm;
  std::variant<CoulombSolver<double>, CoulombSolver<float>> solver;
};

namespace {

thread_local std::string last_message;

template <class Work>
int guarded(const Work& work) {
  try {
    last_message.clear();
    work();
    return CELLFMM_OK;
  } catch (const Error& error) {
    last_message = error.what();
    return CELLFMM_BAD_INPUT;
  } catch (const std::exception& error) {
    last_message = error.what();
    return CELLFMM_FAILED;
  }
}

template <class Work>
int with_solver(cellfmm_solver* handle, const Work& work) {
  return guarded([&] {
    require(handle != nullptr, "the solver has not been created");
    std::visit(work, handle->solver);
  });
}

Box box_of(const Communicator& comm, const cellfmm_box* box) {
  comm.agree(box == nullptr ? "the box is null" : "");
  Box result;
  for (int k = 0; k < 3; ++k) {
    result.vectors[k] = {box->vectors[k][0], box->vectors[k][1], box->vectors[k][2]};
    result.is_periodic[k] = box->periodic[k] != 0;
  }
  return result;
}

/// Turns the untyped arrays of one call into views. Null gives no array.
struct Views {
  const cellfmm_input& layout;

  template <class Void, class Make>
  auto typed(Void* data, const Make& make) const {
    constexpr bool is_const = std::is_const_v<Void>;
    return layout.is_float != 0
               ? make(static_cast<std::conditional_t<is_const, const float, float>*>(data))
               : make(static_cast<std::conditional_t<is_const, const double, double>*>(data));
  }

  template <class Void>
  BasicNumbers<Void> numbers(Void* data, std::size_t count) const {
    return typed(data, [&](auto* p) {
      return p != nullptr ? BasicNumbers<Void>{p, count} : BasicNumbers<Void>{};
    });
  }

  template <class Void>
  BasicVectors<Void> vectors(Void* data, std::size_t count) const {
    return typed(data, [&]<class T>(T* p) -> BasicVectors<Void> {
      if (p == nullptr) {
        return {};
      }
      return layout.in_columns != 0 ? Strided3<T>{{p, p + count, p + 2 * count}, count, 1}
                                    : interleaved(p, count);
    });
  }
};

const char* problem_with(const cellfmm_input* in, const cellfmm_output* out) {
  if (in == nullptr || out == nullptr) {
    return "the input or the output is null";
  }
  if (in->count < 0 || in->pair_count < 0 || in->probe_count < 0) {
    return "a count is negative";
  }
  const bool missing = (in->count > 0 && (in->positions == nullptr || in->charges == nullptr)) ||
                       (in->pair_count > 0 && in->pairs == nullptr) ||
                       (in->probe_count > 0 && in->probes == nullptr);
  return missing ? "an array is null, though its count is not zero" : "";
}

cellfmm_result result_of(const SolverResult& r) {
  cellfmm_result out{r.energy,      {}, r.force_scale, r.error_bound, {}, r.layout.depth,
                     r.layout.order};
  for (int a = 0; a < 3; ++a) {
    out.cells[a] = r.layout.cells[a];
    for (int b = 0; b < 3; ++b) {
      out.virial[a][b] = r.virial[a][b];
    }
  }
  return out;
}

}  // namespace

int cellfmm_create(MPI_Comm comm, const cellfmm_box* box, const cellfmm_options* options,
                   cellfmm_solver** solver) {
  return guarded([&] {
    require(solver != nullptr, "there is no place for the solver");
    *solver = nullptr;
    const cellfmm_options given = options != nullptr ? *options : cellfmm_options{};
    const auto unless_zero = [](double value) {
      return value != 0 ? std::optional{value} : std::nullopt;
    };
    const SolverOptions chosen{unless_zero(given.tolerance), unless_zero(given.force_error),
                               given.vacuum != 0};
    const Communicator ranks{comm};
    ranks.require_same(given.single_precision != 0 ? "single" : "double", "the precision");
    const Box first = box_of(ranks, box);
    *solver = given.single_precision != 0
                  ? new cellfmm_solver{ranks, CoulombSolver<float>{ranks, first, chosen}}
                  : new cellfmm_solver{ranks, CoulombSolver<double>{ranks, first, chosen}};
  });
}

int cellfmm_create_fortran(MPI_Fint comm, const cellfmm_box* box, const cellfmm_options* options,
                           cellfmm_solver** solver) {
  return cellfmm_create(MPI_Comm_f2c(comm), box, options, solver);
}

int cellfmm_set_box(cellfmm_solver* solver, const cellfmm_box* box) {
  return with_solver(solver, [&](auto& s) { s.set_box(box_of(solver->comm, box)); });
}

int cellfmm_solve(cellfmm_solver* solver, const cellfmm_input* input, const cellfmm_output* output,
                  cellfmm_result* result) {
  static_assert(sizeof(cellfmm_pair) == sizeof(ScaledCharges));
  return with_solver(solver, [&](auto& s) {
    solver->comm.agree(problem_with(input, output));
    const Views as{*input};
    const auto count = static_cast<std::size_t>(input->count);
    const auto probes = static_cast<std::size_t>(input->probe_count);
    const auto ids = [&](const std::int64_t* p) { return std::span{p, p != nullptr ? count : 0}; };
    const SolverResult solved = s.solve(
        {as.vectors(input->positions, count),
         as.numbers(input->charges, count),
         ids(input->groups),
         ids(input->ids),
         {reinterpret_cast<const ScaledCharges*>(input->pairs),
          static_cast<std::size_t>(input->pair_count)},
         as.vectors(input->probes, probes)},
        {as.vectors(output->forces, count), as.numbers(output->potentials, count),
         as.vectors(output->probe_fields, probes), as.numbers(output->probe_potentials, probes),
         output->energy != 0, output->virial != 0});
    if (result != nullptr) {
      *result = result_of(solved);
    }
  });
}

int cellfmm_measure_error(cellfmm_solver* solver, int64_t samples, double* error) {
  return with_solver(solver, [&](auto& s) {
    const double measured = s.measure_error(samples);
    if (error != nullptr) {
      *error = measured;
    }
  });
}

void cellfmm_destroy(cellfmm_solver* solver) { delete solver; }

const char* cellfmm_message() { return last_message.c_str(); }
