#include "cellfmm/reference/ewald.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <span>
#include <vector>

#include "support/catch.hpp"

namespace cellfmm::test::ewald {

using reference::coulomb;
using reference::coulomb_at;
using reference::rms;
using reference::rms_difference;

const Mat3 skewed{{{{1.1, 0.1, -0.2}, {0.4, 1.3, 0.1}, {-0.3, 0.5, 0.9}}}};

struct Sample {
  Box box;
  std::vector<Vec3d> positions{};
  std::vector<double> charges{};

  [[nodiscard]] reference::Result solve(const reference::Options& options = {}) const {
    return coulomb(box, positions, charges, options);
  }
};

/// Charges in and around a box, periodic along the axes whose bits are set in `axes`. They are
/// neutral only where they must be.
Sample random_sample(int axes, int count, const Mat3& vectors = skewed) {
  Sample sample{{vectors, {(axes & 1) != 0, (axes & 2) != 0, (axes & 4) != 0}}};
  std::mt19937 engine(axes);
  std::uniform_real_distribution<double> uniform(-0.5, 1.0);
  double net = 0;
  for (int i = 0; i < count; ++i) {
    sample.positions.push_back(Vec3d{uniform(engine), uniform(engine), uniform(engine)} * vectors);
    net += sample.charges.emplace_back(uniform(engine));
  }
  if (sample.box.periodic_axes() % 3 != 0) {
    sample.charges[0] -= net;
  }
  return sample;
}

void check_same(const reference::Result& a, const reference::Result& b, double tolerance) {
  CHECK(rms_difference(a.potentials, b.potentials) <= tolerance * rms(b.potentials));
  CHECK(rms_difference(a.forces, b.forces) <= tolerance * rms(b.forces));
  CHECK(rms_difference(a.virial.rows, b.virial.rows) <= tolerance * rms(b.virial.rows));
  CHECK(std::abs(a.energy - b.energy) <= tolerance * rms(b.virial.rows));
}

/// The derivative at 0, to fourth order.
template <class Function>
double derivative(const Function& f) {
  constexpr double h = 1e-4;
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

TEST_CASE("Lattices have their Madelung constants") {
  const auto madelung = [](const Box& box, const Vec3d& anion) {
    const auto result = Sample{box, {{0, 0, 0}, anion}, {1, -1}}.solve();
    CHECK(rms(result.forces) < 1e-12);
    return -result.energy * norm(anion);
  };
  const auto near = [](double value) { return Approx(value).epsilon(1e-12); };
  const Mat3 face_centred{{{{1, 1, 0}, {1, -1, 0}, {1, 0, 1}}}};
  CHECK(madelung(Box::triclinic(face_centred), {1, 0, 0}) == near(1.747564594633182));
  CHECK(madelung(Box::periodic({2, 2, 2}), {1, 1, 1}) == near(1.762674773070988));
  CHECK(madelung({face_centred, {true, true, false}}, {1, 0, 0}) == near(1.615542626712825));
  CHECK(madelung({face_centred, {false, true, false}}, {0.5, -0.5, 0}) ==
        near(2 * std::numbers::ln2));
  CHECK(Sample{Box::periodic({2, 2, 2}), {{0.3, -1e-17, 2000}}, {3}}.solve().energy ==
        near(-2.837297479480620 * 9 / 4));
}

TEST_CASE("Open systems follow Coulomb's law") {
  const auto result = Sample{Box::open(), {{1, 1, 1}, {1, 1, 3}}, {2, 3}}.solve();
  CHECK(result.potentials == std::vector{1.5, 1.0});
  CHECK(result.forces == std::vector<Vec3d>{{0, 0, -1.5}, {0, 0, 1.5}});
  CHECK(result.energy == 3);
  CHECK(result.virial == Mat3::diagonal({0, 0, 3}));
}

TEST_CASE("No charges, or charges of zero, have no energy") {
  Sample sample = random_sample(GENERATE(0, 1, 3, 7), 1);
  sample.charges = {0};
  CHECK(sample.solve().potentials == std::vector{0.0});
  CHECK(sample.solve().virial == Mat3{});
  CHECK(coulomb(sample.box, {}, {}).energy == 0);
  CHECK(coulomb_at(sample.box, {}, {}, sample.positions).fields == std::vector<Vec3d>{{0, 0, 0}});
}

TEST_CASE("The splitting does not change the result") {
  const int axes = GENERATE(range(1, 8));
  const Mat3 vectors = GENERATE(values({skewed, Mat3::diagonal({0.5, 0.6, 12})}));
  CAPTURE(axes, vectors[2]);
  const Sample sample = random_sample(axes, 20, vectors);
  const auto result = sample.solve();
  check_same(sample.solve({.cutoff = 1.7}), result, 1e-11);
  check_same(sample.solve({.cutoff = 4}), result, 1e-11);
  check_same(sample.solve({.accuracy = 1e-6}), result, 1e-5);
}

TEST_CASE("Moving charges by box vectors and doubling the box change nothing") {
  const int axes = GENERATE(1, 5, 7);
  Sample sample = random_sample(axes, 40);
  const auto result = sample.solve();
  sample.positions[3] += 7.0 * skewed[0];
  check_same(sample.solve(), result, 1e-11);
  for (int i = 0; i < 40; ++i) {
    sample.positions.push_back(sample.positions[i] + skewed[0]);
    sample.charges.push_back(sample.charges[i]);
  }
  sample.box.vectors[0] *= 2;
  CHECK(sample.solve().energy == Approx(2 * result.energy).epsilon(1e-11));
}

TEST_CASE("Potentials, forces and the virial are derivatives of the energy") {
  const int axes = GENERATE(0, 2, 5, 7);
  const reference::Options options{.scaled_pairs = {{0, 1, 0.5}, {4, 2, 0}},
                                   .vacuum = GENERATE(false, true)};
  CAPTURE(axes, options.vacuum);
  const Sample sample = random_sample(axes, 6);
  const auto result = sample.solve(options);
  const auto slope = [&](const auto& change) {
    const auto energy = [&](double h) {
      Sample changed = sample;
      change(changed, h);
      return changed.solve(options).energy;
    };
    return Approx(derivative(energy)).epsilon(1e-7).margin(1e-7);
  };
  CHECK(trace(result.virial) == Approx(result.energy).epsilon(1e-11));
  CHECK(result.potentials[0] - result.potentials[2] == slope([](Sample& s, double h) {
          s.charges[0] += h;
          s.charges[2] -= h;
        }));
  for (int a = 0; a < 3; ++a) {
    CHECK(-result.forces[1][a] == slope([&](Sample& s, double h) { s.positions[1][a] += h; }));
    for (int b = 0; b <= a; ++b) {
      CHECK(-result.virial[a][b] == slope([&](Sample& s, double h) {
        Mat3 strain = Mat3::identity();
        strain[a][b] += h;
        s.box.vectors = s.box.vectors * strain;
        for (Vec3d& r : s.positions) {
          r = r * strain;
        }
      }));
    }
  }
}

TEST_CASE("Vacuum gives the sum over a sphere of images") {
  const Sample pair{Box::periodic({1, 1, 1}), {{0, 0, 0}, {0.3, 0.1, 0.2}}, {1, -1}};
  const Vec3d d = pair.positions[1];
  double energy = -1 / norm(d);
  constexpr int radius = 20;
  for (int x = -radius; x <= radius; ++x) {
    for (int y = -radius; y <= radius; ++y) {
      for (int z = -radius; z <= radius; ++z) {
        const Vec3d image = vec_cast<double>(Int3{x, y, z});
        if (norm(image) > 0 && norm(image) <= radius) {
          energy += 1 / norm(image) - 1 / norm(image + d);
        }
      }
    }
  }
  CHECK(pair.solve({.vacuum = true}).energy == Approx(energy).margin(1e-5));
}

TEST_CASE("A scaled pair loses part of its nearest image's energy") {
  const Sample pair{Box::periodic({2, 2, 2}), {{0.1, 0, 0}, {5.9, 0, 0}}, {2, -1}};
  CHECK(pair.solve({.scaled_pairs = {{0, 1, 0.25}}}).energy - pair.solve().energy ==
        Approx(0.75 * 2 / 0.2).epsilon(1e-12));
}

TEST_CASE("A very close pair keeps all the digits of its force") {
  for (const int axes : {1, 3, 7}) {
    Sample sample = random_sample(axes, 10);
    sample.positions[0] = {-0.01, 0.02, -0.03};
    sample.positions[1] = sample.positions[0] + Vec3d{1e-9, -2e-9, 3e-9};
    const Vec3d d = sample.positions[1] - sample.positions[0];
    const Vec3d expected = d * (sample.charges[0] * sample.charges[1] / std::pow(norm(d), 3));
    CHECK(norm(sample.solve().forces[1] - expected) < 1e-13 * norm(expected));
  }
}

TEST_CASE("An excluded pair at one point acts as one charge") {
  Sample sample = random_sample(GENERATE(0, 1, 3, 7), 5);
  const double energy = sample.solve().energy;
  sample.positions.push_back(sample.positions[2]);
  sample.charges.push_back(0.25);
  sample.charges[2] -= 0.25;
  if (sample.box.is_periodic[0]) {
    sample.positions[5] += 3.0 * skewed[0];
  }
  CHECK(sample.solve({.scaled_pairs = {{5, 2, 0}}}).energy == Approx(energy).epsilon(1e-11));
  CHECK_THROWS_WITH(sample.solve(), Contains("at one point"));
  CHECK_THROWS_WITH(sample.solve({.scaled_pairs = {{5, 2, 0.5}}}), Contains("at one point"));
}

TEST_CASE("The fields of parts of a system add up, on charges and off them") {
  const int axes = GENERATE(0, 4, 6, 7);
  CAPTURE(axes);
  Sample sample = random_sample(axes, 90);
  const std::vector<Vec3d> points{sample.positions[3], sample.positions[77], {4, -3, 2}};
  const reference::Options options{.vacuum = true, .partial = true};
  const std::span positions(sample.positions);
  const std::span charges(sample.charges);
  const auto a = coulomb_at(sample.box, positions.first(10), charges.first(10), points, options);
  const auto b = coulomb_at(sample.box, positions.last(80), charges.last(80), points, options);

  constexpr double test_charge = 1e-14;
  sample.positions.push_back(points[2]);
  sample.charges.push_back(test_charge);
  const auto whole = sample.solve({.vacuum = true});
  int point = 0;
  for (const int i : {3, 77, 90}) {
    CHECK(std::abs(a.potentials[point] + b.potentials[point] - whole.potentials[i]) < 1e-9);
    CHECK(norm(a.fields[point] + b.fields[point] - whole.forces[i] / sample.charges[i]) < 1e-9);
    ++point;
  }
}

TEST_CASE("The reference refuses input that has no answer") {
  Sample sample{{skewed, {true, false, true}}, {{0, 0, 0}, {0.5, 0, 0}}, {1, 1}};
  CHECK_THROWS_WITH(sample.solve(), Contains("slab with a net charge"));
  sample.box.is_periodic[0] = false;
  CHECK_THROWS_WITH(sample.solve(), Contains("wire with a net charge"));
  sample.box = Box::periodic({1, 0, 1});
  CHECK_THROWS_WITH(sample.solve(), Contains("flat"));
  sample.box = Box::periodic({1, 1, 1});
  CHECK_THROWS_WITH(sample.solve({.accuracy = 0}), Contains("accuracy"));
  CHECK_THROWS_WITH(sample.solve({.scaled_pairs = {{0, 2, 0}}}), Contains("(0, 2)"));
  sample.positions[1].y = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(sample.solve(), Contains("charge 1 or its position is not finite"));
  sample.charges.pop_back();
  CHECK_THROWS_WITH(sample.solve(), Contains("2 positions but 1 charges"));
}

TEST_CASE("The RMS of vectors is that of their lengths") {
  const std::vector<Vec3d> vectors{{3, 4, 0}, {0, 0, -5}};
  CHECK(rms(vectors) == 5);
  CHECK(rms(std::vector<double>{}) == 0);
  CHECK(rms_difference(std::vector{1.0, 2.0}, std::vector{4.0, -1.0}) == 3);
  CHECK_THROWS_AS(rms_difference(vectors, std::vector<Vec3d>{}), Error);
}

}  // namespace cellfmm::test::ewald
