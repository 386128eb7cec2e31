find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt 9 REQUIRED)
# NetCDF's own CMake package links against the development files of everything that it uses.
find_package(PkgConfig REQUIRED)
pkg_check_modules(netcdf REQUIRED IMPORTED_TARGET GLOBAL netcdf)

add_library(mdgpu_io STATIC
  command/command_line.cpp mdin/disang.cpp topology/elements.cpp logs/energy_log.cpp logs/energy_text.cpp logs/exchange_log.cpp files/file_lock.cpp files/files.cpp
  coordinates/fingerprint.cpp mdin/group_cards.cpp command/groupfile.cpp files/input_files.cpp mdin/keywords.cpp files/lock_file.cpp files/output_offsets.cpp topology/mask.cpp logs/mden.cpp
  mdin/mdin.cpp mdin/mdin_rules.cpp logs/mdout.cpp mdin/namelist.cpp files/netcdf_image.cpp files/netcdf_records.cpp mdin/nmr_cards.cpp topology/parm7.cpp
  topology/parm7_sections.cpp coordinates/restart.cpp coordinates/restart_ascii.cpp files/restart_lock.cpp coordinates/restart_netcdf.cpp files/run_files.cpp mdin/selection.cpp
  files/streams.cpp common/text.cpp coordinates/trajectory.cpp mdin/unread_text.cpp)
compile_in_batches(mdgpu_io 16)
target_compile_definitions(mdgpu_io PUBLIC MDGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(mdgpu_io PUBLIC fmt::fmt PRIVATE Boost::program_options PkgConfig::netcdf)
