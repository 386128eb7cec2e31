# Builds mdgpu with one more method, as if this folder lay in engine/methods. Outside the folder, that takes a name in
# the list of methods and a row in the table of keywords. The two objects take the place of the libraries' own.
write_method_list(methods.cpp ${MDGPU_METHODS} wall)

set(table ${PROJECT_SOURCE_DIR}/io/mdin/keywords.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} text)
string(REPLACE [[built("efx"]] [[built("wall_radius", 1000.0, above(0), "Of the wall, Å."); built("efx"]] text "${text}")
file(CONFIGURE OUTPUT keywords.cpp CONTENT "@text@" @ONLY)

write_kernel_source(kernels cpu_kernels.cpp kernels/cpu/kernel_loop.h tests/wall/kernel_list.h)
write_kernel_source(kernels emulated_kernels.cpp cuda_emulator.h kernels/cuda/kernel_loop.h tests/wall/kernel_list.h)

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(wall OBJECT wall.cpp ${kernels} ${CMAKE_CURRENT_BINARY_DIR}/methods.cpp ${CMAKE_CURRENT_BINARY_DIR}/keywords.cpp)
target_compile_options(wall PRIVATE -O0)
target_link_libraries(wall PUBLIC mdgpu_engine cuda_emulator PRIVATE OpenMP::OpenMP_CXX)

add_executable(mdgpu-wall)
target_link_libraries(mdgpu-wall PRIVATE wall mdgpu_main mdgpu_emulated_cuda)
add_executable(mdgpu-wall.mpi)
target_link_libraries(mdgpu-wall.mpi PRIVATE wall mdgpu_mpi_main mdgpu_ranks mdgpu_emulated_cuda)

add_python_test(wall wall_test.py $<TARGET_FILE:mdgpu-wall>)
set_up_mpi_test(wall)
