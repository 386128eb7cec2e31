# Run by the python3 on PATH, which is where MDAnalysis and ParmEd are. Skipped without them.
add_test(NAME ecosystem.programs
         COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py $<TARGET_FILE:mdgpu> --verbose)
set_tests_properties(ecosystem.programs PROPERTIES SKIP_RETURN_CODE 77)

add_python_test(ecosystem.install install_test.py ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
add_python_test(ecosystem.links links_test.py)
