# The library's large class templates, compiled once for the tests, programs and benchmarks. Each
# entry is a header, a class, and its template arguments after the real type.
set(instances
  "fmm/top_grid TopGrid"
  "fmm/fmm_tree FmmTree"
  "fmm/tuner Tuner"
  "pair/near_field NearField false"
  "pair/near_field NearField true"
  "md/domain Domain"
  "md/bonded BondedForces"
  "md/pair_forces PairForces"
  "solver/coulomb_solver CoulombSolver")

add_library(cellfmm_instances STATIC)
target_compile_definitions(cellfmm_instances PUBLIC CELLFMM_EXTERN_INSTANCES)
target_link_libraries(cellfmm_instances PUBLIC cellfmm::cellfmm cellfmm_build_options)
foreach(instance IN LISTS instances)
  string(REPLACE " " ";" words "${instance}")
  list(POP_FRONT words header class)
  list(TRANSFORM words PREPEND ", ")
  string(MAKE_C_IDENTIFIER "${class}${words}" name)
  set(source "${PROJECT_BINARY_DIR}/instances/${name}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"cellfmm/${header}.hpp\"

template class cellfmm::${class}<float${words}>;
template class cellfmm::${class}<double${words}>;
")
  target_sources(cellfmm_instances PRIVATE "${source}")
endforeach()

# These reach the targets that are defined from here on, whose time goes mostly into the instances.
set(CELLFMM_PROGRAM_FLAGS "" CACHE STRING "Further flags for programs, tutorials and benchmarks")
if(CELLFMM_BUILD_PROGRAMS)
  add_compile_options(${CELLFMM_PROGRAM_FLAGS})
endif()
