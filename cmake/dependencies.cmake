# Helpers for finding dependencies, shared by this build and the installed package.

# Makes FindMPI take the library and the launcher from the MPI that the compiler wrapper belongs
# to. Debian and its kin keep several side by side, as mpicxx.mpich and mpicxx.openmpi, and point
# the plain names mpicxx and mpiexec at them independently of each other.
function(cellfmm_choose_mpi)
  if(DEFINED MPI_EXECUTABLE_SUFFIX OR MPI_HOME OR DEFINED ENV{MPI_HOME})
    return()
  endif()
  find_program(cellfmm_wrapper NAMES ${MPI_CXX_COMPILER} mpicxx NO_CACHE)
  set(path "${cellfmm_wrapper}")
  # The links are followed one at a time, since only one in the middle may bear the suffix.
  while(NOT path MATCHES "(\\.mpich|\\.openmpi)$")
    if(NOT IS_SYMLINK "${path}")
      return()
    endif()
    cmake_path(GET path PARENT_PATH folder)
    file(READ_SYMLINK "${path}" path)
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${folder}")
  endwhile()
  set(MPI_EXECUTABLE_SUFFIX "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# Defines cellfmm::xsimd, the headers of the target xsimd and nothing else. Debian's xsimd 8.1 also
# links a target xtl that its package does not define, which the linker then takes for a library.
function(cellfmm_define_xsimd)
  if(NOT TARGET cellfmm::xsimd)
    get_target_property(folders xsimd INTERFACE_INCLUDE_DIRECTORIES)
    add_library(cellfmm::xsimd INTERFACE IMPORTED)
    set_target_properties(cellfmm::xsimd PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endfunction()

# Defines cellfmm::netcdf if the NetCDF C library is there; only the readers of AMBER coordinates
# need it. NetCDF's own CMake package is absent from many installations.
function(cellfmm_find_netcdf)
  find_path(CELLFMM_NETCDF_INCLUDE_DIR netcdf.h)
  find_library(CELLFMM_NETCDF_LIBRARY netcdf)
  mark_as_advanced(CELLFMM_NETCDF_INCLUDE_DIR CELLFMM_NETCDF_LIBRARY)
  if(CELLFMM_NETCDF_INCLUDE_DIR AND CELLFMM_NETCDF_LIBRARY AND NOT TARGET cellfmm::netcdf)
    add_library(cellfmm::netcdf UNKNOWN IMPORTED GLOBAL)
    set_target_properties(cellfmm::netcdf PROPERTIES
      IMPORTED_LOCATION "${CELLFMM_NETCDF_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${CELLFMM_NETCDF_INCLUDE_DIR}")
  endif()
endfunction()

# Defines cellfmm::solver, cellfmm::c and, if Fortran is enabled, cellfmm::fortran, from the sources
# in `folder`. They are compiled only in a project that links them, and so with its own compilers and
# -march.
function(cellfmm_define_bindings folder)
  if(NOT TARGET cellfmm_c)
    add_library(cellfmm_solver STATIC EXCLUDE_FROM_ALL
      "${folder}/solver_float.cpp" "${folder}/solver_double.cpp")
    add_library(cellfmm::solver ALIAS cellfmm_solver)
    target_compile_definitions(cellfmm_solver PUBLIC CELLFMM_COMPILED_SOLVER)
    target_link_libraries(cellfmm_solver PUBLIC cellfmm::cellfmm)

    add_library(cellfmm_c STATIC EXCLUDE_FROM_ALL "${folder}/cellfmm_c.cpp")
    add_library(cellfmm::c ALIAS cellfmm_c)
    # cellfmm's own build has the solver among its instances already.
    target_link_libraries(cellfmm_c PUBLIC cellfmm::cellfmm
      PRIVATE $<IF:$<TARGET_EXISTS:cellfmm_instances>,cellfmm_instances,cellfmm_solver>)
    set_target_properties(cellfmm_solver cellfmm_c PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
  if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET cellfmm_fortran)
    set(modules "${CMAKE_CURRENT_BINARY_DIR}/cellfmm_modules")
    add_library(cellfmm_fortran STATIC EXCLUDE_FROM_ALL "${folder}/cellfmm.f90")
    add_library(cellfmm::fortran ALIAS cellfmm_fortran)
    target_link_libraries(cellfmm_fortran PUBLIC $<LINK_ONLY:cellfmm_c>)
    target_include_directories(cellfmm_fortran PUBLIC "${modules}")
    set_target_properties(cellfmm_fortran PROPERTIES
      Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
  endif()
endfunction()

# Says once what it costs if the flags leave the kernels unoptimised, or with the oldest SIMD.
function(cellfmm_check_instruction_set)
  get_directory_property(options COMPILE_OPTIONS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} ${options}")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT flags MATCHES "-march=|-mavx|-x[A-Z]"
      AND NOT CELLFMM_ARCH_NOTED)
    message(NOTICE "cellfmm: with no -march, its kernels use SSE2 alone, which has a half of AVX2's "
      "lanes, a quarter of AVX-512's, and no FMA. Configure with -DCMAKE_CXX_FLAGS=-march=native, "
      "or name the oldest processor that must run the program.")
    set(CELLFMM_ARCH_NOTED ON CACHE INTERNAL "")
  endif()
  if(NOT type AND NOT CMAKE_CONFIGURATION_TYPES AND NOT flags MATCHES "-O" AND NOT CELLFMM_TYPE_NOTED)
    message(NOTICE "cellfmm: with no build type, nothing is optimised, and its kernels are many "
      "times slower. Configure with -DCMAKE_BUILD_TYPE=Release.")
    set(CELLFMM_TYPE_NOTED ON CACHE INTERNAL "")
  endif()
endfunction()
