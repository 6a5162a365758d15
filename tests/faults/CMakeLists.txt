# Tests preload this library, whose pass then takes the place of the product's own.
add_library(glassine_faults MODULE FaultyPass.cpp WrongRewrites.cpp)
target_link_libraries(glassine_faults PRIVATE glassine_shared MLIRIR)
target_precompile_headers(glassine_faults REUSE_FROM glassine_precompiled)
set_target_properties(glassine_faults PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  DEFINE_SYMBOL "")
