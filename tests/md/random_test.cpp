#include "cellfmm/core/random.hpp"

#include <set>

#include "support/catch.hpp"

namespace cellfmm::test {

TEST_CASE("Philox gives its authors' known answer") {
  const std::array<std::uint64_t, 4> expected{0x16554d9eca36314c, 0xdb20fe9d672d0fdc,
                                              0xd7e772cee186176b, 0x7e68b68aec7ba23b};
  CHECK(philox({}, {}) == expected);
}

TEST_CASE("Each part of the key gives another sequence, and the same key the same") {
  std::set<std::uint64_t> seen;
  for (const RandomKey& key : {RandomKey{},
                               {.seed = 1},
                               {.step = 1},
                               {.step = 1LL << 32},
                               {.id = 1},
                               {.stream = RandomStream::thermostat},
                               RandomKey{}}) {
    Random random(key);
    for (int k = 0; k < 10; ++k) {
      seen.insert(random.bits());
    }
  }
  CHECK(seen.size() == 60);
}

TEST_CASE("Deviates have the right mean and variance") {
  constexpr int n = 40000;
  const auto check = [&](const auto& draw, double mean, double variance) {
    double sum = 0, squares = 0;
    for (int k = 0; k < n; ++k) {
      const double x = draw() - mean;
      sum += x;
      squares += x * x;
    }
    CHECK(std::abs(sum / n) < 4 * std::sqrt(variance / n));
    CHECK(squares / n == Approx(variance).epsilon(0.06));
  };
  Random random({.seed = 5});
  check([&] { return random.uniform(1, 3); }, 2, 1.0 / 3);
  check([&] { return random.normal(); }, 0, 1);
  check([&] { return random.normal() * random.normal(); }, 0, 1);
  check([&] { return random.direction().z; }, 0, 1.0 / 3);
  for (const double degrees : {1.0, 2.0, 7.0, 3e9}) {
    check([&] { return random.chi_squared(degrees); }, degrees, 2 * degrees);
  }
  CHECK(random.chi_squared(0) == 0);
}

}  // namespace cellfmm::test
