file(GLOB page_sources CONFIGURE_DEPENDS report/page/*)
set(inline_page ${PROJECT_SOURCE_DIR}/cmake/InlinePage.cmake)
add_custom_command(OUTPUT ReportPage.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/report/page/index.html
    -DNAME=reportPage -DOUTPUT=ReportPage.cpp -P ${inline_page}
  DEPENDS ${page_sources} ${inline_page} VERBATIM)

glassine_layer(tools USES_MLIR
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/ReportPage.cpp
  LINKS glassine_session
)
# It measures the machine, so it must be fast in every kind of build.
set_source_files_properties(profile/MachineLimits.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(glassine_tools PRIVATE onnx_proto protobuf::libprotobuf)
