#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "cellfmm/pair/short_range.hpp"
#include "dynamics/rig.hpp"

namespace cellfmm::test {
namespace {

/// The energy within the cutoff, as the literature gives each ending.
PairLaw ended_lj(LjEnd end, double on, double off) {
  return [=](const LjCoefficients& c, double r) {
    const auto force_switched = [&](int n) {
      return r < on ? std::pow(r, -n) - std::pow(on * off, -n / 2)
                    : std::pow(off, n / 2) / (std::pow(off, n / 2) - std::pow(on, n / 2)) *
                          std::pow(std::pow(r, -n / 2) - std::pow(off, -n / 2), 2);
    };
    const double cubic = std::pow(off * off - r * r, 2) * (off * off + 2 * r * r - 3 * on * on) /
                         std::pow(off * off - on * on, 3);
    switch (end) {
      case LjEnd::shift:
        return plain_lj(c, r) - plain_lj(c, off);
      case LjEnd::switch_energy:
        return plain_lj(c, r) * (r < on ? 1 : cubic);
      case LjEnd::switch_force:
        return c.c12 * force_switched(12) - c.c6 * force_switched(6);
      default:
        return plain_lj(c, r);
    }
  };
}

/// What a law leaves out of the plain potential in a uniform fluid, by quadrature.
Tally left_out(const System& system, const PairLaw& law, double cutoff) {
  const ForceField& field = system.force_field;
  LjCoefficients sum;
  for (const int a : system.lj_types) {
    for (const int b : system.lj_types) {
      sum.c12 += field.lj[a * field.lj_types + b].c12;
      sum.c6 += field.lj[a * field.lj_types + b].c6;
    }
  }
  // Within 0.3 nm the difference is a constant, which rounding would swamp.
  constexpr double inner = 0.3;
  constexpr int steps = 20000;
  double energy = (plain_lj(sum, inner) - law(sum, inner)) * std::pow(inner, 3) / 3, virial = 0;
  const auto add = [&](double r, double dr, bool within) {
    const auto lack = [&](double h) {
      return plain_lj(sum, r + h) - (within ? law(sum, r + h) : 0);
    };
    energy += lack(0) * r * r * dr;
    virial -= slope_of(lack, 1e-5 * r) * r * r * r * dr;
  };
  for (int k = 0; k < steps; ++k) {
    const double t = (k + 0.5) / steps;
    add(inner + t * (cutoff - inner), (cutoff - inner) / steps, true);
    add(cutoff / t, cutoff / (t * t) / steps, false);
  }
  const double factor = 2 * std::numbers::pi / system.box.volume();
  return {factor * energy, Mat3::identity() * (factor * virial / 3)};
}

/// A user's potential, with another number of parameters: E = a (1 - r^2)^2 + b r^2 + c.
struct Quartic {
  static constexpr int parameter_count = 3;

  static std::array<double, 3> parameters(const LjCoefficients& c) {
    return {1e6 * c.c12, 1e3 * c.c6, -10 * c.c6};
  }
  [[nodiscard]] std::array<double, 3> parameters(int a, int b) const {
    return parameters(field.lj[a * field.lj_types + b]);
  }

  template <class B>
  [[nodiscard]] auto law() const {
    return [](const B& r2, const std::array<B, 3>& p) {
      const B gap = B(1) - r2;
      return PairValue<B>{p[0] * gap * gap + p[1] * r2 + p[2], B(4) * p[0] * gap - B(2) * p[1]};
    };
  }

  ForceField field;
};

/// Soft spheres, E = 100 (d^2 - r^2)^2 within d, whose d is kept in the table's c6.
struct Spheres {
  static constexpr int parameter_count = 1;

  [[nodiscard]] double reach(int a, int b, double /*fraction*/) const {
    return field.lj[a * field.lj_types + b].c6;
  }
  [[nodiscard]] std::array<double, 1> parameters(int a, int b) const {
    return {std::pow(reach(a, b, 0), 2)};
  }

  template <class B>
  [[nodiscard]] auto law() const {
    return [](const B& r2, const std::array<B, 1>& d2) {
      const B overlap = simd::max(d2[0] - r2, B(0));
      return PairValue<B>{B(100) * overlap * overlap, B(400) * overlap};
    };
  }

