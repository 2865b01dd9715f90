// The other half of the target cellfmm::solver.

#include "cellfmm/solver/coulomb_solver.hpp"

template class cellfmm::CoulombSolver<double>;
