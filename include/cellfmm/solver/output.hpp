#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cellfmm/solver/intake.hpp"

namespace cellfmm::detail {

/// What any rank has asked for, beside fields.
struct Wanted {
  bool potentials = false;
  bool energy = false;
  bool virial = false;
};

/// Throws on all ranks if an array has the wrong length. Collective.
inline Wanted read_wishes(const Communicator& comm, const Intake& intake, const SolverOutput& out) {
  const std::size_t charges = intake.charge_count;
  const std::size_t probes = intake.size() - charges;
  const auto fits = [](const auto& array, std::size_t size) {
    return !array.given() || array.size() == size;
  };
  std::array<std::int64_t, 4> flags{
      out.potentials.given() || out.probe_potentials.given(), out.energy || out.virial, out.virial,
      !(fits(out.forces, charges) && fits(out.potentials, charges) &&
        fits(out.probe_fields, probes) && fits(out.probe_potentials, probes))};
  comm.max(std::span<std::int64_t>{flags});
  require(flags[3] == 0, "an output array does not have the length of its input");
  return {flags[0] != 0, flags[1] != 0, flags[2] != 0};
}

/// Overwrites the arrays that are given, from the `FieldValue` that `value_at(point)` returns.
template <class Value>
void write_output(const Intake& intake, const SolverOutput& out, const Value& value_at) {
  parallel([&](Worker worker) {
    const Range mine = worker.share(intake.size());
    for (int i = mine.begin; i < mine.end; ++i) {
      const FieldValue value = value_at(i);
      const bool is_probe = i >= intake.charge_count;
      const int k = is_probe ? i - intake.charge_count : i;
      if (const MutableVectors& vectors = is_probe ? out.probe_fields : out.forces;
          vectors.given()) {
        vectors.set(k, value.field * (is_probe ? 1 : intake.charges[i]));
      }
      if (const MutableNumbers& numbers = is_probe ? out.probe_potentials : out.potentials;
          numbers.given()) {
        numbers.set(k, value.potential);
      }
    }
  });
}

}  // namespace cellfmm::detail
