#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>
#include <vector>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/integrator.hpp"
#include "cellfmm/md/settle.hpp"
#include "cellfmm/md/shake.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/simd/lanes.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// Holds the constrained bonds of a topology at their lengths, as the two halves of RATTLE
/// (Andersen 1983). A group lies on one rank, so nothing is communicated. Nothing throws: a group
/// that cannot be constrained gets NaN positions, which the next `Domain::update` reports.
///
/// Each half can add the virial of the constraint forces to a tally: `drift` that at the start of
/// the step, `project_velocities` that at its end. Either is the whole of it, so take only one.
///
/// An object serves one `Atoms`: it keeps lists of indices for as long as their generation lasts.
class Constraints {
 public:
  explicit Constraints(const Topology& topology) {
    for (const ConstrainedGroup& group : topology.constrained_groups) {
      types_.push_back({detail::Settle::fits(group) ? Solver(detail::Settle(group))
                                                    : Solver(detail::Shake(group)),
                        group.masses,
                        {}});
    }
    for (const AtomKind& kind : topology.kinds) {
      type_of_kind_.push_back(kind.constrained_group);
    }
  }

  /// Moves all atoms by `dt` ps at their velocities, constrains the new positions, and corrects the
  /// velocities to match. `dt` is not zero. Massless sites stay behind: see `VirtualSites::place`.
  void drift(Atoms& atoms, double dt, Tally* tally = nullptr) {
    if (types_.empty()) {
      cellfmm::drift(atoms, dt);
    } else {
      apply<Pass::positions>(atoms, dt, 2 / (dt * dt), tally);
    }
  }

  /// Takes out of the velocities what would stretch a constrained bond. The positions must meet the
  /// constraints.
  void project_velocities(Atoms& atoms) { apply<Pass::velocities>(atoms, 0, 0, nullptr); }

  /// The same, after the closing half kick of a step of `dt` ps.
  void project_velocities(Atoms& atoms, double dt, Tally* tally) {
    apply<Pass::velocities>(atoms, 0, 2 / dt, tally);
  }

  /// Makes start coordinates meet the constraints, leaving each group's centre of mass where it is,
  /// and projects the velocities.
  void enforce(Atoms& atoms) {
    apply<Pass::positions>(atoms, 0, 0, nullptr);
    project_velocities(atoms);
  }

 private:
  enum class Pass { positions, velocities };

  using Batch = simd::Batch<double>;
  using Vector = Vec3<Batch>;
  using Solver = std::variant<detail::Settle, detail::Shake>;
  static constexpr int lanes = simd::width<double>;

  /// The groups of one type.
  struct Type {
    Solver solver;
    std::vector<double> masses;
    std::vector<int> leaders;
  };

  void list_groups(const Atoms& atoms) {
    if (!watch_.changed(atoms)) {
      return;
    }
    free_atoms_.clear();
    for (Type& type : types_) {
      type.leaders.clear();
    }
    for (int i = 0; i < atoms.size();) {
      if (const int type = type_of_kind_[atoms.kind[i]]; type < 0) {
        if (atoms.inverse_mass[i] > 0) {
          free_atoms_.push_back(i);
        }
        ++i;
      } else {
        types_[type].leaders.push_back(i);
        i += static_cast<int>(types_[type].masses.size());
      }
    }
  }

  /// `to_force` turns a mass times a correction into the force that would cause it.
  template <Pass pass>
  void apply(Atoms& atoms, double dt, double to_force, Tally* tally) {
    if (types_.empty()) {
      return;
    }
    list_groups(atoms);
    virials_.assign(tally ? thread_count() : 0, Mat3{});
    parallel([&](Worker thread) {
      Mat3* virial = tally ? &virials_[thread.index] : nullptr;
      for (const Type& type : types_) {
        std::visit(
            [&](const auto& solver) { correct<pass>(solver, type, thread, atoms, dt, virial); },
            type.solver);
      }
      if constexpr (pass == Pass::positions) {
        const Range share = thread.share(std::ssize(free_atoms_));
        for (int k = share.begin; k < share.end; ++k) {
          atoms.position[free_atoms_[k]] += atoms.velocity[free_atoms_[k]] * dt;
        }
      }
    });
    for (const Mat3& virial : virials_) {
      tally->virial += virial * to_force;
    }
  }

  /// Corrects one thread's share of the groups of a type.
  template <Pass pass, class Method>
  [[gnu::flatten]] static void correct(const Method solver, const Type& type, Worker thread,
                                       Atoms& atoms, double dt, Mat3* virial) {
    Vec3d* const position = atoms.position.data();
    Vec3d* const velocity = atoms.velocity.data();
    const Batch step(dt), rate(dt == 0 ? 0 : 1 / dt);
    const int groups = static_cast<int>(type.leaders.size());
    const Range share = thread.share((groups + lanes - 1) / lanes);
    simd::OuterSum<double> moment;

    for (int first = share.begin * lanes; first < share.end * lanes; first += lanes) {
      // Spare lanes repeat the last group, and store the same values again.
      std::array<int, lanes> leader;
      CELLFMM_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        leader[lane] = type.leaders[std::min(first + lane, groups - 1)];
      }
      typename Method::Vectors x, v, offset, trial, correction;
      for_each_member(solver, [&](int a) {
        x[a] = simd::gather(position + a, leader.data());
        v[a] = simd::gather(velocity + a, leader.data());
        offset[a] = x[a] - x[0];
        trial[a] = pass == Pass::positions ? offset[a] + (v[a] - v[0]) * step : v[a] - v[0];
      });
      if constexpr (pass == Pass::positions) {
        solver.correct_positions(offset, trial, correction);
        for_each_member(solver, [&](int a) {
          simd::scatter(position + a, leader.data(), x[a] + (v[a] * step + correction[a]));
          simd::scatter(velocity + a, leader.data(), v[a] + correction[a] * rate);
        });
      } else {
        solver.correct_velocities(offset, trial, correction);
        for_each_member(solver, [&](int a) {
          simd::scatter(velocity + a, leader.data(), v[a] + correction[a]);
        });
      }
      if (virial) {
        const auto is_used = simd::iota<double>() < Batch(groups - first);
        for_each_member(solver, [&](int a) {
          moment.add(offset[a] * simd::keep_if<double>(is_used, Batch(type.masses[a])),
                     correction[a]);
        });
      }
    }
    if (virial) {
      *virial += moment.total();
    }
  }

  /// Water's loop is unrolled, so that its vectors need not live in memory.
  template <class Method, class Visit>
  CELLFMM_INLINE static void for_each_member(const Method& solver, const Visit& visit) {
    visit(0);
    if constexpr (std::is_same_v<Method, detail::Settle>) {
      visit(1);
      visit(2);
    } else {
      for (int a = 1; a < solver.atoms(); ++a) {
        visit(a);
      }
    }
  }

  std::vector<Type> types_;
  std::vector<int> type_of_kind_;
  std::vector<int> free_atoms_;
  std::vector<Mat3> virials_;  // By thread.
  detail::AtomsWatch watch_;
};

}  // namespace cellfmm::inline CELLFMM_ISA
