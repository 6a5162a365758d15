file(GLOB page_sources CONFIGURE_DEPENDS report/page/*)
set(inline_page ${PROJECT_SOURCE_DIR}/cmake/InlinePage.cmake)
# Netron maintains an edition of dagre, the layout library, and ships it in its Python package.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; print(m.distribution('netron').locate_file('netron/dagre.js'))"
  OUTPUT_VARIABLE dagre OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT ReportPage.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/report/page/index.html
    -DDAGRE=${dagre} -DNAME=reportPage -DOUTPUT=ReportPage.cpp -P ${inline_page}
  DEPENDS ${page_sources} ${dagre} ${inline_page} VERBATIM)

glassine_layer(tools USES_MLIR
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/ReportPage.cpp
  LINKS glassine_session
)
# It measures the machine, so it must be fast in every kind of build.
set_source_files_properties(profile/MachineLimits.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(glassine_tools PRIVATE onnx_proto protobuf::libprotobuf)
