# Each folder is one executable. A case's tags say how it is run:
#   [mpi]     under mpiexec, on each rank count in the folder's file `ranks` (default: 1 2 3)
#   [shared]  only if the reference data is there, with the label `reference`

find_package(Catch2 REQUIRED)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH beside_checkout)
set(default_shared_dir "")
if(IS_DIRECTORY "${beside_checkout}/shared/reference")
  set(default_shared_dir "${beside_checkout}/shared")
endif()
set(CELLFMM_SHARED_DIR "${default_shared_dir}" CACHE PATH "The folder that holds reference/")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(cellfmm_test_main OBJECT support/main.cpp)
target_include_directories(cellfmm_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cellfmm_test_main PUBLIC cellfmm::cellfmm cellfmm_build_options Catch2::Catch2)
# Optimising Catch2's runner takes longer than it would ever save.
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Lists which of serial, mpi, serial.reference and mpi.reference have a case in the sources, so
# that no CTest test is empty.
function(cellfmm_kinds_of_cases result)
  set(kinds "")
  foreach(source IN LISTS ARGN)
    file(READ "${source}" text)
    # Brackets and semicolons have a meaning in CMake's lists.
    string(REGEX REPLACE "[][;]" "|" text "${text}")
    string(REGEX MATCHALL "TEST_CASE[A-Z_]*\\((\"[^\"]*\"|[^\"{]+)*" cases "${text}")
    foreach(case IN LISTS cases)
      set(kind serial)
      if(case MATCHES "\\|mpi\\|")
        set(kind mpi)
      endif()
      if(case MATCHES "\\|shared\\|")
        string(APPEND kind .reference)
      endif()
      list(APPEND kinds ${kind})
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES kinds)
  set(${result} "${kinds}" PARENT_SCOPE)
endfunction()

function(cellfmm_add_topic topic)
  set(target test_${topic})
  file(GLOB sources CONFIGURE_DEPENDS "${topic}/*.cpp")
  file(GLOB ranks_file CONFIGURE_DEPENDS "${topic}/ranks")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources} ${ranks_file})

  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE cellfmm_test_main)
  # One translation unit, so that the templates are compiled once for the topic.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(NOT CELLFMM_KERNEL_TESTS_ONLY)
    target_link_libraries(${target} PRIVATE cellfmm_instances cellfmm::netcdf)
    # The kernels are in cellfmm_instances; the cases themselves take longer to optimise than to run.
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  # GCC takes the files of a unity build for headers, where anonymous namespaces would be a fault.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

  set(environment "")
  if(topic STREQUAL "programs")
    find_package(nlohmann_json REQUIRED)
    target_link_libraries(${target} PRIVATE nlohmann_json::nlohmann_json)
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
    add_dependencies(${target} cellfmm_programs)
    list(APPEND environment
      "CELLFMM_BIN_DIR=${PROJECT_BINARY_DIR}/bin" "CELLFMM_MPIEXEC=${MPIEXEC_EXECUTABLE}")
  endif()

  set(rank_counts 1 2 3)
  if(ranks_file)
    file(READ "${ranks_file}" text)
    string(REGEX MATCHALL "[0-9]+" rank_counts "${text}")
  endif()

  cellfmm_kinds_of_cases(kinds ${sources})
  foreach(kind IN LISTS kinds)
    set(name ${topic})
    set(filter "~[shared]")
    set(options ENVIRONMENT ${environment})
    if(kind MATCHES "reference")
      if(NOT IS_DIRECTORY "${CELLFMM_SHARED_DIR}")
        continue()
      endif()
      set(name ${topic}.reference)
      set(filter "[shared]")
      list(APPEND options "CELLFMM_SHARED_DIR=${CELLFMM_SHARED_DIR}" LABELS reference)
    endif()
    if(kind MATCHES "mpi")
      foreach(ranks IN LISTS rank_counts)
        cellfmm_add_test(${name}.np${ranks} ${target} RANKS ${ranks} ARGS "[mpi]${filter}" ${options})
      endforeach()
    else()
      cellfmm_add_test(${name} ${target} ARGS "~[mpi]${filter}" ${options})
    endif()
  endforeach()
endfunction()

file(GLOB topics CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/*.cpp")
list(TRANSFORM topics REPLACE "/.*" "")
list(REMOVE_DUPLICATES topics)
list(REMOVE_ITEM topics support)
if(NOT CELLFMM_BUILD_PROGRAMS)
  list(REMOVE_ITEM topics programs)
endif()
if(CELLFMM_KERNEL_TESTS_ONLY)
  set(topics kernels)
endif()
foreach(topic IN LISTS topics)
  cellfmm_add_topic(${topic})
endforeach()

if(CELLFMM_INSTALL)
  add_test(NAME package COMMAND "${CMAKE_COMMAND}"
    "-DBUILD=${PROJECT_BINARY_DIR}" "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/package"
    "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
    "-DXSIMD_DIR=${xsimd_DIR}" "-DMPI_COMPILER=${MPI_CXX_COMPILER}"
    "-DMPIEXEC=${MPIEXEC_EXECUTABLE}" "-DNUMPROC_FLAG=${MPIEXEC_NUMPROC_FLAG}"
    -P "${PROJECT_SOURCE_DIR}/cmake/package_test/run.cmake")
  set_tests_properties(package PROPERTIES
    ENVIRONMENT "${CELLFMM_TEST_ENVIRONMENT}" TIMEOUT ${CELLFMM_TEST_TIMEOUT})
endif()
