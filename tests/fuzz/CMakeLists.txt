# libFuzzer targets for the parsers, under ASan and UBSan. This is a project of its own, for Clang:
#   cmake -S tests/fuzz -B build/fuzz -DCMAKE_CXX_COMPILER=clang++ && cmake --build build/fuzz
# The sources lie in targets/, since each folder of tests/ with sources of its own is a test.
cmake_minimum_required(VERSION 3.21)
project(cellfmm_fuzz LANGUAGES CXX)

add_subdirectory(../.. cellfmm)

# Writes the files to start from into seeds/PARSER.
add_executable(fuzz_seeds targets/seeds.cpp)
target_include_directories(fuzz_seeds PRIVATE ..)
target_link_libraries(fuzz_seeds PRIVATE cellfmm::cellfmm)
add_custom_command(TARGET fuzz_seeds POST_BUILD COMMAND fuzz_seeds seeds)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
foreach(parser prmtop inpcrd lammps xyz)
  add_executable(fuzz_${parser} targets/${parser}.cpp)
  target_compile_options(fuzz_${parser} PRIVATE -O1 -gline-tables-only ${sanitizers})
  target_compile_definitions(fuzz_${parser} PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(fuzz_${parser} PRIVATE ${sanitizers})
  target_link_libraries(fuzz_${parser} PRIVATE cellfmm::cellfmm)
endforeach()
