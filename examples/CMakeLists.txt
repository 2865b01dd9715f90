# The programs and tutorials. This folder is also a project of its own, built against an installed
# cellfmm:  cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_CXX_FLAGS=-march=native
cmake_minimum_required(VERSION 3.21)

if(NOT TARGET cellfmm::cellfmm)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
  project(cellfmm_examples LANGUAGES CXX)
  find_package(cellfmm REQUIRED COMPONENTS netcdf)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(cellfmm_program_support INTERFACE)
target_include_directories(cellfmm_program_support INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cellfmm_program_support INTERFACE
  cellfmm::cellfmm cellfmm::netcdf CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  $<TARGET_NAME_IF_EXISTS:cellfmm_instances>)

add_custom_target(cellfmm_programs)
foreach(program md coulomb)
  file(GLOB sources CONFIGURE_DEPENDS "${program}/*.cpp")
  if(sources)
    add_executable(cellfmm-${program} ${sources})
    target_link_libraries(cellfmm-${program} PRIVATE cellfmm_program_support)
    add_dependencies(cellfmm_programs cellfmm-${program})
    if(CELLFMM_INSTALL)
      install(TARGETS cellfmm-${program} COMPONENT programs OPTIONAL)
    endif()
  endif()
endforeach()

file(GLOB tutorials CONFIGURE_DEPENDS "tutorials/*.cpp")
foreach(source IN LISTS tutorials)
  cmake_path(GET source STEM name)
  add_executable(tutorial_${name} "${source}")
  target_link_libraries(tutorial_${name} PRIVATE
    cellfmm::cellfmm $<TARGET_NAME_IF_EXISTS:cellfmm_instances>)
  if(CELLFMM_BUILD_TESTS)
    cellfmm_add_test(tutorial.${name} tutorial_${name} RANKS 2)
  endif()
endforeach()
