# find_package(cellfmm) defines cellfmm::cellfmm, cellfmm::solver, cellfmm::c and, in a project with
# Fortran, cellfmm::fortran. The component netcdf adds cellfmm::netcdf.

include(CMakeFindDependencyMacro)
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")

cellfmm_choose_mpi()
find_dependency(MPI COMPONENTS CXX)
find_dependency(OpenMP COMPONENTS CXX)
if(NOT TARGET xsimd)
  find_dependency(xsimd)
endif()
cellfmm_define_xsimd()

if("netcdf" IN_LIST cellfmm_FIND_COMPONENTS)
  cellfmm_find_netcdf()
endif()
foreach(cellfmm_component IN LISTS cellfmm_FIND_COMPONENTS)
  if(TARGET cellfmm::${cellfmm_component})
    set(cellfmm_${cellfmm_component}_FOUND TRUE)
  elseif(cellfmm_FIND_REQUIRED_${cellfmm_component})
    set(cellfmm_FOUND FALSE)
    set(cellfmm_NOT_FOUND_MESSAGE "The component ${cellfmm_component} was not found. \
The only component is netcdf, which needs the NetCDF C library.")
    return()
  endif()
endforeach()

include("${CMAKE_CURRENT_LIST_DIR}/cellfmm-targets.cmake")
get_target_property(cellfmm_include cellfmm::cellfmm INTERFACE_INCLUDE_DIRECTORIES)
cellfmm_define_bindings("${cellfmm_include}/cellfmm/bindings")
cellfmm_check_instruction_set()
