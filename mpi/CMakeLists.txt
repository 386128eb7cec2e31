if(MDGPU_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(NOT MDGPU_MPI OR NOT MPI_CXX_FOUND)
  message(STATUS "Building without MPI: mdgpu.mpi is left out")
  return()
endif()

add_library(mdgpu_ranks STATIC
  communicator.cpp decomposition.cpp halo.cpp launcher.cpp link_check.cpp links.cpp migration.cpp
  scaling_model.cpp shared_pme.cpp subdomain.cpp timings.cpp transport.cpp trial.cpp)
compile_in_batches(mdgpu_ranks 13)
target_link_libraries(mdgpu_ranks PUBLIC mdgpu_engine MPI::MPI_CXX ${CMAKE_DL_LIBS})

add_library(mdgpu_mpi_main OBJECT main.cpp)
target_link_libraries(mdgpu_mpi_main PUBLIC mdgpu_ranks)

add_executable(mdgpu.mpi)
target_link_libraries(mdgpu.mpi PRIVATE mdgpu_mpi_main mdgpu_ranks mdgpu_cuda)

add_executable(scaling_model ../benchmarks/scaling_model.cpp)
target_link_libraries(scaling_model PRIVATE mdgpu_ranks mdgpu_no_cuda)
