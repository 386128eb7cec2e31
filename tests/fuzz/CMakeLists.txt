# The tests replay what the fuzzers have found, with any compiler. The fuzzers need Clang: see scripts/fuzz.
add_library(fuzz_targets STATIC targets.cpp)
target_link_libraries(fuzz_targets PUBLIC mdgpu_io)

foreach(parser mdin mask disang cpin parm7 rst7)
  add_executable(fuzz-${parser} EXCLUDE_FROM_ALL fuzzer.cpp)
  target_compile_definitions(fuzz-${parser} PRIVATE MDGPU_PARSER="${parser}")
  target_link_libraries(fuzz-${parser} PRIVATE fuzz_targets -fsanitize=fuzzer)
endforeach()
