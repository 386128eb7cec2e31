add_executable(io_tests control_test.cpp disang_test.cpp energy_text_test.cpp fuzz_test.cpp input_test.cpp
               keyword_page_test.cpp output_test.cpp protocol_test.cpp selection_test.cpp spelling_test.cpp
               trajectory_test.cpp)
compile_in_batches(io_tests 11)
target_compile_options(io_tests PRIVATE -O0) # Catch2's macros take far longer to optimise than to run.
target_compile_definitions(io_tests PRIVATE MDGPU_KEYWORD_PAGE="${CMAKE_CURRENT_SOURCE_DIR}/../../docs/keywords.md"
                           MDGPU_STORED_FILES="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(io_tests PRIVATE mdgpu_io fuzz_targets test_main PkgConfig::netcdf)
add_test(NAME io COMMAND io_tests ${catch_flags})
