glassine_layer(import USES_MLIR LINKS glassine_formats glassine_interp)
target_link_libraries(glassine_import PRIVATE onnx onnx_proto protobuf::libprotobuf ${GLASSINE_UTF8PROC})

set(codebooks ${CMAKE_CURRENT_BINARY_DIR}/GgufCodebooks.inc)
set(printer ${PROJECT_SOURCE_DIR}/tools/gguf_codebooks.py)
add_custom_command(OUTPUT ${codebooks} DEPENDS ${printer} VERBATIM
  COMMAND ${Python_EXECUTABLE} ${printer} ${codebooks})
target_sources(glassine_import PRIVATE ${codebooks})
set_source_files_properties(ops/layers/PackedWeights.cpp
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
