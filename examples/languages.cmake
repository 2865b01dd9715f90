# Some tutorials are in C and in Fortran. Without a Fortran compiler, that one is left out.
include(CheckLanguage)
enable_language(C)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
endif()
