find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt 9 REQUIRED)
find_package(netCDF CONFIG REQUIRED)

add_library(mdgpu_io INTERFACE)
target_compile_definitions(mdgpu_io INTERFACE MDGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(mdgpu_io INTERFACE fmt::fmt)
