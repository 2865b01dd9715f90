#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/reference/ewald.hpp"

// A force field evaluated as it is written down, with no cells, lists, groups or SIMD. Only
// energies are spelt out; forces are their numerical derivatives.
namespace cellfmm::test {

enum Part { bond, angle, dihedral, lj, coulomb, parts };

struct Evaluation {
  std::vector<Vec3d> forces;  ///< By id.
  std::array<Tally, parts> tallies;

  [[nodiscard]] Tally total() const {
    Tally sum;
    for (const Tally& tally : tallies) {
      sum += tally;
    }
    return sum;
  }
};

/// f'(0), from five points.
template <class F>
double slope_of(const F& f, double h) {
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

/// The energy of a pair within the cutoff.
using PairLaw = std::function<double(const LjCoefficients&, double r)>;

inline double plain_lj(const LjCoefficients& c, double r) {
  const double r6 = r * r * r * r * r * r;
  return (c.c12 / r6 - c.c6) / r6;
}

inline PairLaw shifted_lj(double cutoff) {
  return [=](const LjCoefficients& c, double r) {
    return plain_lj(c, r) - (cutoff > 0 ? plain_lj(c, cutoff) : 0);
  };
}

/// Molecules must be whole.
class Plain {
 public:
  explicit Plain(const System& system)
      : system_(system),
        field_(system.force_field),
        result_{std::vector<Vec3d>(system.size()), {}} {}

  [[nodiscard]] const Evaluation& result() const { return result_; }

  Plain& add_bonded() {
    const auto harmonic = [](const Harmonic& h, double x) {
      return h.k / 2 * std::pow(x - h.rest, 2);
    };
    for (const auto* bonds : {&system_.bonds, &system_.bonds_to_hydrogen}) {
      add_terms(*bonds, bond, [&](int type, const auto& x) {
        return harmonic(field_.bonds[type], norm(x[1] - x[0]));
      });
    }
    add_terms(system_.angles, angle, [&](int type, const auto& x) {
      const Vec3d a = x[0] - x[1], b = x[2] - x[1];
      return harmonic(field_.angles[type], std::atan2(norm(cross(a, b)), dot(a, b)));
    });
    add_terms(system_.torsions, dihedral, [&](int type, const auto& x) {
      const Vec3d a = x[1] - x[0], b = x[2] - x[1], c = x[3] - x[2];
      const double phi = std::atan2(norm(b) * dot(a, cross(b, c)), dot(cross(a, b), cross(b, c)));
      const Torsion& t = field_.torsions[type];
      return t.k * (1 + std::cos(t.periodicity * phi - t.phase));
    });
    return add_scaled_lj();
  }

  /// Of the 1-4 pairs.
  Plain& add_scaled_lj() {
    add_terms(system_.scaled_pairs, lj, [&](int type, const auto& x) {
      return plain_lj(field_.scaled_pairs[type].lj, norm(x[1] - x[0]));
    });
    return *this;
  }

  /// All pairs and all their images within the cutoff, of which 0 means none.
  Plain& add_pairs(double cutoff, const PairLaw& law) {
    std::set<std::array<std::int64_t, 2>> excluded;
    for (const auto& [a, b] : system_.exclusions) {
      excluded.insert({{a, b}, {b, a}});
    }
    Int3 reach{};
    for (int axis = 0; axis < system_.box.periodic_axes(); ++axis) {
      reach[axis] =
          static_cast<int>(std::lround(cutoff / face_distance(system_.box.vectors, axis)));
    }
    const MinimumImage nearest(system_.box);
    for (std::int64_t i = 0; i < system_.size(); ++i) {
      for (std::int64_t j = 0; j <= i; ++j) {
        const auto& c = field_.lj[system_.lj_types[i] * field_.lj_types + system_.lj_types[j]];
        const Vec3d direct = system_.positions[i] - system_.positions[j];
        CellBox::around_origin(c.c12 == 0 ? Int3{} : reach).for_each([&](const Int3& image) {
          const Vec3d d = nearest(direct) + vec_cast<double>(image) * system_.box.vectors;
          const double r = norm(d);
          const bool left_out = norm(d - direct) < 1e-9 && (i == j || excluded.contains({i, j}));
          if (c.c12 != 0 && !left_out && (r < cutoff || cutoff == 0)) {
            const double share = i == j ? 0.5 : 1;
            const Vec3d f =
                d * (-share / r * slope_of([&](double h) { return law(c, r + h); }, 1e-5));
            result_.forces[i] += f;
            result_.forces[j] -= f;
            result_.tallies[lj] += {share * law(c, r), outer(d, f)};
          }
        });
      }
    }
    return *this;
  }

  /// The full sum, and then the excluded and scaled pairs put right.
  Plain& add_coulomb() {
    const reference::Result sum =
        reference::coulomb(system_.box, system_.positions, system_.charges);
    for (std::int64_t i = 0; i < system_.size(); ++i) {
      result_.forces[i] += sum.forces[i] * units::coulomb;
    }
    result_.tallies[coulomb] += {sum.energy * units::coulomb, sum.virial * units::coulomb};
    const auto add = [&](const std::array<std::int64_t, 2>& pair, double scale) {
      const auto [i, j] = pair;
      const Vec3d d = system_.positions[i] - system_.positions[j];
      const double energy =
          scale * units::coulomb * system_.charges[i] * system_.charges[j] / norm(d);
      const Vec3d f = d * (energy / norm2(d));
      result_.forces[i] += f;
      result_.forces[j] -= f;
      result_.tallies[coulomb] += {energy, outer(d, f)};
    };
    for (const auto& pair : system_.exclusions) {
      add(pair, -1);
    }
    for (const auto& [pair, type] : system_.scaled_pairs) {
      add(pair, field_.scaled_pairs[type].coulomb_scale);
    }
    return *this;
  }

 private:
  template <int N, class Energy>
  void add_terms(const std::vector<Term<N>>& terms, Part part, const Energy& energy) {
    for (const Term<N>& term : terms) {
      std::array<Vec3d, N> x;
      for (int a = 0; a < N; ++a) {
        x[a] = system_.positions[term.atoms[a]] - system_.positions[term.atoms[0]];
      }
      result_.tallies[part].energy += energy(term.type, x);
      for (int k = 0; k < 3 * N; ++k) {
        const auto moved = [&](double h) {
          std::array<Vec3d, N> y = x;
          y[k / 3][k % 3] += h;
          return energy(term.type, y);
        };
        const Vec3d f = Mat3::identity()[k % 3] * -slope_of(moved, 2e-5);
        result_.forces[term.atoms[k / 3]] += f;
        result_.tallies[part].virial += outer(x[k / 3], f);
      }
    }
  }

  const System& system_;
  const ForceField& field_;
  Evaluation result_;
};

/// Everything, with Lennard-Jones shifted and no dispersion correction.
inline Evaluation evaluate_plainly(const System& system, double cutoff) {
  return Plain(system).add_bonded().add_pairs(cutoff, shifted_lj(cutoff)).add_coulomb().result();
}

}  // namespace cellfmm::test
