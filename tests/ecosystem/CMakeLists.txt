find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  return()
endif()

# Run by the python3 on PATH, which is where MDAnalysis and ParmEd are. Skipped without them.
add_test(NAME ecosystem.programs COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py $<TARGET_FILE:mdgpu>)
set_tests_properties(ecosystem.programs PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME ecosystem.install COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/install_test.py
                                        ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})

add_test(NAME ecosystem.links COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/links_test.py)
