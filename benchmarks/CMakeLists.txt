file(GLOB sources CONFIGURE_DEPENDS "kernels/*.cpp")
if(sources)
  add_executable(cellfmm-kernels ${sources})
  target_link_libraries(cellfmm-kernels PRIVATE cellfmm_program_support)
endif()

# The benchmarks of communication and scaling are built on demand.
add_executable(cellfmm-halo EXCLUDE_FROM_ALL halo/main.cpp)
target_include_directories(cellfmm-halo PRIVATE .)
target_link_libraries(cellfmm-halo PRIVATE cellfmm::cellfmm cellfmm_build_options)

# SimGrid's SMPI is an MPI of its own, and loads a program as a module.
find_path(CELLFMM_SMPI_INCLUDE_DIR smpi.h PATH_SUFFIXES smpi)
find_library(CELLFMM_SIMGRID_LIBRARY simgrid)
mark_as_advanced(CELLFMM_SMPI_INCLUDE_DIR CELLFMM_SIMGRID_LIBRARY)
if(CELLFMM_SMPI_INCLUDE_DIR AND CELLFMM_SIMGRID_LIBRARY)
  function(cellfmm_add_simulated target)
    add_library(${target} MODULE EXCLUDE_FROM_ALL ${ARGN})
    # Hidden from clang-tidy, which takes SimGrid's declarations of Model and System for ours.
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF
      PREFIX "" SUFFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_include_directories(${target} PRIVATE . "${PROJECT_SOURCE_DIR}/include")
    target_include_directories(${target} SYSTEM PRIVATE
      "${CELLFMM_SMPI_INCLUDE_DIR}" "${CELLFMM_SMPI_INCLUDE_DIR}/..")
    target_link_libraries(${target} PRIVATE
      "${CELLFMM_SIMGRID_LIBRARY}" OpenMP::OpenMP_CXX cellfmm::xsimd cellfmm_build_options)
  endfunction()

  cellfmm_add_simulated(cellfmm-halo-smpi halo/main.cpp)
  cellfmm_add_simulated(cellfmm-scaling-smpi scaling/main.cpp scaling/meter.cpp)
  # The module's own allocation functions and MPI wrappers must come before the simulator's.
  target_link_options(cellfmm-scaling-smpi PRIVATE
    LINKER:-Bsymbolic,--wrap=calloc,--wrap=free)
endif()
