glassine_layer(formats LINKS glassine_tensor)
target_link_libraries(glassine_formats PRIVATE onnx_proto protobuf::libprotobuf libzip::zip)
