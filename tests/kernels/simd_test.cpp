#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/simd/columns.hpp"
#include "cellfmm/simd/lanes.hpp"
#include "cellfmm/simd/matrix_product.hpp"
#include "support/catch.hpp"

// What the kernels assume of xsimd, which differs by version and by instruction set.
namespace cellfmm::test {
namespace {

template <class T>
using Lanes = std::array<T, simd::width<T>>;

template <class T>
Lanes<T> stored(const simd::Batch<T>& batch) {
  Lanes<T> lanes;
  simd::store(lanes.data(), batch);
  return lanes;
}

/// The largest relative difference of `fast` from `plain`, in units of the last place, for
/// arguments from `lo` to `hi`.
template <class T, class Fast, class Plain>
double worst_ulps(double lo, double hi, const Fast& fast, const Plain& plain) {
  Random random({.seed = 3});
  double worst = 0;
  for (int round = 0; round < 500; ++round) {
    Lanes<T> x;
    for (T& value : x) {
      value = static_cast<T>(random.uniform(lo, hi));
    }
    const Lanes<T> y = stored<T>(fast(simd::load(x.data())));
    for (int lane = 0; lane < simd::width<T>; ++lane) {
      const double error = std::abs(y[lane] / plain(double{x[lane]}) - 1);
      worst = std::isnan(error) || error > worst ? error : worst;
    }
  }
  return worst / std::numeric_limits<T>::epsilon();
}

/// Small whole numbers, whose sums and products are exact.
template <class T>
std::vector<T> whole_numbers(int count, Random& random) {
  std::vector<T> values(count);
  for (T& value : values) {
    value = static_cast<T>(random.bits() % 19) - 9;
  }
  return values;
}

}  // namespace

TEMPLATE_TEST_CASE("Masks and their bits choose the same lanes", "", float, double) {
  using T = TestType;
  using B = simd::Batch<T>;
  constexpr unsigned all = (1U << simd::width<T>)-1;
  int wrong = 0;
  for (unsigned bits = 0; bits <= all; ++bits) {
    const simd::Mask<T> mask = simd::lanes_of<T>(bits);
    const B numbers = simd::select(mask, simd::iota<T>(), B(std::numeric_limits<T>::quiet_NaN()));
    Lanes<T> expected{};
    for (int lane = 0; lane < simd::width<T>; ++lane) {
      expected[lane] = static_cast<T>((bits >> lane & 1) * lane);
    }
    const B kept = simd::keep_if<T>(mask, numbers);
    wrong += simd::bits<T>(mask) != bits || stored<T>(kept) != expected ||
             simd::sum(kept) != std::accumulate(expected.begin(), expected.end(), T{0}) ||
             simd::any(mask) != (bits != 0) || simd::all(mask) != (bits == all);
  }
  CHECK(wrong == 0);
}

TEMPLATE_TEST_CASE("Functions of a batch are those of each lane", "", float, double) {
  using T = TestType;
  using B = simd::Batch<T>;
  CHECK(simd::fma(B(2), B(3), B(5)).get(0) == 11);
  CHECK(simd::fms(B(2), B(3), B(5)).get(0) == 1);
  CHECK(simd::fnma(B(2), B(3), B(5)).get(0) == -1);
  const auto inverse_root = [](double x) { return 1 / std::sqrt(x); };
  for (const double lo : {1e-20, 1.0, 1e20}) {
    CHECK(worst_ulps<T>(lo, 4 * lo, simd::rsqrt<T>, inverse_root) < 3);
    if constexpr (simd::has_rsqrt_estimate) {
      CHECK(worst_ulps<T>(lo, 4 * lo, simd::rsqrt_estimate<T>, inverse_root) <
            0x1p-11 / std::numeric_limits<T>::epsilon());
    }
  }
  const auto acos = [](const auto& x) {
    using simd::acos, std::acos;
    return acos(x);
  };
  CHECK(worst_ulps<T>(-1, 1, acos, acos) < 4);
  const auto angle = [](const auto& x) {
    using simd::atan2, std::atan2;
    return atan2(x, x * x - 1);
  };
  CHECK(worst_ulps<T>(-3, 3, angle, angle) < 4);
}

TEMPLATE_TEST_CASE("Rows in memory go into lanes and come back", "", float, double) {
  using T = TestType;
  constexpr int lanes = simd::width<T>, length = simd::piece_size<T> + 1;
  std::array<std::array<T, length>, lanes> from, to{};
  std::array<const T*, lanes> sources;
  std::array<T*, lanes> targets;
  std::array<Vec3<T>, lanes> vectors, scattered;
  std::array<int, lanes> reversed;
  for (int r = 0; r < lanes; ++r) {
    std::iota(from[r].begin(), from[r].end(), static_cast<T>(10 * r));
    from[r][0] = 0;
    sources[r] = from[r].data();
    targets[r] = to[r].data();
    reversed[r] = lanes - 1 - r;
    vectors[reversed[r]] = vec_cast<T>(Int3{r, 2 * r, 3 * r});
  }
  const simd::Columns<T> columns = simd::load_columns(sources.data(), 1);
  for (int c = 0; c < simd::piece_size<T>; ++c) {
    CHECK(stored<T>(columns[c]) == stored<T>(simd::iota<T>() * T{10} + static_cast<T>(1 + c)));
  }
  simd::store_columns(targets.data(), 1, columns);
  CHECK(to == from);

  const Vec3<simd::Batch<T>> gathered = simd::gather(vectors.data(), reversed.data());
  CHECK(stored<T>(gathered.z) == stored<T>(simd::iota<T>() * T{3}));
  simd::scatter(scattered.data(), reversed.data(), gathered);
  CHECK(scattered == vectors);
}

TEMPLATE_TEST_CASE("The matrix product is exact in every shape of tile", "", float, double) {
  using T = TestType;
  constexpr int inner = 5, stride = 6 * simd::width<T> + 1;
  Random random({.seed = 4});
  const simd::Write write = GENERATE(simd::Write::overwrite, simd::Write::add);
  int wrong = 0;
  for (int rows = 1; rows <= 13; ++rows) {
    for (int columns = simd::width<T>; columns < stride; columns += simd::width<T>) {
      const std::vector<T> a = whole_numbers<T>(rows * inner, random);
      const std::vector<T> b = whole_numbers<T>(inner * stride, random);
      std::vector<T> c = whole_numbers<T>(rows * stride, random), expected = c;
      for (int n = 0; n < rows * columns; ++n) {
        const int i = n / columns, j = n % columns;
        T& sum = expected[i * stride + j];
        sum = write == simd::Write::add ? sum : 0;
        for (int k = 0; k < inner; ++k) {
          sum += a[i * inner + k] * b[k * stride + j];
        }
      }
      simd::multiply<T>({rows, columns, inner}, {a.data(), inner}, {b.data(), stride},
                        {c.data(), stride}, write);
      wrong += c != expected;
    }
  }
  CHECK(wrong == 0);
}

}  // namespace cellfmm::test
