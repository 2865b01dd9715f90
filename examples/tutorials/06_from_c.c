/* Tutorial 6: the Coulomb solver from C.
 *
 * The two ions of caesium chloride, on rank 0 alone. Other ranks take part with no particles. */

#include <cellfmm/bindings/cellfmm.h>
#include <math.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  const cellfmm_box box = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {1, 1, 1}};
  const cellfmm_options options = {.tolerance = 1e-7};
  cellfmm_solver* solver = NULL;
  int failures = cellfmm_create(MPI_COMM_WORLD, &box, &options, &solver) != CELLFMM_OK;

  /* Arrays may be float or double, and interleaved or, as here, in columns. */
  float xyz[3][2] = {{0, 0.5F}, {0, 0.5F}, {0, 0.5F}};
  const float charges[2] = {1, -1};
  float potentials[2] = {0, 0};
  const cellfmm_input input = {.count = rank == 0 ? 2 : 0,
                               .positions = xyz,
                               .charges = charges,
                               .is_float = 1,
                               .in_columns = 1};
  const cellfmm_output output = {.potentials = potentials, .virial = 1};
  cellfmm_result result = {0};
  failures += cellfmm_solve(solver, &input, &output, &result) != CELLFMM_OK;

  const double madelung = -result.energy * sqrt(3) / 2;
  failures += fabs(madelung - 1.762674773) > 1e-6;
  failures += fabs(3 * result.virial[1][1] - result.energy) > 1e-6;
  failures += rank == 0 && fabs(potentials[0] - result.energy) > 1e-6;

  /* Bad input gives the same code and message on every rank. */
  xyz[0][1] = xyz[1][1] = xyz[2][1] = 1;
  failures += cellfmm_solve(solver, &input, &output, &result) != CELLFMM_BAD_INPUT;
  if (rank == 0) {
    printf("Madelung's constant is %.7f\nRefused: %s\n", madelung, cellfmm_message());
  }

  cellfmm_destroy(solver);
  MPI_Finalize();
  return failures;
}
