#pragma once

#include <array>
#include <cmath>

#include "cellfmm/core/vec.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/simd/batch.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The constraints of rigid three-site water in closed form, one molecule to a lane: SETTLE, of
/// Miyamoto and Kollman (1992). See `Shake` for what a constraint solver does.
class Settle {
 public:
  using Batch = simd::Batch<double>;
  using Vector = Vec3<Batch>;
  using Vectors = std::array<Vector, 3>;

  /// Whether the group is a rigid triangle that is symmetric about its leader.
  static bool fits(const ConstrainedGroup& group) {
    return group.masses.size() == 3 && group.constraints.size() == 3 &&
           group.masses[1] == group.masses[2] &&
           group.constraints[0].length == group.constraints[1].length;
  }

  explicit Settle(const ConstrainedGroup& group)
      : mass_ratio_(group.masses[1] / group.masses[0]),
        hydrogen_share_(group.masses[1] / (group.masses[0] + 2 * group.masses[1])),
        half_base_(group.constraints[2].length / 2) {
    const double side = group.constraints[0].length;
    const double height = std::sqrt(side * side - half_base_ * half_base_);
    apex_ = 2 * hydrogen_share_ * height;
    inverse_apex_ = 1 / apex_;
    base_ = height - apex_;

    // How an impulse along one bond (OH, OH', HH') changes the rate of stretch of each.
    const double own = (1 + mass_ratio_) * side * side;
    const double across = mass_ratio_ * (height * height - half_base_ * half_base_);
    const double corner = 2 * half_base_ * half_base_;
    response_ =
        inverse({{{{own, across, corner}, {across, own, corner}, {corner, corner, 4 * corner}}}});
  }

  CELLFMM_INLINE void correct_positions(const Vectors& before, const Vectors& after,
                                        Vectors& shift) const {
    // From the centre of mass, which the constraints do not move.
    const Vector o = (after[1] + after[2]) * Batch(-hydrogen_share_);
    const Vector h = after[1] + o, g = after[2] + o;

    // Constraint forces lie in the old plane: take z normal to it, and the oxygen in the yz plane.
    const Vector normal = cross(before[1], before[2]);
    const Vector sideways = cross(o, normal);
    const Vector ez = normal * simd::rsqrt(norm2(normal));
    const Vector ex = sideways * simd::rsqrt(norm2(sideways));
    const Vector ey = cross(ez, ex);
    const Batch old_hx = dot(before[1], ex), old_hy = dot(before[1], ey);
    const Batch old_gx = dot(before[2], ex), old_gy = dot(before[2], ey);
    const Batch hx = dot(h, ex), hy = dot(h, ey), gx = dot(g, ex), gy = dot(g, ey);

    // Pitch and roll the rigid molecule so that each atom keeps its z. It then has its hydrogens
    // at (-wide, low - tilt) and (wide, low + tilt).
    const Batch sin_pitch = dot(o, ez) * inverse_apex_;
    const Batch cos2_pitch = Batch(1) - sin_pitch * sin_pitch;
    const Batch sec_pitch = simd::rsqrt(cos2_pitch);
    const Batch rise = dot(h - g, ez) * 0.5 * sec_pitch;
    const Batch wide = simd::sqrt(Batch(half_base_ * half_base_) - rise * rise);
    const Batch low = cos2_pitch * sec_pitch * -base_, tilt = rise * sin_pitch;
    const Batch h_level = low - tilt, g_level = low + tilt;

    // Turn it about z so that the shifts exert no torque: a sin + b cos = c.
    const Batch a = wide * (old_gx - old_hx) + old_hy * h_level + old_gy * g_level;
    const Batch b = wide * (old_hy - old_gy) + old_hx * h_level + old_gx * g_level;
    const Batch c = old_hx * hy - old_hy * hx + old_gx * gy - old_gy * gx;
    const Batch scale = Batch(1) / (a * a + b * b);
    const Batch root = simd::sqrt(a * a + b * b - c * c);
    const Batch sin = (a * c - b * root) * scale, cos = (b * c + a * root) * scale;

    shift[1] = ex * (-wide * cos - h_level * sin - hx) + ey * (h_level * cos - wide * sin - hy);
    shift[2] = ex * (wide * cos - g_level * sin - gx) + ey * (g_level * cos + wide * sin - gy);
    shift[0] = (shift[1] + shift[2]) * Batch(-mass_ratio_);
  }

  CELLFMM_INLINE void correct_velocities(const Vectors& position, const Vectors& velocity,
                                         Vectors& change) const {
    const Vector base = position[2] - position[1];
    const Vector stretch{dot(position[1], velocity[1]), dot(position[2], velocity[2]),
                         dot(base, velocity[2] - velocity[1])};
    const auto impulse = [&](int bond) { return dot(simd::broadcast(response_[bond]), stretch); };
    const Vector first = position[1] * impulse(0), second = position[2] * impulse(1);
    const Vector third = base * impulse(2);
    change[0] = (first + second) * Batch(mass_ratio_);
    change[1] = third - first;
    change[2] = -third - second;
  }

 private:
  double mass_ratio_;      // Of a hydrogen to the oxygen.
  double hydrogen_share_;  // Of the whole mass.
  double half_base_;
  double apex_;  // From the centre of mass to the oxygen.
  double inverse_apex_;
  double base_;  // From the centre of mass to the line of the hydrogens.
  Mat3 response_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
