file(GLOB_RECURSE families CONFIGURE_DEPENDS ops/*.cpp)

glassine_layer(import USES_MLIR
  SOURCES
    Assumptions.cpp
    Calls.cpp
    DataFolder.cpp
    Draft.cpp
    ExtraSchemas.cpp
    Functions.cpp
    Import.cpp
    Importer.cpp
    KnownValues.cpp
    Lists.cpp
    LocalFunctions.cpp
    Loops.cpp
    Model.cpp
    ModelSize.cpp
    Node.cpp
    NodeAttributes.cpp
    NodeOrder.cpp
    OldOpsets.cpp
    Provenance.cpp
    Schema.cpp
    SparseTensors.cpp
    SymbolicOps.cpp
    TensorData.cpp
    WireFormat.cpp
    ${families}
  LINKS glassine_interp
)
target_link_libraries(glassine_import PRIVATE onnx onnx_proto protobuf::libprotobuf)

set(codebooks ${CMAKE_CURRENT_BINARY_DIR}/GgufCodebooks.inc)
set(printer ${PROJECT_SOURCE_DIR}/tools/gguf_codebooks.py)
add_custom_command(OUTPUT ${codebooks} DEPENDS ${printer} VERBATIM
  COMMAND ${Python_EXECUTABLE} ${printer} ${codebooks})
target_sources(glassine_import PRIVATE ${codebooks})
set_source_files_properties(ops/PackedWeights.cpp
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
