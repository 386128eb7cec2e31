# Run by CPack on the staged files. The .deb brings matplotlib to Debian's Python only, and another Python, such as
# conda's, often comes first on PATH.
if(CPACK_GENERATOR STREQUAL DEB)
  set(script ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/bin/mdgpu-plot)
  execute_process(COMMAND sed -i "1s|/env python3|/python3|" ${script} COMMAND_ERROR_IS_FATAL ANY)
endif()
