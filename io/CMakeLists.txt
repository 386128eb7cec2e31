find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt 9 REQUIRED)
# NetCDF's own CMake package links against the development files of everything that it uses.
find_package(PkgConfig REQUIRED)
pkg_check_modules(netcdf REQUIRED IMPORTED_TARGET GLOBAL netcdf)

add_library(mdgpu_io STATIC
  command_line.cpp disang.cpp elements.cpp energy_log.cpp energy_text.cpp exchange_log.cpp file_lock.cpp files.cpp
  fingerprint.cpp group_cards.cpp groupfile.cpp input_files.cpp keywords.cpp lock_file.cpp marks.cpp mask.cpp mden.cpp
  mdin.cpp mdin_rules.cpp mdout.cpp namelist.cpp netcdf_image.cpp netcdf_records.cpp nmr_cards.cpp parm7.cpp
  parm7_sections.cpp restart.cpp restart_ascii.cpp restart_lock.cpp restart_netcdf.cpp run_files.cpp selection.cpp
  streams.cpp text.cpp trajectory.cpp unread_text.cpp)
compile_in_batches(mdgpu_io 16)
target_compile_definitions(mdgpu_io PUBLIC MDGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(mdgpu_io PUBLIC fmt::fmt PRIVATE Boost::program_options PkgConfig::netcdf)
