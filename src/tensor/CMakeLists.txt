glassine_layer(tensor
  SOURCES
    Convert.cpp
    DType.cpp
    FileLedger.cpp
    Files.cpp
    Json.cpp
    Npy.cpp
    Print.cpp
    Progress.cpp
    Proto.cpp
    Table.cpp
    Statistics.cpp
    Tensor.cpp
    TensorFiles.cpp
    Zip.cpp
  LINKS glassine_runtime LLVM
)
target_link_libraries(glassine_tensor PRIVATE onnx_proto protobuf::libprotobuf ZLIB::ZLIB)
