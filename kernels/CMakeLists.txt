# The kernels: a library with the CPU back end, and object libraries for the CUDA back end and its stub.
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy>=1.0.3)

file(GLOB kernel_lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     */kernel_list.h ${PROJECT_SOURCE_DIR}/engine/methods/*/kernel_list.h)

write_kernel_sources(cpu_kernels cpu_kernels.cpp kernels/cpu/kernel_loop.h ${kernel_lists})
file(GLOB method_loops CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/methods/*/*_simd.cpp)
add_library(mdgpu_kernels STATIC ${cpu_kernels} ${method_loops}
  nonbonded/ewald_split.cpp nonbonded/fits.cpp nonbonded/pme.cpp nonbonded/pair_model.cpp
  cpu/backend.cpp cpu/fft.cpp cpu/pme_forces.cpp cpu/pme_loops.cpp cpu/pair_forces.cpp
  cpu/pair_loop.cpp cpu/pair_search.cpp cpu/implicit_solvent.cpp cpu/bonded.cpp cpu/waters.cpp)
target_link_libraries(mdgpu_kernels PUBLIC Boost::headers PRIVATE OpenMP::OpenMP_CXX PkgConfig::HIGHWAY)
# The loops need vectors of a fixed width, of four floats or more. On x86 that leaves SSSE3, AVX2 and AVX-512.
target_compile_definitions(mdgpu_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

if(MDGPU_SANITIZE) # Each further instruction set would take minutes to compile.
  target_compile_definitions(mdgpu_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()

write_kernel_source(no_cuda no_cuda.cpp kernels/cuda/absent.h ${kernel_lists})
add_library(mdgpu_no_cuda OBJECT ${no_cuda})
target_link_libraries(mdgpu_no_cuda PUBLIC mdgpu_kernels)

if(MDGPU_HAS_CUDA)
  set(cuda_sources backend.cu cards.cu copy_batch.cu fft.cu leapfrog.cu transport/transport.cu pme.cu nvml.cu
                   pairs.cu scan.cu search.cu implicit_solvent.cu sort.cu spread.cu)
  list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cuda/)
  write_kernel_sources(cuda_sources cuda_kernels.cu kernels/cuda/kernel_loop.h ${kernel_lists})
  set(MDGPU_CUDA_SOURCES ${cuda_sources} PARENT_SCOPE)
  add_library(mdgpu_cuda OBJECT ${cuda_sources})
  target_link_libraries(mdgpu_cuda PUBLIC mdgpu_kernels CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  add_library(mdgpu_cuda ALIAS mdgpu_no_cuda)
endif()
