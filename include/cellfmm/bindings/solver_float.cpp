// Half of the target cellfmm::solver. Each precision has a file, so that the two build side by side
// and a program links only what it uses.

#include "cellfmm/solver/coulomb_solver.hpp"

template class cellfmm::CoulombSolver<float>;
