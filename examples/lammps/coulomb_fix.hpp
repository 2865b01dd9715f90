#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "cellfmm/solver/coulomb_solver.hpp"
#include "lammps/refusals.hpp"

namespace cellfmm::lammps {

/// What a script's `cellfmm` line says.
struct Settings {
  /// As in `kspace_style`: the RMS force error, over the force of two unit charges 1 Å apart.
  double accuracy = 0;
  bool single_precision = false;
};

/// A `fix external` that gives LAMMPS the whole Coulomb term. It reads charges, special bonds, box
/// and units on every step, so a script may change any of them.
template <class Real>
class CoulombFix {
 public:
  static constexpr const char* id = "cellfmm";

  CoulombFix(Instance& lammps, const Settings& settings)
      : lammps_(lammps),
        solver_(lammps.comm(), lammps.box(),
                {.force_error = settings.accuracy * std::pow(*lammps.global<double>("qelectron") /
                                                                 *lammps.global<double>("angstrom"),
                                                             2)}) {
    require_first_fix(lammps, id);
    lammps.command(message("fix ", id, " all external pf/callback 1 1"));
    lammps.command(message("fix_modify ", id, " energy yes virial yes"));
    lammps_set_fix_external_callback(lammps.handle(), id, &call_back, this);
    // These start at 0, which would read as due on step 0.
    *lammps.global<std::int64_t>("eflag_atom") = *lammps.global<std::int64_t>("vflag_atom") = -1;
  }
  CoulombFix(const CoulombFix&) = delete;
  CoulombFix& operator=(const CoulombFix&) = delete;

  [[nodiscard]] std::int64_t solves() const { return solves_; }
  [[nodiscard]] const FmmLayout& layout() const { return layout_; }
  [[nodiscard]] Timers& timers() { return solver_.timers(); }

 private:
  /// LAMMPS is C++, so an exception unwinds it and ends the script, as one of its own would.
  static void call_back(void* self, std::int64_t step, int count, int* tags, double** x,
                        double** f) {
    // A rank that has never had an atom has no arrays.
    static_cast<CoulombFix*>(self)->compute(step, {tags, static_cast<std::size_t>(count)},
                                            count > 0 ? x[0] : nullptr, count > 0 ? f[0] : nullptr);
  }

  void compute(std::int64_t step, std::span<const int> tags, const double* x, double* f) {
    // Each of these holds the last step on which some compute needs the quantity.
    const auto due = [&](const char* flag) { return *lammps_.global<std::int64_t>(flag) == step; };
    require_fit_to_run(lammps_);
    require(!due("vflag_atom"), "there is no Coulomb virial per atom for compute stress/atom");
    const std::size_t count = tags.size();
    const auto* charges = lammps_.per_atom<double>("q");
    timers().time("input", [&] { list_special_pairs(tags); });
    if (const Box box = lammps_.box(); box != solver_.box()) {
      solver_.set_box(box);
    }
    const bool per_atom = due("eflag_atom");
    energies_.resize(count);
    const SolverResult result =
        solver_.solve({interleaved(x, count), {charges, count}, {}, ids_, pairs_},
                      {.forces = interleaved(f, count),
                       .potentials = per_atom ? energies_ : MutableNumbers{},
                       .energy = due("eflag_global"),
                       .virial = due("vflag_global")});
    layout_ = result.layout;
    ++solves_;

    const double constant = *lammps_.global<double>("qqrd2e");
    std::for_each(f, f + 3 * count, [&](double& force) { force *= constant; });
    // An energy that was not computed must not pass for that of this step.
    lammps_fix_external_set_energy_global(
        lammps_.handle(), id,
        due("eflag_global") ? constant * result.energy : std::numeric_limits<double>::quiet_NaN());
    const Mat3 w = result.virial * constant;
    std::array virial{w[0].x, w[1].y, w[2].z, w[0].y, w[0].z, w[1].z};
    lammps_fix_external_set_virial_global(lammps_.handle(), id, virial.data());
    if (per_atom) {
      for (std::size_t i = 0; i < count; ++i) {
        energies_[i] *= constant * charges[i] / 2;
      }
      lammps_fix_external_set_energy_peratom(lammps_.handle(), id, energies_.data());
    }
  }

  /// Lists the pairs that `special_bonds` weights, each from the atom with the lower id.
  void list_special_pairs(std::span<const int> tags) {
    pairs_.clear();
    ids_.clear();
    if (lammps_.setting("molecule_flag") == 0 || tags.empty()) {
      return;
    }
    const auto* ends = lammps_.per_atom<int*>("nspecial");  // Of the 1-2, 1-3 and 1-4 partners.
    const auto* partners = lammps_.per_atom<int*>("special");
    const double* weights = lammps_.global<double>("special_coul") + 1;
    if (ends == nullptr || partners == nullptr) {
      return;
    }
    ids_.assign(tags.begin(), tags.end());
    for (std::size_t i = 0; i < tags.size(); ++i) {
      for (int kind = 0, k = 0; kind < 3; ++kind) {
        for (; k < ends[i][kind]; ++k) {
          if (weights[kind] != 1 && tags[i] < partners[i][k]) {
            pairs_.push_back({tags[i], partners[i][k], weights[kind]});
          }
        }
      }
    }
  }

  Instance& lammps_;
  CoulombSolver<Real> solver_;
  FmmLayout layout_;
  std::int64_t solves_ = 0;
  std::vector<std::int64_t> ids_;
  std::vector<ScaledCharges> pairs_;
  std::vector<double> energies_;
};

}  // namespace cellfmm::lammps
