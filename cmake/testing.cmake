# How a test is launched.

set(CELLFMM_TEST_TIMEOUT 300 CACHE STRING "The time limit of one CTest test, in seconds")

# Open MPI must be told to run more ranks than cores, and to run in a container as root.
# Tests run side by side, so what waits must give way, and no rank may be bound to a core.
set(CELLFMM_TEST_ENVIRONMENT
  OMP_WAIT_POLICY=passive
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_hwloc_base_binding_policy=none
  PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)

# cellfmm_add_test(NAME TARGET [RANKS n] [ARGS ...] [ENVIRONMENT ...] [LABELS ...] [ONLY_IN config])
#
# Runs TARGET under mpiexec with one thread a rank or, without RANKS, as one process of two threads.
function(cellfmm_add_test name target)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "RANKS;ONLY_IN" "ARGS;ENVIRONMENT;LABELS")
  if(test_RANKS)
    set(launcher "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${test_RANKS} ${MPIEXEC_PREFLAGS})
    set(threads 1)
    list(APPEND test_LABELS mpi)
  else()
    set(launcher "")
    set(test_RANKS 1)
    set(threads 2)
  endif()
  list(TRANSFORM test_ONLY_IN PREPEND "CONFIGURATIONS;")
  add_test(NAME ${name} ${test_ONLY_IN} COMMAND ${launcher} ${CMAKE_CROSSCOMPILING_EMULATOR}
    $<TARGET_FILE:${target}> ${test_ARGS})
  set_tests_properties(${name} PROPERTIES
    LABELS "${test_LABELS}" PROCESSORS ${test_RANKS} TIMEOUT ${CELLFMM_TEST_TIMEOUT})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    ${CELLFMM_TEST_ENVIRONMENT} ${test_ENVIRONMENT}
    CELLFMM_TEST_RANKS=${test_RANKS} OMP_NUM_THREADS=${threads})
endfunction()
