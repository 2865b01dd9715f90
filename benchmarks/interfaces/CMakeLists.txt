if(TARGET cellfmm::fortran)
  # A library of its own, which the options for C++ do not reach.
  add_library(cellfmm_timed_fortran STATIC EXCLUDE_FROM_ALL from_fortran.f90)
  target_link_libraries(cellfmm_timed_fortran PRIVATE cellfmm::fortran)
  add_executable(cellfmm-interfaces EXCLUDE_FROM_ALL main.cpp)
  target_link_libraries(cellfmm-interfaces PRIVATE
    cellfmm_program_support cellfmm::c cellfmm_timed_fortran)
endif()
