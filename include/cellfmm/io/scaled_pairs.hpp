#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "cellfmm/md/system.hpp"

namespace cellfmm::detail {

/// Appends scaled pairs to a system that has none. Those with the same parameters share a type.
class ScaledPairAdder {
 public:
  explicit ScaledPairAdder(System& system) : system_(system) {}

  /// `table` is laid out as `ForceField::lj`.
  void add(const std::array<std::int64_t, 2>& atoms, double coulomb_scale, double lj_scale,
           const std::vector<LjCoefficients>& table) {
    ForceField& field = system_.force_field;
    const std::int64_t row = system_.lj_types[atoms[0]];
    const auto [c12, c6] = table[row * field.lj_types + system_.lj_types[atoms[1]]];
    const ScaledPair pair{coulomb_scale, {c12 * lj_scale, c6 * lj_scale}};
    const auto [type, is_new] = types_.try_emplace({pair.coulomb_scale, pair.lj.c12, pair.lj.c6},
                                                   static_cast<int>(types_.size()));
    if (is_new) {
      field.scaled_pairs.push_back(pair);
    }
    system_.scaled_pairs.push_back({atoms, type->second});
  }

 private:
  System& system_;
  std::map<std::array<double, 3>, int> types_;
};

}  // namespace cellfmm::detail
