# The whole compiler as one library, under both the program and the Python module. They so have one
# build identity, and share cache entries.
set(exports ${PROJECT_SOURCE_DIR}/cmake/Exports.map)
set(public support tensor formats import compile cache session tools transform)
list(TRANSFORM public PREPEND glassine_)
list(JOIN public , public_names)

add_library(glassine_shared SHARED ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp)
target_link_libraries(glassine_shared PUBLIC glassine_options LLVM PRIVATE ${public})
target_link_options(glassine_shared PRIVATE
  LINKER:--build-id,--gc-sections,-z,defs,--version-script,${exports})
set_target_properties(glassine_shared PROPERTIES
  OUTPUT_NAME glassine
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH_USE_LINK_PATH ON
  LINK_DEPENDS ${exports}
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${public_names}")

# A cross build has its system's own libstdc++.
if(NOT CMAKE_CROSSCOMPILING)
  # Waiting on an atomic is missing from GCC 12's too, and is one member of the static library.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
    OUTPUT_VARIABLE libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_custom_command(OUTPUT atomic.o COMMAND ${CMAKE_AR} x ${libstdcxx} atomic.o
    DEPENDS ${libstdcxx} VERBATIM)
  add_library(glassine_older_libstdcxx STATIC cmake/OlderLibstdcxx.cpp atomic.o)
  target_link_libraries(glassine_shared PUBLIC glassine_older_libstdcxx)
endif()
