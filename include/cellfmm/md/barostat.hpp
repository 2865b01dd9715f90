#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cellfmm/core/random.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/group_sweep.hpp"

namespace cellfmm {

struct BarostatOptions {
  double pressure = 1;              ///< bar
  double coupling_time = 2;         ///< ps
  double compressibility = 4.5e-5;  ///< 1/bar. A guess will do: it only scales the coupling time.
  bool semi_isotropic = false;      ///< Whether z changes apart from x and y.
};

/// A change of the box.
struct Stretch {
  Vec3d factors{1, 1, 1};  ///< Along x, y and z.
  double work = 0;         ///< The energy that it adds, to first order, in kJ/mol.

  [[nodiscard]] bool is_none() const { return factors == Vec3d{1, 1, 1}; }
};

/// Stochastic cell rescaling, of Bernetti and Bussi (2020). Together with a thermostat it samples
/// the isothermal-isobaric ensemble. It has no state.
class Barostat {
 public:
  Barostat(const BarostatOptions& options, std::uint64_t seed) : options_(options), seed_(seed) {
    require(std::isfinite(options.pressure), "the pressure must be finite");
    require(options.coupling_time > 0, "the barostat's coupling time must be positive");
    require(options.compressibility > 0 && std::isfinite(options.compressibility),
            "the compressibility must be positive");
  }

  /// What the box does in `elapsed` ps, which must be short beside the coupling time. `pressure`
  /// is the system's; if isotropic, only its trace counts. `step` keys the random numbers.
  [[nodiscard]] Stretch stretch(const Mat3& pressure, double volume, double temperature,
                                std::int64_t step, double elapsed) const {
    Random random({.seed = seed_, .step = step, .stream = RandomStream::barostat});
    const double mobility = options_.compressibility * elapsed / options_.coupling_time / 3;
    const double thermal = units::boltzmann * temperature / (volume * units::bar);
    Stretch result;
    const auto couple = [&](Range axes) {
      double sum = 0;
      for (int a = axes.begin; a < axes.end; ++a) {
        sum += pressure[a][a];
      }
      const double strain = mobility * (sum / axes.size() - options_.pressure) +
                            std::sqrt(2 * thermal * mobility / axes.size()) * random.normal();
      const double limited = std::clamp(strain, -most_strain, most_strain);
      for (int a = axes.begin; a < axes.end; ++a) {
        result.factors[a] = std::exp(limited);
      }
      result.work -= sum * units::bar * volume * limited;
    };
    if (options_.semi_isotropic) {
      couple({0, 2});
      couple({2, 3});
    } else {
      couple({0, 3});
    }
    return result;
  }

 private:
  /// Only a start far from equilibrium asks for more at once, and would not survive it.
  static constexpr double most_strain = 0.01;

  BarostatOptions options_;
  std::uint64_t seed_;
};

/// Multiplies positions by `factors` and divides velocities by them. A group with constraints keeps
/// its shape, and only its centre of mass is changed. Follow it with `Domain::resort` in the new
/// box. It sends nothing.
inline void stretch_atoms(const Topology& topology, Atoms& atoms, const Vec3d& factors) {
  const Mat3 growth = Mat3::diagonal(factors) - Mat3::identity();
  const Mat3 slowing = inverse(Mat3::diagonal(factors)) - Mat3::identity();
  const auto move_as_one = [&](Range body) {
    double mass = 0;
    Vec3d moment{};
    Vec3d momentum{};
    for (int i = body.begin; i < body.end; ++i) {
      const double m = topology.kinds[atoms.kind[i]].mass;
      mass += m;
      moment += atoms.position[i] * m;
      momentum += atoms.velocity[i] * m;
    }
    const double weight = mass > 0 ? 1 / mass : 0;
    const Vec3d shift = moment * growth * weight;
    const Vec3d change = momentum * slowing * weight;
    for (int i = body.begin; i < body.end; ++i) {
      atoms.position[i] += shift;
      atoms.velocity[i] += atoms.inverse_mass[i] > 0 ? change : Vec3d{};
    }
  };
  parallel([&](Worker worker) {
    for_each_group(topology, atoms, worker, [&](Range group) {
      const bool is_rigid = topology.kinds[atoms.kind[group.begin]].constrained_group >= 0;
      const int size = is_rigid ? group.size() : 1;
      for (int first = group.begin; first < group.end; first += size) {
        move_as_one({first, first + size});
      }
    });
  });
}

}  // namespace cellfmm
