# How our own tests and programs are built. None of it reaches users of cellfmm::cellfmm.

include(CheckCXXCompilerFlag)

set(CELLFMM_ARCH native CACHE STRING "The value of -march for tests and programs; empty for none")
option(CELLFMM_WERROR "Treat warnings in tests and programs as errors" OFF)
option(CELLFMM_KERNEL_TESTS_ONLY "Of the tests, build only tests/kernels, which needs no NetCDF" OFF)

if(NOT TARGET cellfmm::netcdf AND (CELLFMM_BUILD_PROGRAMS OR NOT CELLFMM_KERNEL_TESTS_ONLY))
  message(FATAL_ERROR "The tests and programs need the NetCDF C library (Debian: libnetcdf-dev). "
    "For the library alone, set CELLFMM_BUILD_TESTS and CELLFMM_BUILD_PROGRAMS to OFF.")
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

find_program(CELLFMM_CCACHE ccache)
mark_as_advanced(CELLFMM_CCACHE)
if(CELLFMM_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CELLFMM_CCACHE}")
endif()

# Without this, loops that the compiler vectorises stay at 128 or 256 bits on wider machines.
check_cxx_compiler_flag(-mprefer-vector-width=512 CELLFMM_HAS_VECTOR_WIDTH)

add_library(cellfmm_build_options INTERFACE)
target_compile_options(cellfmm_build_options INTERFACE
  -Wall -Wextra -Wshadow -fno-math-errno
  $<$<BOOL:${CELLFMM_WERROR}>:-Werror>
  $<$<BOOL:${CELLFMM_ARCH}>:-march=${CELLFMM_ARCH}>
  $<$<BOOL:${CELLFMM_HAS_VECTOR_WIDTH}>:-mprefer-vector-width=512>)
