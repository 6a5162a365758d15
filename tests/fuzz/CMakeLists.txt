# The ordinary build only compiles the fuzzers, so that they cannot rot. `./dev fuzz` links them.
function(fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(GLASSINE_FUZZ)
    add_executable(fuzz_${name} ${arg_SOURCES})
  else()
    add_library(fuzz_${name} OBJECT ${arg_SOURCES})
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LINKS})
endfunction()

fuzzer(import SOURCES FuzzImport.cpp MutateModel.cpp
  LINKS glassine_import glassine_passes onnx onnx_proto protobuf::libprotobuf)
fuzzer(files SOURCES FuzzFiles.cpp LINKS glassine_formats)
# The mutator's own branches say nothing about the product.
set_source_files_properties(MutateModel.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link,undefined)
