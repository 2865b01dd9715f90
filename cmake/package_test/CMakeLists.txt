# A user's project, which run.cmake builds by each ROUTE to cellfmm.
cmake_minimum_required(VERSION 3.21)
project(cellfmm_user LANGUAGES CXX)

if(ROUTE STREQUAL "subdirectory")
  add_subdirectory("${LOCATION}" cellfmm)
elseif(ROUTE STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(cellfmm GIT_REPOSITORY "${URL}" GIT_TAG main SOURCE_DIR "${LOCATION}")
  FetchContent_MakeAvailable(cellfmm)
else()
  find_package(cellfmm 0.1 REQUIRED PATHS "${LOCATION}" NO_DEFAULT_PATH)
endif()

get_target_property(options cellfmm::cellfmm INTERFACE_COMPILE_OPTIONS)
if(options)
  message(FATAL_ERROR "cellfmm::cellfmm forces compiler options on its users: ${options}")
endif()
if(TARGET cellfmm_instances)
  message(FATAL_ERROR "cellfmm adds its own tests or programs to its users' projects")
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE cellfmm::cellfmm)
