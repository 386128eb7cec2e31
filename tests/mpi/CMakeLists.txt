# Tests under Open MPI's mpirun, with more ranks than there may be cores.
set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none)
string(JOIN " " mpirun_text ${mpirun})

# set_up_mpi_test(NAME [VARIABLE=VALUE...]). Looking for faster networks than the host's own takes time.
function(set_up_mpi_test name)
  set(environment OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 OMPI_MCA_odls_base_sigkill_timeout=0 ASAN_OPTIONS=detect_leaks=0)
  list(APPEND environment ${ARGN})
  # A waiting rank gives way, and beside a busy test would get its core back only much later.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900 RUN_SERIAL ON)
  # The quick set of CMakePresets.json has only a few of the tests that must run alone.
  if(NOT name MATCHES "^(mpi.domains-2|mpi.resume|ensemble.exchanges|wall)$")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endfunction()

# add_ranks_test(NAME RANKS PROGRAM FILTER [add_test's options...])
# Recent Catch2 shuffles the cases, and would do so differently on each rank.
function(add_ranks_test name ranks program filter)
  add_test(NAME ${name} COMMAND ${mpirun} -np ${ranks} $<TARGET_FILE:${program}> ${catch_flags} --order decl ${filter}
           ${ARGN})
endfunction()

add_library(mpi_test_bodies OBJECT domain_test.cpp planning_test.cpp world_test.cpp)
compile_in_batches(mpi_test_bodies 8)
target_link_libraries(mpi_test_bodies PUBLIC engine_test_bodies mdgpu_ranks)

add_executable(mpi_tests)
target_link_libraries(mpi_tests PRIVATE mpi_test_bodies engine_test_bodies engine_test_samples mdgpu_no_cuda)
add_test(NAME mpi.planning COMMAND mpi_tests ${catch_flags} [planning])
foreach(ranks IN ITEMS 2 6)
  add_ranks_test(mpi.domains-${ranks} ${ranks} mpi_tests [ranks])
  set_up_mpi_test(mpi.domains-${ranks})
endforeach()
add_ranks_test(mpi.large-messages 2 mpi_tests [large])
set_up_mpi_test(mpi.large-messages)

if(TARGET mdgpu-emulated.mpi)
  add_library(transport_test OBJECT transport_test.cpp)
  target_link_libraries(transport_test PUBLIC mdgpu_ranks test_main)
  add_executable(emulated_mpi_tests emulated_test.cpp)
  target_link_libraries(emulated_mpi_tests PRIVATE mpi_test_bodies engine_test_bodies engine_test_samples
                                                   transport_test mdgpu_emulated_cuda)

  function(add_emulated_ranks_test name ranks filter)
    add_ranks_test(emulated_mpi.${name} ${ranks} emulated_mpi_tests ${filter})
    set_up_mpi_test(emulated_mpi.${name} ${ARGN})
  endfunction()

  # Two of the cards are peers. The others push through shared host memory or, if that fails, use MPI.
  set(cards SIMT_DEVICES=4 SIMT_PEERS=0,1 SIMT_SEED=3 CUDA_VISIBLE_DEVICES=0,1,2,3)
  add_emulated_ranks_test(quick 4 [ranks][quick] ${cards})
  add_emulated_ranks_test(slow 4 [ranks]~[quick] ${cards})
  add_emulated_ranks_test(mixed 4 [ranks][quick] ${cards} SIMT_HOST_REGISTER=0)
  # Where all cards are peers, they store into each other's PME grids, and leave out zeros.
  set(peers SIMT_DEVICES=3 SIMT_SEED=5 CUDA_VISIBLE_DEVICES=0,1,2)
  add_emulated_ranks_test(peers 3 [ranks] ${peers})
  add_emulated_ranks_test(host 3 [host] SIMT_DEVICES=3 CUDA_VISIBLE_DEVICES=0,1,2)
  foreach(ranks IN ITEMS 2 8)
    add_emulated_ranks_test(transports-${ranks} ${ranks} [transports] CUDA_VISIBLE_DEVICES=0)
  endforeach()
  foreach(ranks IN ITEMS 1 5 6 7)
    add_emulated_ranks_test(peers-${ranks} ${ranks} [any-count] SIMT_SEED=${ranks} CUDA_VISIBLE_DEVICES=0)
  endforeach()
  set_property(TEST emulated_mpi.quick APPEND PROPERTY LABELS sanitize)

  # The test of the transport must fail if `text` in its kernels is replaced with `bug`.
  function(add_planted_bug name text bug)
    foreach(header IN ITEMS kernels/cuda/transport/kernels.h kernels/cuda/transport/messages.h)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
      file(READ ${PROJECT_SOURCE_DIR}/${header} code)
      string(REPLACE "${text}" "${bug}" code "${code}")
      file(CONFIGURE OUTPUT ${name}/${header} CONTENT "${code}" @ONLY)
    endforeach()
    add_executable(${name}_test ${PROJECT_BINARY_DIR}/tests/emulated/transport.cpp
                   "$<FILTER:$<TARGET_OBJECTS:mdgpu_emulated_cuda>,EXCLUDE,/transport>")
    target_include_directories(${name}_test BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name})
    target_link_libraries(${name}_test PRIVATE transport_test cuda_emulator)
    add_ranks_test(emulated_mpi.${name} 2 ${name}_test [transports])
    set_up_mpi_test(emulated_mpi.${name} CUDA_VISIBLE_DEVICES=0)
    set_tests_properties(emulated_mpi.${name} PROPERTIES PASS_REGULAR_EXPRESSION "FAILED:.*== expected")
  endfunction()
  add_planted_bug(no_fence "__threadfence_system()" "")
  add_planted_bug(no_senders_fence "__threadfence_system();\n    if (!is_last" "if (!is_last")
  add_planted_bug(one_inbox "kInboxes = 2" "kInboxes = 1")

  if(TARGET races)
    add_executable(checked_mpi_tests EXCLUDE_FROM_ALL $<TARGET_OBJECTS:checked_cuda>)
    target_link_libraries(checked_mpi_tests PRIVATE mpi_test_bodies engine_test_bodies engine_test_samples
                                                    cuda_emulator)
    add_dependencies(races checked_mpi_tests)
    add_ranks_test(races.ranks 4 checked_mpi_tests [ranks][quick] CONFIGURATIONS races)
    set_up_mpi_test(races.ranks ${cards})
    add_ranks_test(races.peers 3 checked_mpi_tests [ranks][quick] CONFIGURATIONS races)
    set_up_mpi_test(races.peers ${peers})
  endif()
