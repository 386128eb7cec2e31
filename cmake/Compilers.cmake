# Languages and flags shared by every target. Sets MDGPU_HAS_CUDA.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # The Python module links the libraries.
include_directories(${PROJECT_SOURCE_DIR})

# A contracted a*b+c rounds differently from one inlined copy of a formula to the next, which would make
# a trajectory depend on which steps print energies. Formulas say fma where they want it.
set(cxx_flags -Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)
list(APPEND cxx_flags -fno-semantic-interposition) # Or position-independent code would inline less.
list(APPEND cxx_flags -Wno-psabi) # GCC notes, for SIMD arguments, that its ABI changed in version 4.6.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND cxx_flags -march=x86-64-v2) # The floor; the hot loops pick AVX2 or AVX-512 at run time.
  list(APPEND cxx_flags -mprfchw) # Processors that lack PREFETCHW skip it.
endif()
if(MDGPU_SANITIZE)
  list(APPEND cxx_flags -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")

# Most of the time that a small source takes goes into its headers, so targets of many compile them in batches.
function(compile_in_batches target size)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MDGPU_BATCHES} UNITY_BUILD_BATCH_SIZE ${size})
endfunction()

# This request holds for one run of CMake, so that a folder that scripts/example has used can still make packages.
set(only_cards_present ${MDGPU_CARDS_PRESENT})
unset(MDGPU_CARDS_PRESENT CACHE)

set(MDGPU_HAS_CUDA OFF)
if(MDGPU_CUDA)
  find_package(CUDAToolkit 12.4 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(MDGPU_HAS_CUDA ON)
  endif()
endif()
if(NOT MDGPU_HAS_CUDA)
  message(STATUS "Building without CUDA (it needs the CUDA Toolkit 12.4 or later): mdgpu will run on CPUs only")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # The last entry also embeds PTX, for cards newer than the toolkit.
  if(CUDAToolkit_VERSION VERSION_LESS 12.8)
    set(architectures 75-real 80-real 86-real 89-real 90)
  else()
    set(architectures 75-real 80-real 86-real 89-real 90-real 100-real 120)
  endif()
  if(CUDAToolkit_VERSION VERSION_LESS 13)
    list(PREPEND architectures 70-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures")
endif()
enable_language(CUDA)
if(only_cards_present)
  # CMake's `native` fails without a card, and takes cards that mdgpu or the toolkit does not support.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cards ERROR_QUIET)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[7-9][0-9]|1[0-9][0-9]" known "${known}")
  string(REPLACE "." "" cards "${cards}")
  set(architectures "")
  foreach(architecture IN LISTS known)
    if("\n${cards}" MATCHES "\n${architecture}\n")
      list(APPEND architectures ${architecture}-real)
    endif()
  endforeach()
  if(NOT architectures)
    set(architectures 80) # With PTX, which later cards can compile.
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()
message(STATUS "Building with CUDA ${CUDAToolkit_VERSION}, for the GPU architectures ${CMAKE_CUDA_ARCHITECTURES}")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-ftz=true;--expt-relaxed-constexpr;-lineinfo>")
