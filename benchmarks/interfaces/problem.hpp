#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/random.hpp"
#include "cellfmm/io/xyz.hpp"
#include "cellfmm/solver/types.hpp"

namespace cellfmm::bench {

struct Feature {
  std::string_view name;
  Periodicity periodic{true, true, true};
  bool molecules = false;  ///< Each is a group of two charges, which are an excluded pair.
  bool probes = false;     ///< One for ten charges.
  bool reshapes = false;   ///< Whether each solve has another shape of box.

  [[nodiscard]] bool suits_program() const { return !molecules && !probes && !reshapes; }
};

/// A molten salt: ions near the sites of a lattice, in random order, in a box of unequal edges.
struct Problem {
  Problem(const Int3& sites, const Feature& feature)
      : frame{Box{Mat3::diagonal(vec_cast<double>(sites)), feature.periodic}} {
    Random random({.seed = 1});
    std::vector<Int3> shuffled;
    CellBox{{0, 0, 0}, sites}.for_each([&](const Int3& site) {
      shuffled.push_back(site);
      const double other = random.uniform() * static_cast<double>(shuffled.size() - 1);
      std::swap(shuffled.back(), shuffled[static_cast<std::size_t>(other)]);
    });
    const auto add = [&](const Vec3d& position, double charge) {
      frame.species.emplace_back("X");
      frame.positions.push_back(position);
      charges.push_back(charge);
    };
    for (const Int3& site : shuffled) {
      const Vec3d position = vec_cast<double>(site) + 0.3 * random.direction();
      const bool even = (site.x + site.y + site.z) % 2 == 0;
      const std::int64_t id = std::ssize(charges);
      if (!feature.molecules) {
        add(position, even ? 1 : -1);
      } else if (even) {
        add(position, 1);
        add(position + 0.3 * random.direction(), -1);
        groups.insert(groups.end(), 2, id);
        pairs.push_back({id, id + 1, 0});
      }
      if (feature.probes && id % 10 == 0) {
        probes.push_back(vec_cast<double>(site) + Vec3d{0.5, 0.5, 0.5});
      }
    }
    frame.set_column("charge", charges);
  }

  XyzFrame frame;
  std::vector<double> charges;
  std::vector<std::int64_t> groups;
  std::vector<ScaledCharges> pairs;
  std::vector<Vec3d> probes;
};

}  // namespace cellfmm::bench
