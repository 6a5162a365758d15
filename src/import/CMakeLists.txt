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
