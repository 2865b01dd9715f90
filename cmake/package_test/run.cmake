# Builds and runs a user's project outside the checkout, by each of the comma-separated ROUTES:
#   installed     find_package, from a prefix that was moved
#   archive       find_package, from what CPack made
#   subdirectory  add_subdirectory
#   fetch         FetchContent, from a git URL
#   examples      the folder examples in place of that project, against a moved prefix

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${scratch}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(copy_sources to)
  file(COPY "${SOURCE}/CMakeLists.txt" "${SOURCE}/LICENSE" "${SOURCE}/cmake" "${SOURCE}/include"
    DESTINATION "${to}")
endfunction()

# Puts cellfmm where the route expects it.
function(provide route)
  if(route STREQUAL "archive")
    run("${CMAKE_CPACK_COMMAND}" --config "${BUILD}/CPackConfig.cmake" -B packed)
    file(GLOB archive "${scratch}/packed/*.tar.gz")
    file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${scratch}/unpacked")
    file(GLOB unpacked "${scratch}/unpacked/*")
    file(RENAME "${unpacked}" "${scratch}/cellfmm")
  elseif(route STREQUAL "subdirectory")
    copy_sources("${scratch}/cellfmm")
  elseif(route STREQUAL "fetch")
    # A repository of the files as they are now, committed or not.
    copy_sources("${scratch}/repository")
    set(git git -C repository -c user.name=test -c user.email=test -c commit.gpgsign=false)
    run(${git} init -q -b main)
    run(${git} add -A)
    run(${git} commit -q -m Test)
  else()
    run("${CMAKE_COMMAND}" --install "${BUILD}" --component library --prefix installed OUTPUT_QUIET)
    file(RENAME "${scratch}/installed" "${scratch}/cellfmm")
  endif()
endfunction()

# Configures the user's project, and checks how often it is told about -march.
function(configure expected_notices)
  execute_process(COMMAND "${CMAKE_COMMAND}" -S user -B build -G "${GENERATOR}" --no-warn-unused-cli
    "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DMPI_CXX_COMPILER=${MPI_COMPILER}"
    "-Dxsimd_DIR=${XSIMD_DIR}" "-DCMAKE_CXX_COMPILER_LAUNCHER=${LAUNCHER}" ${ARGN}
    WORKING_DIRECTORY "${scratch}" ERROR_VARIABLE text ECHO_ERROR_VARIABLE OUTPUT_QUIET
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "with no -march" notices "${text}")
  list(LENGTH notices count)
  if(PROCESSOR MATCHES "x86_64" AND NOT "$ENV{CXXFLAGS}" MATCHES "-march|-mavx"
      AND NOT count EQUAL expected_notices)
    message(FATAL_ERROR "The notice on -march came ${count} times, not ${expected_notices}")
  endif()
endfunction()

set(launch "${MPIEXEC}" ${NUMPROC_FLAG} 2)
string(REPLACE "," ";" ROUTES "${ROUTES}")
foreach(route IN LISTS ROUTES)
  execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  message(STATUS "Route: ${route}, in ${scratch}")
  # The routes have the same paths below this folder, so they can share object files.
  set(ENV{CCACHE_BASEDIR} "${scratch}")
  provide(${route})
  if(route STREQUAL "examples")
    file(COPY "${SOURCE}/examples/" DESTINATION "${scratch}/user")
    # Unoptimised, which takes least time to build.
    configure(1 "-DCMAKE_PREFIX_PATH=${scratch}/cellfmm" -DCMAKE_BUILD_TYPE=None)
    run("${CMAKE_COMMAND}" --build build --parallel ${JOBS})
    run(${launch} build/bin/tutorial_02_cell_list)
    run(${launch} build/bin/tutorial_06_from_c)
    run(${launch} build/bin/cellfmm-md --help OUTPUT_QUIET)
  else()
    file(COPY "${CMAKE_CURRENT_LIST_DIR}/" DESTINATION "${scratch}/user")
    configure(1 -DROUTE=${route} "-DLOCATION=${scratch}/cellfmm" "-DURL=file://${scratch}/repository")
    configure(0)
    run("${CMAKE_COMMAND}" --build build)
    run(${launch} build/user)
    configure(0 -UCELLFMM_ARCH_NOTED "-DCMAKE_CXX_FLAGS=$ENV{CXXFLAGS} -march=native")
  endif()
  file(REMOVE_RECURSE "${scratch}")
endforeach()
