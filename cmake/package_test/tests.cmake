# The tests of the package. Those of the configuration `full` run only with `ctest -C full`.

function(cellfmm_add_package_test name routes processors)
  add_test(NAME ${name} ${ARGN} COMMAND "${CMAKE_COMMAND}"
    "-DROUTES=${routes}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
    "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DJOBS=${processors}"
    "-DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" "-DPROCESSOR=${CMAKE_SYSTEM_PROCESSOR}"
    "-DXSIMD_DIR=${xsimd_DIR}" "-DMPI_COMPILER=${MPI_CXX_COMPILER}"
    "-DMPIEXEC=${MPIEXEC_EXECUTABLE}" "-DNUMPROC_FLAG=${MPIEXEC_NUMPROC_FLAG}"
    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run.cmake")
  math(EXPR timeout "3 * ${CELLFMM_TEST_TIMEOUT}")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${CELLFMM_TEST_ENVIRONMENT};OMP_NUM_THREADS=1" LABELS package TIMEOUT ${timeout}
    PROCESSORS ${processors} RESOURCE_LOCK install_manifest)
endfunction()

cellfmm_add_package_test(package installed 1)
cellfmm_add_package_test(package.routes archive,subdirectory,fetch 1 CONFIGURATIONS full)
if(CELLFMM_BUILD_PROGRAMS)
  cellfmm_add_package_test(package.examples examples 2 CONFIGURATIONS full)
endif()