  ForceField field;
};

/// What a potential alone gives, on all ranks.
template <class Real, class Potential>
Evaluation short_range(const System& system, double cutoff, const Potential& potential) {
  Setup setup = fixed({3, 3, 3}, 0, 1, cutoff);
  setup.step.layout.cross_rank = GENERATE(CrossRank::returned, CrossRank::recomputed);
  Domain<Real> domain = make_domain<Real>(world(), system, setup);
  Evaluation got;
  ShortRangeForces<Real, Potential>(domain, potential).add_forces(domain, &got.tallies[lj]);
  domain.collect_forces();
  return {by_id(domain, domain.atoms().force), world().sum_members(got.tallies)};
}

}  // namespace

TEST_CASE("Lennard-Jones ends in each of four ways, and the correction makes up the rest") {
  const LjEnd end =
      GENERATE(LjEnd::shift, LjEnd::truncate, LjEnd::switch_energy, LjEnd::switch_force);
  CAPTURE(end);
  System system = tiny_solution();
  std::ranges::fill(system.charges, 0);
  const PairLaw law = ended_lj(end, 0.55, 0.8);
  Evaluation expected = Plain(system).add_bonded().add_pairs(0.8, law).result();
  Setup setup = fixed({2, 2, 2}, 0, 1, 0.8);
  setup.lj = {.end = end, .switch_from = 0.55, .dispersion_correction = false};
  check_close(evaluate<double>(alone(), system, setup), expected, 1e-6, 1e-8, 1e-5);
  check_close(evaluate<float>(alone(), system, setup), expected, 0.05, 0.01, 0.2);

  setup.lj.dispersion_correction = true;
  expected.tallies[lj] += left_out(system, law, 0.8);
  check_close(evaluate<double>(alone(), system, setup), expected, 1e-6, 1e-4, 1e-3);
}

TEST_CASE("A user's own pair potential runs over the same lists", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  const System& system = tiny_solution();
  const Evaluation got = short_range<double>(system, 0.8, Quartic{system.force_field});
  const auto law = [](const LjCoefficients& coefficients, double r) {
    const auto [a, b, c] = Quartic::parameters(coefficients);
    return a * std::pow(1 - r * r, 2) + b * r * r + c;
  };
  check_close(got, Plain(system).add_pairs(0.8, law).result(), 1e-8, 1e-8, 1e-6);
}

TEST_CASE("Small sites in clusters of their own miss no pair within its reach", "[mpi]") {
  if (!few_ranks(3)) {
    return;
  }
  System system = solution();
  ForceField& field = system.force_field;
  const auto radius = [](int type) {
    return type == chain_parts::polar_hydrogen ? 0.15 : type == chain_parts::hydrogen ? 0.2 : 0.4;
  };
  for (int k = 0; k < field.lj_types * field.lj_types; ++k) {
    field.lj[k] = {1, radius(k / field.lj_types) + radius(k % field.lj_types)};
  }
  const auto law = [](const LjCoefficients& c, double r) {
    return 100 * std::pow(std::max(c.c6 * c.c6 - r * r, 0.0), 2);
  };
  check_close(short_range<double>(system, 0.8, Spheres{field}),
              Plain(system).add_pairs(0.8, law).result(), 1e-3, 1e-7, 1e-3);
}

TEST_CASE("Lennard-Jones leaves out of CHARMM's water only what float would lose") {
  System system = solution();
  ForceField& field = system.force_field;
  std::ranges::fill(field.lj, LjCoefficients{});
  constexpr int hydrogen = chain_parts::polar_hydrogen;
  constexpr double sigma = 0.04, epsilon = 0.192;
  field.lj[hydrogen * field.lj_types + hydrogen] = {4 * epsilon * std::pow(sigma, 12),
                                                    4 * epsilon * std::pow(sigma, 6)};
  const LennardJones law{field, 0.9, {.end = LjEnd::truncate}};
  constexpr double rounding = std::numeric_limits<float>::epsilon();
  CHECK(law.reach(hydrogen, hydrogen, rounding) == Approx(0.54).margin(0.01));
  CHECK(law.reach(hydrogen, hydrogen, std::numeric_limits<double>::epsilon()) > 9);
  // With no other type, nothing hides the error. The strongest attraction is 2.4 epsilon / sigma.
  check_close(short_range<float>(system, 0.9, law), Plain(system).add_pairs(0.9, plain_lj).result(),
              5 * rounding * 2.4 * epsilon / sigma, 2e-3, 4e-3);
}

}  // namespace cellfmm::test
