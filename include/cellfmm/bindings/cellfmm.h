/* The Coulomb solver for C. Link with the CMake target cellfmm::c.
 *
 * Every call but cellfmm_message is collective. Each returns CELLFMM_OK or a code, which for bad
 * input is the same on all ranks, and the solver stays usable. Structs may be set to zero: a member
 * that is left so takes its default. */
#ifndef CELLFMM_H
#define CELLFMM_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming) */
#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  CELLFMM_OK = 0,
  CELLFMM_BAD_INPUT = 1, /* On all ranks. */
  CELLFMM_FAILED = 2     /* On this rank alone, such as for lack of memory: abort. */
};

typedef struct cellfmm_solver cellfmm_solver;

typedef struct {
  double vectors[3][3]; /* vectors[k] is the k-th edge. */
  int periodic[3];
} cellfmm_box;

typedef struct {
  double tolerance;     /* RMS force error over the RMS force: 1e-6, or 1e-4 in single precision. */
  double force_error;   /* The same as an absolute figure, in its place. */
  int single_precision; /* Of the kernels, whatever that of the arrays. */
  int vacuum;           /* Around the images of a 3-periodic box, in place of tin foil. */
} cellfmm_options;

/* The nearest images of two particles interact `scale` times as strongly; 0 excludes them. */
typedef struct {
  int64_t first;
  int64_t second;
  double scale;
} cellfmm_pair;

/* One rank's particles. Vectors are x, y, z, x, y, z, ... unless `in_columns` is set: then all x
 * come first, then all y, then all z. The two flags hold for the output too. */
typedef struct {
  int64_t count;
  const void* positions;
  const void* charges;
  const int64_t* groups; /* Null, or which particles to keep in one cell. */
  const int64_t* ids;    /* Null to number the particles from 0, rank after rank. */
  int64_t pair_count;
  const cellfmm_pair* pairs;
  int64_t probe_count;
  const void* probes;
  int is_float; /* Else the arrays hold doubles. */
  int in_columns;
} cellfmm_input;

/* What to compute. The arrays that are not null are overwritten. */
typedef struct {
  void* forces;
  void* potentials;
  void* probe_fields;
  void* probe_potentials;
  int energy;
  int virial;
} cellfmm_output;

typedef struct {
  double energy;
  double virial[3][3]; /* -dE/d(strain) */
  double force_scale;  /* What the tolerance was relative to. */
  double error_bound;
  int cells[3];
  int depth;
  int order;
} cellfmm_result;

/* `options` may be null. On failure, *solver is null. */
int cellfmm_create(MPI_Comm comm, const cellfmm_box* box, const cellfmm_options* options,
                   cellfmm_solver** solver);

/* The same for a Fortran handle. */
int cellfmm_create_fortran(MPI_Fint comm, const cellfmm_box* box, const cellfmm_options* options,
                           cellfmm_solver** solver);

int cellfmm_set_box(cellfmm_solver* solver, const cellfmm_box* box);

/* The Coulomb constant is 1. `result` may be null. */
int cellfmm_solve(cellfmm_solver* solver, const cellfmm_input* input, const cellfmm_output* output,
                  cellfmm_result* result);

/* The RMS force error of the last solve against a plain Ewald sum, on about `samples` charges. */
int cellfmm_measure_error(cellfmm_solver* solver, int64_t samples, double* error);

/* Takes null too, and may follow MPI_Finalize. */
void cellfmm_destroy(cellfmm_solver* solver);

/* Why this thread's last call failed. The text lasts until its next call. */
const char* cellfmm_message(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
