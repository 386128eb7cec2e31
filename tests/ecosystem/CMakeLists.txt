# Run by the python3 on PATH, which is where MDAnalysis, ParmEd and alchemlyb are. Skipped without them.
add_test(NAME ecosystem.programs
         COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py $<TARGET_FILE:mdgpu> --verbose)
add_test(NAME ecosystem.free_energy
         COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/free_energy_test.py ${PROJECT_BINARY_DIR}/mdgpu-free-energy
                 --verbose)
add_test(NAME ecosystem.hydration
         COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/hydration_test.py $<TARGET_FILE:mdgpu> --verbose)
add_test(NAME ecosystem.sampling
         COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/sampling_test.py $<TARGET_FILE:mdgpu> --verbose)
set_tests_properties(ecosystem.programs ecosystem.free_energy ecosystem.hydration ecosystem.sampling
                     PROPERTIES SKIP_RETURN_CODE 77)

add_python_test(ecosystem.install install_test.py ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
add_python_test(ecosystem.links links_test.py)
