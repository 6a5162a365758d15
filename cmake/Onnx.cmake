# Builds ONNX's C++ library, as the targets `onnx` and `onnx_proto`, from the sources that its Python
# package ships. Packaged builds of the library trail ONNX's releases, and so refuse new opsets.

execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; print(m.distribution('onnx').locate_file(''))"
  OUTPUT_VARIABLE onnx_root OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(onnx_generated ${PROJECT_BINARY_DIR}/onnx)

set(definitions)
set(messages)
foreach(proto onnx/onnx-ml onnx/onnx-operators-ml onnx/onnx-data)
  # The lite runtime, which the package asks for, has no reflection.
  file(READ ${onnx_root}/${proto}.proto text)
  string(REPLACE "option optimize_for = LITE_RUNTIME;" "" text "${text}")
  file(CONFIGURE OUTPUT ${onnx_generated}/${proto}.proto CONTENT "@text@" @ONLY)
  list(APPEND definitions ${onnx_generated}/${proto}.proto)
  list(APPEND messages ${onnx_generated}/${proto}.pb.cc ${onnx_generated}/${proto}.pb.h)
endforeach()
add_custom_command(OUTPUT ${messages} DEPENDS ${definitions} VERBATIM
  COMMAND protobuf::protoc -I ${onnx_generated} --cpp_out=${onnx_generated} ${definitions})

add_library(onnx_proto STATIC ${messages})
target_include_directories(onnx_proto SYSTEM PUBLIC ${onnx_generated} ${onnx_root})
target_compile_definitions(onnx_proto PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1)
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf)

file(GLOB_RECURSE sources ${onnx_root}/onnx/*.cc)
list(FILTER sources EXCLUDE REGEX "cpp2py_export")
add_library(onnx STATIC ${sources})
target_link_libraries(onnx PUBLIC onnx_proto)
# Nearly all of it declares schemas, and runs once.
target_compile_options(onnx PRIVATE -O1)
