# Compiles the folders' lists of kernels, each named kernel_list.h, for a back end.

# write_kernel_source(SOURCES FILE LOOP LIST...) adds to the variable SOURCES a file that includes the back end's loop
# and then the lists.
function(write_kernel_source sources file loop)
  set(headers ${loop} ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" text ${headers})
  file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
  set(${sources} ${${sources}} ${CMAKE_CURRENT_BINARY_DIR}/${file} PARENT_SCOPE)
endfunction()

# The same, but with a file for each list unless sources are compiled in batches.
function(write_kernel_sources sources file loop)
  if(MDGPU_BATCHES)
    write_kernel_source(${sources} ${file} ${loop} ${ARGN})
  else()
    foreach(list IN LISTS ARGN)
      cmake_path(GET list PARENT_PATH folder)
      cmake_path(GET folder FILENAME folder)
      write_kernel_source(${sources} ${folder}_${file} ${loop} ${list})
    endforeach()
  endif()
  set(${sources} ${${sources}} PARENT_SCOPE)
endfunction()
