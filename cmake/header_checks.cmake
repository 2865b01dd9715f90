# Targets for `./dev lint`, outside the default build. cellfmm_each_header compiles every header
# alone; cellfmm_all_headers shows clang-tidy the headers that no test includes.

if(CELLFMM_KERNEL_TESTS_ONLY)
  return()
endif()

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
  "${PROJECT_SOURCE_DIR}/include/*.hpp")

set(each_header "")
set(all_includes "")
foreach(header IN LISTS headers)
  set(source "${PROJECT_BINARY_DIR}/each_header/${header}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"${header}\"\n")
  list(APPEND each_header "${source}")
  string(APPEND all_includes "#include \"${header}\"\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/all_headers.cpp" CONTENT "${all_includes}")

add_library(cellfmm_each_header OBJECT EXCLUDE_FROM_ALL ${each_header})
add_library(cellfmm_all_headers OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/all_headers.cpp")
foreach(target cellfmm_each_header cellfmm_all_headers)
  target_link_libraries(${target} PRIVATE cellfmm::cellfmm cellfmm::netcdf cellfmm_build_options)
  # Inline code that nothing calls is not emitted, so this costs what -fsyntax-only does, and the
  # object file records that the header has passed.
  target_compile_options(${target} PRIVATE -O0)
endforeach()
