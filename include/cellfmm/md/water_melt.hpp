#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/core/vec.hpp"

/// TIP3P water, of Jorgensen et al. (1983), with the figures that AMBER's files hold.
namespace cellfmm::tip3p {

inline constexpr std::array<double, 3> masses{16.0, 1.008, 1.008};
inline constexpr std::array<double, 3> charges{-0.834, 0.417, 0.417};
inline constexpr double oh_length = 0.09572;
inline constexpr double hh_length = 0.15136;
inline constexpr double bond_constant = 2 * 553e2 * units::kcal;
inline constexpr double c12 = 5.81935564e-7 * units::kcal;
inline constexpr double c6 = 5.94825035e-4 * units::kcal;

}  // namespace cellfmm::tip3p

namespace cellfmm::detail {

/// Whether item k of `all` is among `kept` that are spread evenly over them.
constexpr bool is_kept(std::int64_t k, std::int64_t kept, std::int64_t all) {
  return (k + 1) * kept / all > k * kept / all;
}

/// Melts a lattice of rigid water in a small periodic cube, by rough Langevin dynamics between near
/// neighbours. Only the configuration matters, so the molecules have whatever mass and inertia let
/// them take the longest steps. The cost is quadratic: it is meant for up to a thousand molecules.
class WaterMelt {
 public:
  struct Molecule {
    Vec3d oxygen;
    std::array<Vec3d, 3> sites;  ///< From the oxygen.
    Vec3d move;                  ///< In the last step.
    Vec3d turn;
    Vec3d force;
    Vec3d torque;
  };

  WaterMelt(int count, double edge, std::uint64_t seed)
      : edge_(edge), random_({.seed = seed, .stream = RandomStream::water_box}) {
    place_on_lattice(count);
    for (int step = 0; step < steps; ++step) {
      if (step % steps_per_list == 0) {
        list_neighbours();
      }
      find_forces();
      advance();
    }
  }

  [[nodiscard]] const std::vector<Molecule>& molecules() const { return molecules_; }

 private:
  static constexpr int steps = 60;
  static constexpr int steps_per_list = 10;
  static constexpr double cutoff = 0.5;
  // Chosen so that the full potential energy comes out near that of the liquid at 300 K.
  static constexpr double temperature = 235;

  struct Neighbours {
    int i, j;
    Vec3d image;  // Added to the separation of j from i.
  };

  void place_on_lattice(int count) {
    Int3 n{1, 1, 1};
    for (int axis = 0; product(n) < count; axis = (axis + 1) % 3) {
      ++n[axis];
    }
    const double half_base = tip3p::hh_length / 2;
    const double height = std::sqrt(tip3p::oh_length * tip3p::oh_length - half_base * half_base);
    for (int k = 0; k < product(n); ++k) {
      if (is_kept(k, count, product(n))) {
        const Vec3d axis = random_.direction();
        const Vec3d side = cross(axis, random_.direction());
        const Vec3d half = side * (half_base / norm(side));
        Molecule& molecule = molecules_.emplace_back();
        const Int3 at{k / n.z / n.y, k / n.z % n.y, k % n.z};
        molecule.oxygen = edge_ * Vec3d{(at.x + 0.5) / n.x, (at.y + 0.5) / n.y, (at.z + 0.5) / n.z};
        molecule.sites = {Vec3d{}, height * axis + half, height * axis - half};
      }
    }
  }

  /// Also wraps the oxygens into the cube.
  void list_neighbours() {
    const auto add_if_near = [&](int i, int j, const Vec3d& image) {
      if (norm2(molecules_[j].oxygen - molecules_[i].oxygen + image) < cutoff * cutoff) {
        neighbours_.push_back({i, j, image});
      }
    };
    const auto nearest = [&](double d) { return edge_ * ((2 * d < -edge_) - (2 * d > edge_)); };
    neighbours_.clear();
    for (int i = 0; i < std::ssize(molecules_); ++i) {
      Vec3d& oxygen = molecules_[i].oxygen;
      for (int axis = 0; axis < 3; ++axis) {
        oxygen[axis] -= edge_ * std::floor(oxygen[axis] / edge_);
      }
      for (int j = 0; j < i; ++j) {
        const Vec3d d = molecules_[j].oxygen - oxygen;
        if (edge_ > 2 * cutoff) {
          add_if_near(i, j, {nearest(d.x), nearest(d.y), nearest(d.z)});
        } else {
          for (int k = 0; k < 27; ++k) {
            add_if_near(i, j, edge_ * vec_cast<double>(Int3{k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1}));
          }
        }
      }
    }
  }

  void find_forces() {
    for (Molecule& molecule : molecules_) {
      molecule.force = molecule.torque = {};
    }
    for (const auto& [i, j, image] : neighbours_) {
      Molecule &a = molecules_[i], &b = molecules_[j];
      const Vec3d between = b.oxygen - a.oxygen + image;
      const double r2 = 1 / norm2(between), r6 = r2 * r2 * r2;
      Vec3d force = between * ((12 * tip3p::c12 * r6 - 6 * tip3p::c6) * r6 * r2);
      Vec3d torque{};  // On a, about its oxygen.
      for (int s = 0; s < 3; ++s) {
        Vec3d field{};
        for (int t = 0; t < 3; ++t) {
          const Vec3d d = between + b.sites[t] - a.sites[s];
          const double d2 = norm2(d);
          field += d * (tip3p::charges[t] / (d2 * std::sqrt(d2)));
        }
        const Vec3d push = field * (units::coulomb * tip3p::charges[s]);
        force += push;
        torque -= cross(a.sites[s], push);
      }
      a.force -= force;
      b.force += force;
      a.torque += torque;
      b.torque -= torque + cross(between, force);  // The pair keeps its angular momentum.
    }
  }

  /// `mobility` is the square of the time step over the mass or the inertia.
  void accelerate(Vec3d& move, const Vec3d& force, double mobility, double limit) {
    constexpr double memory = 0.85;
    const double noise =
        std::sqrt(3 * (1 - memory * memory) * units::boltzmann * temperature * mobility);
    move = move * memory + force * mobility +
           noise * Vec3d{random_.uniform(-1, 1), random_.uniform(-1, 1), random_.uniform(-1, 1)};
    move *= std::min(1.0, limit / norm(move));  // The lattice may start with clashes.
  }

  void advance() {
    for (Molecule& molecule : molecules_) {
      accelerate(molecule.move, molecule.force, 1e-5, 0.015);
      accelerate(molecule.turn, molecule.torque, 3e-3, 0.4);
      molecule.oxygen += molecule.move;
      const Vec3d half = molecule.turn / 2;  // Cayley's form of a rotation is exactly rigid.
      for (Vec3d& site : molecule.sites) {
        site += cross(half, site + cross(half, site)) * (2 / (1 + norm2(half)));
      }
    }
  }

  double edge_;
  Random random_;
  std::vector<Molecule> molecules_;
  std::vector<Neighbours> neighbours_;
};

}  // namespace cellfmm::detail
