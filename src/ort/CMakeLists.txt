find_path(GLASSINE_ORT_HEADERS onnxruntime_c_api.h REQUIRED
  PATH_SUFFIXES onnxruntime/core/session onnxruntime)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(script ${PROJECT_SOURCE_DIR}/tools/ort_tables.py)
add_custom_command(OUTPUT ${generated}/OrtSlots.h ${generated}/OrtVersions.map VERBATIM
  COMMAND ${Python_EXECUTABLE} ${script} ${GLASSINE_ORT_HEADERS} ${generated}
  DEPENDS ${script} ${GLASSINE_ORT_HEADERS}/onnxruntime_c_api.h)

# It has a folder to itself, which a user can put on a search path.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(glassine_ort SHARED ${sources} ${generated}/OrtSlots.h)
target_include_directories(glassine_ort SYSTEM PRIVATE ${GLASSINE_ORT_HEADERS})
target_link_libraries(glassine_ort PRIVATE glassine_shared)
# A host may unload it, but the threads of sessions outlive those.
target_link_options(glassine_ort PRIVATE
  LINKER:-z,defs,-z,nodelete,--exclude-libs,ALL,--version-script,${generated}/OrtVersions.map)
set_target_properties(glassine_ort PROPERTIES
  OUTPUT_NAME onnxruntime
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/onnxruntime
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${generated}/OrtVersions.map)

add_library(glassine_redirect MODULE redirect/Redirect.c)
target_link_libraries(glassine_redirect PRIVATE glassine_options)
target_compile_options(glassine_redirect PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
target_link_options(glassine_redirect PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,defs)
set_target_properties(glassine_redirect PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
