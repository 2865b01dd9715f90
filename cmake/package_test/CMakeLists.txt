# A user's project, which run.cmake builds against the installed package.
cmake_minimum_required(VERSION 3.21)
project(cellfmm_user LANGUAGES CXX)

find_package(cellfmm 0.1 REQUIRED)

get_target_property(options cellfmm::cellfmm INTERFACE_COMPILE_OPTIONS)
if(options)
  message(FATAL_ERROR "cellfmm::cellfmm forces compiler options on its users: ${options}")
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE cellfmm::cellfmm)
