#pragma once

#include <cmath>

#include "cellfmm/fmm/error_model.hpp"
#include "cellfmm/md/domain.hpp"

// How far a changing box may go before tables, or the whole plan, must be made anew.
namespace cellfmm {

/// The factor by which the force error may grow while `plan_holds`. A run whose box changes plans
/// for an error that is so much smaller.
inline constexpr double box_drift_margin = 1.05;

/// For `FmmTree::follow`: the strain at which first-order tables add a tenth of `force_error`
/// (kJ/mol/nm), and so half a per cent to the RMS. In water they add under 1000 strain^2.
inline double most_table_strain(double force_error) { return std::sqrt(0.1 * force_error / 1000); }

/// Whether a periodic domain's plan, at the tree's order, serves a box with these vectors: the
/// modelled error is within the margin, and the cells are still of about the best size.
template <class Real>
bool plan_holds(const Domain<Real>& domain, int order, const Mat3& box_vectors) {
  const CellGrid planned = domain.planned_grid();
  const CellGrid now{Box::triclinic(box_vectors), planned.shape()};
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(std::log(norm(now.edges()[axis]) / norm(planned.edges()[axis]))) > 0.1) {
      return false;
    }
  }
  const auto error = [&](const CellGrid& grid) {
    const double h = grid.scale();
    return ErrorModel{grid.unit_cell(), domain.near_list(), group_overhang / h}.error(order) /
           (h * h);
  };
  return error(now) <= box_drift_margin * error(planned);
}

}  // namespace cellfmm
