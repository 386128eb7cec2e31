# The engine leaves the CUDA back end unresolved: each program links the real one, the emulated one or none.
add_library(mdgpu_engine STATIC
  parallel/replica_hub.cpp dynamics/atom_store.cpp system/bonded.cpp system/born.cpp run/check.cpp dynamics/close_pairs.cpp system/cmap.cpp run/command.cpp
  system/connectivity.cpp
  run/cross_check.cpp devices/device.cpp devices/device_listing.cpp job/diagnosis.cpp dynamics/domain.cpp dynamics/energies.cpp run/ensemble.cpp methods/replica_exchange/exchange.cpp
  methods/replica_exchange/exchange_setup.cpp dynamics/extra_forces.cpp dynamics/force_field.cpp system/extra_points.cpp devices/gpu_choice.cpp devices/gpu_claim.cpp devices/gpu_lock.cpp
  system/constraint_groups.cpp system/images.cpp job/job.cpp methods/replica_exchange/ladder.cpp dynamics/minimiser.cpp dynamics/nonperiodic_domain.cpp output/snapshot.cpp run/wall_clock.cpp devices/placement.cpp devices/profiler.cpp
  output/progress.cpp output/reporter.cpp system/restraints.cpp job/resume.cpp run/run.cpp parallel/replica_communicator.cpp system/settings.cpp system/settings_checks.cpp dynamics/simulation.cpp
  parallel/slurm.cpp system/implicit_solvent.cpp system/state.cpp output/state_writer.cpp system/surface_area.cpp system/system.cpp parallel/communicator.cpp system/position_restraints.cpp devices/tuning.cpp)
compile_in_batches(mdgpu_engine 16)
target_link_libraries(mdgpu_engine PUBLIC mdgpu_io mdgpu_kernels)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
target_link_libraries(mdgpu_engine PRIVATE OpenMP::OpenMP_CXX PkgConfig::HWLOC)

add_library(mdgpu_main OBJECT run/main.cpp)
target_link_libraries(mdgpu_main PUBLIC mdgpu_engine)

add_executable(mdgpu)
target_link_libraries(mdgpu PRIVATE mdgpu_main mdgpu_engine mdgpu_cuda)
