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
