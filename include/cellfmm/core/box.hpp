#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

using Periodicity = std::array<bool, 3>;

/// The distance between the two faces of a parallelepiped that edge `axis` joins.
inline double face_distance(const Mat3& edges, int axis) {
  return std::abs(determinant(edges)) / norm(cross(edges[(axis + 1) % 3], edges[(axis + 2) % 3]));
}

/// The longest of the four body diagonals of a parallelepiped.
inline double longest_diagonal(const Mat3& e) {
  return std::max({norm(e[0] + e[1] + e[2]), norm(e[0] + e[1] - e[2]), norm(e[0] - e[1] + e[2]),
                   norm(e[0] - e[1] - e[2])});
}

/// Whether the edges lie along x, y and z in that order.
inline bool is_rectangular(const Mat3& edges) {
  return edges == Mat3::diagonal({edges[0].x, edges[1].y, edges[2].z});
}

/// Three edge vectors (the rows of `vectors`), each periodic or open. The vector of an open axis
/// has no effect on any result, and particles may lie anywhere, inside the box or not.
struct Box {
  Mat3 vectors = Mat3::identity();
  Periodicity is_periodic{};

  static Box open() { return {}; }
  static Box periodic(const Vec3d& lengths) { return triclinic(Mat3::diagonal(lengths)); }
  static Box triclinic(const Mat3& vectors) { return {vectors, {true, true, true}}; }

  /// A periodic box from edge lengths and the angles alpha, beta, gamma in degrees, with the
  /// first edge along x and the second in the xy plane.
  static Box from_angles(const Vec3d& lengths, const Vec3d& degrees) {
    // The sine of the complement is exactly 0 at a right angle, where the cosine is not.
    const auto cosine = [](double angle) {
      return std::sin((90 - angle) * std::numbers::pi / 180);
    };
    const Vec3d c{cosine(degrees.x), cosine(degrees.y), cosine(degrees.z)};
    const double sin_gamma = std::sqrt(1 - c.z * c.z);
    const double y = (c.x - c.y * c.z) / sin_gamma;
    const double z = std::sqrt(std::max(0.0, 1 - c.y * c.y - y * y));
    return triclinic({{lengths.x * Vec3d{1, 0, 0}, lengths.y * Vec3d{c.z, sin_gamma, 0},
                       lengths.z * Vec3d{c.y, y, z}}});
  }

  [[nodiscard]] int periodic_axes() const {
    return static_cast<int>(std::count(is_periodic.begin(), is_periodic.end(), true));
  }
  [[nodiscard]] double volume() const { return std::abs(determinant(vectors)); }

  /// The same lattice, with each open vector replaced by a unit vector normal to the other two.
  /// Throws if the periodic vectors are not finite or span no volume.
  [[nodiscard]] Box completed() const {
    Box box = *this;
    std::array<Vec3d, 3> basis{};
    int known = 0;
    const auto rejection = [&](Vec3d v) {
      for (int k = 0; k < known; ++k) {
        v -= dot(v, basis[k]) * basis[k];
      }
      return v;
    };
    for (int axis = 0; axis < 3; ++axis) {
      if (is_periodic[axis]) {
        require(is_finite(vectors[axis]), "box vector ", axis + 1, " is not finite");
        const Vec3d v = rejection(vectors[axis]);
        require(norm(v) > 1e-6 * norm(vectors[axis]), "the box is flat: vector ", axis + 1, " (",
                vectors[axis], ") is zero or lies in the span of the other periodic vectors");
        basis[known++] = v / norm(v);
      }
    }
    for (int axis = 0; axis < 3; ++axis) {
      for (int turn = 0; !is_periodic[axis] && turn < 3; ++turn) {
        if (const Vec3d v = rejection(Mat3::identity()[(axis + turn) % 3]); norm(v) > 0.5) {
          box.vectors[axis] = basis[known++] = v / norm(v);
          break;
        }
      }
    }
    return box;
  }

  /// `completed`, with periodic vectors as short and as near to right angles as the lattice has.
  [[nodiscard]] Box reduced() const {
    Box box = completed();
    for (bool shortened = true; shortened;) {
      shortened = false;
      for (int axis = 0; axis < 3; ++axis) {
        Vec3d& v = box.vectors[axis];
        const Vec3d a = box.vectors[(axis + 1) % 3];
        const Vec3d b = box.vectors[(axis + 2) % 3];
        // Open vectors are normal to the others, so they never help.
        for (const Vec3d& other : {a, b, a + b, a - b}) {
          const bool in_lattice = other == a || other == b || periodic_axes() == 3;
          const Vec3d trial = v - std::nearbyint(dot(v, other) / norm2(other)) * other;
          if (in_lattice && norm2(trial) < 0.999 * norm2(v)) {
            v = trial;
            shortened = true;
          }
        }
      }
    }
    return box;
  }

  friend bool operator==(const Box&, const Box&) = default;
};

/// Maps a separation to its periodic image in the box centred on the origin. That is the shortest
/// image whenever one is shorter than half the least distance between faces.
class MinimumImage {
 public:
  explicit MinimumImage(const Box& box) : box_(box.completed()), inverse_(inverse(box_.vectors)) {}

  Vec3d operator()(const Vec3d& separation) const {
    const Vec3d fraction = separation * inverse_;
    const auto images = [&](int axis) {
      return box_.is_periodic[axis] ? std::nearbyint(fraction[axis]) : 0;
    };
    return separation - Vec3d{images(0), images(1), images(2)} * box_.vectors;
  }

 private:
  Box box_;
  Mat3 inverse_;
};

}  // namespace cellfmm
