#include <algorithm>
#include <cmath>
#include <limits>

#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/cells/subcells.hpp"
#include "cellfmm/core/random.hpp"
#include "support/catch.hpp"
#include "support/shapes.hpp"

namespace cellfmm::test {

TEST_CASE("A box has the lengths and angles that it was given") {
  CHECK(Box::from_angles({1, 2, 3}, {90, 90, 90}) == Box::periodic({1, 2, 3}));
  const Mat3 v = Box::from_angles({1, 2, 3}, {70, 80, 100}).vectors;
  const Vec3d degrees{70, 80, 100};
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3d a = v[(axis + 1) % 3], b = v[(axis + 2) % 3];
    CHECK(norm(v[axis]) == Approx(axis + 1));
    CHECK(std::acos(dot(a, b) / norm(a) / norm(b)) * 180 / std::numbers::pi ==
          Approx(degrees[axis]));
  }
  CHECK(Box::triclinic(skewed * 2).volume() == Approx(8));
  CHECK(face_distance(Mat3::diagonal({1, 2, 3}), 1) == Approx(2));
  CHECK(longest_diagonal(Mat3::diagonal({1, 2, 2})) == Approx(3));
}

TEST_CASE("Completing a box replaces open vectors and refuses a flat box") {
  const Box slab = Box{{{skewed[0], {NAN, 0, 0}, skewed[2]}}, {true, false, true}}.completed();
  CHECK(slab.vectors[0] == skewed[0]);
  CHECK(norm(slab.vectors[1]) == Approx(1));
  CHECK(std::abs(dot(slab.vectors[1], skewed[0])) + std::abs(dot(slab.vectors[1], skewed[2])) <
        1e-14);
  CHECK_THROWS_WITH(Box::periodic({1, 0, 1}).completed(), Contains("flat"));
  CHECK_THROWS_WITH(Box::from_angles({1, 1, 1}, {120, 120, 120}).completed(), Contains("flat"));
  CHECK_THROWS_WITH(Box::periodic({1, NAN, 1}).completed(), Contains("not finite"));
}

TEST_CASE("The minimum image undoes whole box vectors, along periodic axes only") {
  const Vec3d d{0.1, -0.2, 0.15};
  CHECK(norm(MinimumImage(Box::triclinic(skewed))(d + Vec3d{3, -7, 1} * skewed) - d) < 1e-14);
  CHECK(norm(MinimumImage({cube, {true, true, false}})(d + Vec3d{3, -7, 4}) - d - Vec3d{0, 0, 4}) <
        1e-14);
}

TEST_CASE("A position on or beside a face has one cell, and lies in that cell's image") {
  const Mat3 vectors = GENERATE(cube * 4, brick * 3.1, skewed * 2.7);
  const Int3 shape{4, 3, 7};
  const CellGrid grid{Box::triclinic(vectors), shape};
  const auto is_placed = [&](const Vec3d& position) {
    const auto [cell, centre] = grid.locate(position);
    const Vec3d within = (position - centre) * inverse(grid.edges());
    const Vec3d boxes = (centre - grid.centre(cell)) * inverse(vectors);
    bool good = CellBox{{0, 0, 0}, shape}.contains(cell);
    for (int axis = 0; axis < 3; ++axis) {
      good = good && std::abs(within[axis]) < 0.5 + 1e-10 &&
             std::abs(boxes[axis] - std::round(boxes[axis])) < 1e-10;
    }
    return good;
  };
  int misplaced = 0;
  for (const double boxes : {0.0, 1000.0, -1000.0}) {
    CellBox{-shape, 2 * shape}.for_each([&](const Int3& corner) {
      const Vec3d p =
          vec_cast<double>(corner) * grid.edges() + Vec3d{boxes, boxes, boxes} * vectors;
      misplaced += is_placed(p) ? 0 : 1;
      for (const double way : {-1e9, 1e9}) {
        const Vec3d q{std::nextafter(p.x, way), std::nextafter(p.y, -way),
                      std::nextafter(p.z, way)};
        misplaced += is_placed(q) ? 0 : 1;
      }
    });
  }
  CHECK(misplaced == 0);
  CHECK(is_placed({-1e-17, -1e-17, -1e-17}));
}

