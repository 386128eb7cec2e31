# The engine leaves the CUDA back end unresolved: each program links the real one, the emulated one or none.
add_library(mdgpu_engine STATIC
  assembly.cpp atom_store.cpp bonded_setup.cpp born_setup.cpp check.cpp close_pairs.cpp cmap.cpp command.cpp
  connectivity.cpp
  cross_check.cpp device.cpp device_listing.cpp diagnosis.cpp domain.cpp energies.cpp ensemble.cpp exchange.cpp
  exchange_setup.cpp extra_forces.cpp force_terms.cpp frames.cpp gpu_choice.cpp gpu_claim.cpp gpu_lock.cpp
  group_layout.cpp images.cpp job.cpp ladder.cpp minimiser.cpp open_domain.cpp outputs.cpp pacer.cpp placement.cpp profiler.cpp
  progress.cpp reporter.cpp restraints.cpp resume.cpp run.cpp seat.cpp settings.cpp settings_checks.cpp simulation.cpp
  slurm.cpp solvent.cpp state.cpp state_writer.cpp surface_setup.cpp system.cpp team.cpp tethers.cpp tuning.cpp)
compile_in_batches(mdgpu_engine 16)
target_link_libraries(mdgpu_engine PUBLIC mdgpu_io mdgpu_kernels)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
target_link_libraries(mdgpu_engine PRIVATE OpenMP::OpenMP_CXX PkgConfig::HWLOC)

add_library(mdgpu_main OBJECT main.cpp)
target_link_libraries(mdgpu_main PUBLIC mdgpu_engine)

add_executable(mdgpu)
target_link_libraries(mdgpu PRIVATE mdgpu_main mdgpu_engine mdgpu_cuda)
