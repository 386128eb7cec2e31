find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(STATUS "Catch2 was not found: the tests are left out")
  return()
endif()

# Debian 12 has Catch2 2, later systems have 3; tests include "tests/catch.h", which hides the difference.
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main STATIC catch_main.cpp)
  target_compile_options(test_main PRIVATE -O0)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
else()
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
endif()

add_subdirectory(io)
if(MDGPU_HAS_CUDA)
  add_subdirectory(emulator)
endif()

if(TARGET cuda_emulator)
  # CMake gives a file one language, so the host compiler reaches each .cu file through a one-line wrapper.
  foreach(source IN LISTS MDGPU_CUDA_SOURCES)
    cmake_path(GET source STEM name)
    file(CONFIGURE OUTPUT emulated/${name}.cpp CONTENT "#include \"${source}\"  // NOLINT\n")
    list(APPEND wrappers ${CMAKE_CURRENT_BINARY_DIR}/emulated/${name}.cpp)
  endforeach()
  add_library(mdgpu_emulated_cuda OBJECT ${wrappers})
  target_link_libraries(mdgpu_emulated_cuda PUBLIC mdgpu_kernels cuda_emulator)

  add_executable(mdgpu-emulated)
  target_link_libraries(mdgpu-emulated PRIVATE mdgpu_main mdgpu_engine mdgpu_emulated_cuda)
endif()

add_subdirectory(reference)
add_subdirectory(engine)
add_subdirectory(conformance)
