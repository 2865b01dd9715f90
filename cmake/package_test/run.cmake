# Installs the library, moves the installation, and builds and runs a user's project against it.

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
run("${CMAKE_COMMAND}" --install "${BUILD}" --component library --prefix "${SCRATCH}/installed")
file(RENAME "${SCRATCH}/installed" "${SCRATCH}/moved")
run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}" -B "${SCRATCH}/build" -G "${GENERATOR}"
  "-DCMAKE_PREFIX_PATH=${SCRATCH}/moved" "-DCMAKE_CXX_COMPILER=${COMPILER}"
  "-DMPI_CXX_COMPILER=${MPI_COMPILER}" "-Dxsimd_DIR=${XSIMD_DIR}")
run("${CMAKE_COMMAND}" --build "${SCRATCH}/build")
run("${MPIEXEC}" ${NUMPROC_FLAG} 2 "${SCRATCH}/build/user")
file(REMOVE_RECURSE "${SCRATCH}")