TEST_CASE("A face belongs to the cell above it") {
  const CellGrid grid{Box::periodic({4, 4, 4}), {4, 4, 4}};
  CHECK(grid.locate({0, 1, 4}).cell == Int3{0, 1, 0});
  CHECK(grid.locate({-1e-17, std::nextafter(1.0, 0), std::nextafter(4.0, 0)}).cell ==
        Int3{3, 0, 3});
  CHECK(grid.locate({-1e-17, 4000, -3999.5}).centre == Vec3d{-0.5, 4000.5, -3999.5});
}

TEST_CASE("No position has a cell outside the grid") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double x = GENERATE_COPY(1e18, -1e300, infinity, -infinity, std::nan(""));
  const bool periodic = GENERATE(false, true);
  const CellGrid grid{{cube, {periodic, periodic, periodic}}, {3, 5, 7}};
  CHECK(CellBox{{0, 0, 0}, grid.shape()}.contains(grid.locate({x, x, x}).cell));
}

TEST_CASE("A grid is refused if it has no cells or too many") {
  CHECK_THROWS_AS(CellGrid(Box::periodic({1, 1, 1}), {2, 0, 2}), Error);
  CHECK_THROWS_AS(CellGrid(Box::periodic({1, 1, 1}), {2048, 2048, 2048}), Error);
}

TEST_CASE("Two points within a distance are within the stated number of cells") {
  const CellGrid grid{Box::triclinic(skewed * 3), {5, 6, 7}};
  const CellBox allowed = CellBox::around_origin(grid.cells_within(0.9));
  Random random({.seed = 1});
  int beyond = 0;
  for (int k = 0; k < 10000; ++k) {
    const Vec3d a = 3 * random.normal_vector();
    const Vec3d d = (grid.locate(a + 0.9 * random.direction()).centre - grid.locate(a).centre) *
                    inverse(grid.edges());
    beyond +=
        allowed.contains(vec_cast<int>(Vec3d{std::round(d.x), std::round(d.y), std::round(d.z)}))
            ? 0
            : 1;
  }
  CHECK(beyond == 0);
}

TEST_CASE("An open grid covers its points") {
  Bounds bounds{Box::open()};
  const Vec3d low{-3, 10, 0}, high{5, 11, 0};
  bounds.include(low);
  bounds.include(high);
  const Int3 cells{4, 1, 1};
  const CellGrid grid = bounds.grid(cells, bounds.least_open_edge(cells));
  CHECK(norm(grid.locate(low).centre - Vec3d{-2, 10.5, 0}) < 1e-14);
  CHECK(norm(grid.locate(high).centre - Vec3d{4, 10.5, 0}) < 1e-14);
}

TEST_CASE("A cube has 27 or 125 near cells") {
  CHECK(NearList(cube, 1).size() == 27);
  CHECK(NearList(cube * 0.37, 2).size() == 125);
  CHECK(NearList(cube, 2).reach() == Int3{2, 2, 2});
  CHECK_THROWS_WITH(NearList(Mat3::diagonal({1, 1, 0.01}), 1), Contains("too flat"));
}

TEST_CASE("Near cells are symmetric, have near parents, and leave only distant cells far") {
  const Mat3 cell = GENERATE(as<Mat3>{}, cube, brick, skewed, Mat3::diagonal({1, 1, 4}));
  const int separation = GENERATE(1, 2);
  const double ratio = GENERATE(as<double>{}, NearList::default_ratio, 1.52);
  const NearList near(cell, separation, ratio);
  int listed = 0, lopsided = 0, far_parents = 0, too_close = 0;
  CellBox::around_origin(near.reach() + Int3{2, 2, 2}).for_each([&](const Int3& d) {
    if (!near.contains(d)) {
      too_close += norm(vec_cast<double>(d) * cell) < ratio * longest_diagonal(cell) ||
                   CellBox::around_origin(Int3{1, 1, 1} * separation).contains(d);
      return;
    }
    listed += static_cast<int>(std::ranges::count(near.offsets(), d));
    lopsided += !near.contains(-d) || (is_rectangular(cell) && !(near.contains({-d.x, d.y, d.z}) &&
                                                                 near.contains({d.x, -d.y, d.z})));
    for (int octant = 0; octant < 8; ++octant) {
      const Int3 c = octant_corner(octant) + d;
      far_parents += !near.contains({c.x >> 1, c.y >> 1, c.z >> 1});
    }
  });
  CHECK(listed == near.size());
  CHECK(lopsided == 0);
  CHECK(far_parents == 0);
  CHECK(too_close == 0);
  CHECK(near.offsets()[near.size() / 2] == Int3{0, 0, 0});
}

}  // namespace cellfmm::test
