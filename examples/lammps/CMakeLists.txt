# cellfmm-lammps, a project of its own because it must be built with the MPI that LAMMPS has:
#   cmake -S examples/lammps -B build/lammps/host -DCMAKE_CXX_FLAGS=-march=native \
#         -DCMAKE_PREFIX_PATH=LAMMPS_PREFIX -DMPI_CXX_COMPILER=LAMMPS_PREFIX/bin/mpicxx
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Compiler flags of a Release build")
project(cellfmm_lammps LANGUAGES CXX)

find_path(LAMMPS_INCLUDE_DIR lammps/library.h REQUIRED)
find_library(LAMMPS_LIBRARY lammps REQUIRED)

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's C++ bindings")
if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/../../include/cellfmm")
  add_subdirectory(../.. cellfmm)
else()
  find_package(cellfmm REQUIRED)
endif()

add_executable(cellfmm-lammps main.cpp)
target_compile_definitions(cellfmm-lammps PRIVATE LAMMPS_LIB_MPI)
target_include_directories(cellfmm-lammps PRIVATE ..)
target_include_directories(cellfmm-lammps SYSTEM PRIVATE "${LAMMPS_INCLUDE_DIR}")
target_link_libraries(cellfmm-lammps PRIVATE cellfmm::solver "${LAMMPS_LIBRARY}")
