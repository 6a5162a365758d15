glassine_layer(interp USES_MLIR LINKS glassine_ir)
# Weights and whole models pass through these loops, so they are optimised in every kind of build.
set_source_files_properties(ConstantReader.cpp Contractions.cpp Elementwise.cpp Movement.cpp
  MultiplyAdd.cpp PROPERTIES COMPILE_OPTIONS -O2)
