find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt 9 REQUIRED)
# NetCDF's own CMake package links against the development files of everything that it uses.
find_package(PkgConfig REQUIRED)
pkg_check_modules(netcdf REQUIRED IMPORTED_TARGET GLOBAL netcdf)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(mdgpu_io STATIC ${sources})
# The tests link a copy with one more keyword in its place.
set_source_files_properties(mdin/keywords.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
compile_in_batches(mdgpu_io 16)
target_compile_definitions(mdgpu_io PUBLIC MDGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(mdgpu_io PUBLIC fmt::fmt PRIVATE Boost::program_options PkgConfig::netcdf)
