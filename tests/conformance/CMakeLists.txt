# Conformance with sander. Add this folder after the targets mdgpu and mdgpu-emulated are defined.
set(checker ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py)

file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cases cases/*)
foreach(case IN LISTS cases)
  add_test(NAME cpu.${case} COMMAND ${checker} "'$<TARGET_FILE:mdgpu>' --device cpu --threads 2" ${case})
  set_tests_properties(cpu.${case} PROPERTIES PROCESSORS 2)
endforeach()

if(NOT TARGET mdgpu-emulated)
  return()
endif()

function(add_emulated_case case)
  cmake_parse_arguments(given "" "SEED;FLAG;LABEL" "" ${ARGN})
  add_test(NAME emulated.${case}
           COMMAND ${checker} "'$<TARGET_FILE:mdgpu-emulated>' --device gpu --threads 1 ${given_FLAG}" ${case})
  set_tests_properties(emulated.${case} PROPERTIES ENVIRONMENT "SIMT_SEED=${given_SEED};CUDA_VISIBLE_DEVICES=0"
                       LABELS "${given_LABEL}")
endfunction()

# Emulation is slow, so only a spread of the cases runs, each under another schedule.
add_emulated_case(energy-chitin SEED 0)
add_emulated_case(energy-methanol SEED 1)
add_emulated_case(energy-order-6 SEED 2 LABEL sanitize)
add_emulated_case(energy-opc-octahedron SEED 3 LABEL sanitize)
add_emulated_case(dynamics-nve-4fs SEED 4 LABEL sanitize)
add_emulated_case(dynamics-berendsen SEED 5 FLAG --no-graphs)
add_emulated_case(pressure-octahedron SEED 6)
add_emulated_case(energy-magnesium SEED 7 LABEL sanitize)
add_emulated_case(gb-surface-area SEED 8 LABEL sanitize)
add_emulated_case(gb-dynamics SEED 9)
add_emulated_case(restraint-steered SEED 10)
add_emulated_case(minimise-duplicate SEED 11)