endif()

function(add_mpi_command_test name file)
  add_python_test(${name} ${file} $<TARGET_FILE:mdgpu.mpi> ${ARGN})
  set_up_mpi_test(${name})
endfunction()

add_mpi_command_test(mpi.same-bits command_test.py SameBits)
add_mpi_command_test(mpi.failures command_test.py Failures)
add_library(file_system_mock MODULE file_system_mock.cpp)
target_link_libraries(file_system_mock PRIVATE ${CMAKE_DL_LIBS})
add_mpi_command_test(mpi.clusters cluster_test.py)
add_mpi_command_test(mpi.two-hosts two_hosts_test.py)
add_mpi_command_test(ensemble.replicas ensemble_test.py Independent Refusals)
add_mpi_command_test(ensemble.exchanges ensemble_test.py Exchanges)
add_mpi_command_test(ensemble.theory ensemble_test.py Theory)
add_mpi_command_test(ensemble.more-ranks ensemble_test.py -k OnMoreRanks)
add_mpi_command_test(mpi.resume ../engine/resume_test.py OnRanks)
add_mpi_command_test(mpi.single-point ../engine/single_point_test.py OnRanks)
add_mpi_command_test(mpi.umbrella ../engine/umbrella_test.py OnRanks)

# add_conformance(NAME PROGRAM RANKS LAUNCHER_FLAGS FLAGS CASE...)
function(add_conformance name program ranks launcher_flags flags)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/conformance/check.py
           "${mpirun_text} ${launcher_flags} -np ${ranks} '$<TARGET_FILE:${program}>' ${flags}" ${ARGN})
  set_up_mpi_test(${name})
endfunction()

add_conformance(mpi.conformance mdgpu.mpi 3 "" "--device cpu" *)
add_conformance(mpi.conformance-pme-tcp mdgpu.mpi 4 "--mca btl tcp,self --mca btl_tcp_if_include lo"
                "--device cpu --pme-ranks 2" energy-* dynamics-* pressure-*)

if(NOT TARGET mdgpu-emulated.mpi)
  return()
endif()
add_mpi_command_test(emulated_mpi.command command_test.py OnEmulatedGpus)
add_mpi_command_test(ensemble.emulated ensemble_test.py OnEmulatedGpus)
add_python_test(emulated_mpi.devices devices_test.py $<TARGET_FILE:mdgpu-emulated.mpi>)
set_up_mpi_test(emulated_mpi.devices)
add_conformance(emulated_mpi.conformance-peer mdgpu-emulated.mpi 2 "" "--device 0 --halo peer --pme-ranks 2"
                energy-opc-octahedron dynamics-nve-4fs)
add_conformance(emulated_mpi.conformance-mpi mdgpu-emulated.mpi 2 "" "--device 0 --halo mpi --pme-ranks 2"
                energy-order-6 restraint-umbrella)
add_conformance(emulated_mpi.conformance-mixed mdgpu-emulated.mpi 3 "-x SIMT_DEVICES=3 -x SIMT_PEERS=0,1"
                "--device gpu --pme-ranks 3" energy-chitin pressure-octahedron)
