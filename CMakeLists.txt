cmake_minimum_required(VERSION 3.21)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # These must precede project(), which would fill in CMake's own defaults. The kernels are
  # vectorised by hand, so -O3 would only take longer to compile.
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Compiler flags of a Release build")
endif()

project(cellfmm
  VERSION 0.1.0
  DESCRIPTION "The cell-decomposed fast multipole method and molecular dynamics"
  LANGUAGES CXX)

option(CELLFMM_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CELLFMM_BUILD_PROGRAMS "Build the programs, tutorials and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CELLFMM_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

if(CELLFMM_BUILD_PROGRAMS)
  include(examples/languages.cmake)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
cellfmm_choose_mpi()
if(PROJECT_IS_TOP_LEVEL)
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's C++ bindings")
endif()
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
# No version is asked for, because xsimd's package refuses every major version but its own.
if(NOT TARGET xsimd)
  find_package(xsimd REQUIRED)
endif()
cellfmm_define_xsimd()
cellfmm_find_netcdf()

add_library(cellfmm INTERFACE)
add_library(cellfmm::cellfmm ALIAS cellfmm)
target_compile_features(cellfmm INTERFACE cxx_std_20)
target_include_directories(cellfmm INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(cellfmm INTERFACE MPI::MPI_CXX OpenMP::OpenMP_CXX cellfmm::xsimd)

cellfmm_define_bindings("${PROJECT_SOURCE_DIR}/include/cellfmm/bindings")
if(NOT PROJECT_IS_TOP_LEVEL)
  cellfmm_check_instruction_set()
endif()

if(CELLFMM_INSTALL)
  include(cmake/install.cmake)
endif()

if(CELLFMM_BUILD_TESTS OR CELLFMM_BUILD_PROGRAMS)
  include(cmake/build_options.cmake)
  include(cmake/instances.cmake)
  # clang-tidy sees the same code in the tests.
  set_target_properties(cellfmm_solver PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
if(CELLFMM_BUILD_TESTS)
  enable_testing()
  include(cmake/testing.cmake)
endif()
if(CELLFMM_BUILD_PROGRAMS)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  add_subdirectory(benchmarks/interfaces)
endif()
if(CELLFMM_BUILD_TESTS)
  add_subdirectory(tests)
  include(cmake/header_checks.cmake)
endif()
