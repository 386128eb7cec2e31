# The benchmark commands, on runs of a few steps. No test looks at a speed.
function(add_benchmark_test name file)
  add_python_test(benchmarks.${name} ${file} ${ARGN})
  set_tests_properties(benchmarks.${name} PROPERTIES ENVIRONMENT
                       "MDGPU=$<TARGET_FILE:mdgpu>;MPIRUN=${MPIEXEC_EXECUTABLE};PYTHONDONTWRITEBYTECODE=1")
endfunction()

add_benchmark_test(harness harness_test.py)
add_benchmark_test(commands commands_test.py Suite OtherCommands Peers)
if(TARGET mdgpu.mpi)
  add_benchmark_test(ranks commands_test.py Ranks)
  set_property(TEST benchmarks.ranks APPEND PROPERTY ENVIRONMENT OMPI_MCA_pml=ob1 ASAN_OPTIONS=detect_leaks=0)
  set_tests_properties(benchmarks.ranks PROPERTIES RUN_SERIAL ON)
endif()
