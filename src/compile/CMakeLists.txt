glassine_layer(compile USES_MLIR LINKS glassine_codegen glassine_import MLIRPass)
set_source_files_properties(Options.cpp PROPERTIES
  COMPILE_DEFINITIONS GLASSINE_VERSION="${PROJECT_VERSION}")
