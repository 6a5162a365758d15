file(GLOB page_sources CONFIGURE_DEPENDS report/page/*)
set(inline_page ${PROJECT_SOURCE_DIR}/cmake/InlinePage.cmake)
add_custom_command(OUTPUT ReportPage.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/report/page/index.html
    -DNAME=reportPage -DOUTPUT=ReportPage.cpp -P ${inline_page}
  DEPENDS ${page_sources} ${inline_page} VERBATIM)

glassine_layer(inspect USES_MLIR
  SOURCES
    ${CMAKE_CURRENT_BINARY_DIR}/ReportPage.cpp
    Checks.cpp
    Diff.cpp
    DiffOutput.cpp
    MachineLimits.cpp
    Output.cpp
    Probe.cpp
    Profile.cpp
    ProfileOutput.cpp
    Reference.cpp
    Reproducer.cpp
    Report.cpp
    Selector.cpp
    Simplify.cpp
    Summary.cpp
    SummaryOutput.cpp
    Trace.cpp
    diff/Blame.cpp
    diff/CallNoise.cpp
    diff/Comparison.cpp
    diff/CrossCheck.cpp
    diff/Cut.cpp
    diff/Epsilon.cpp
    diff/InheritedError.cpp
    diff/ModulePairing.cpp
    diff/Noise.cpp
    diff/Pairing.cpp
    diff/RecordedRun.cpp
    diff/Replay.cpp
    diff/SelfCheck.cpp
    probe/LibraryProbing.cpp
    probe/Marks.cpp
    probe/Masking.cpp
    probe/ModelProbing.cpp
    probe/RunTensors.cpp
    probe/SourceGraph.cpp
    probe/Steps.cpp
    probe/Suspects.cpp
    probe/Timeline.cpp
    report/Highlights.cpp
    report/History.cpp
    report/PageData.cpp
    report/Parts.cpp
    report/Ranges.cpp
    simplify/Findings.cpp
    simplify/ModelWriter.cpp
    simplify/Splicing.cpp
    trace/Frame.cpp
    trace/Log.cpp
    trace/NodeModel.cpp
    trace/Parts.cpp
    trace/Slice.cpp
  LINKS glassine_driver
)
# It measures the machine, so it must be fast in every kind of build.
set_source_files_properties(MachineLimits.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(glassine_inspect PRIVATE onnx_proto protobuf::libprotobuf)

target_link_libraries(glassine_shared PRIVATE glassine_inspect)
set_property(TARGET glassine_shared PROPERTY LINK_LIBRARY_OVERRIDE_glassine_inspect WHOLE_ARCHIVE)
