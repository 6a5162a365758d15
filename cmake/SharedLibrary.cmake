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
