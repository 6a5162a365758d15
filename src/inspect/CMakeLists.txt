glassine_layer(inspect USES_MLIR
  SOURCES
    Checks.cpp
    MachineLimits.cpp
    Output.cpp
    Probe.cpp
    Profile.cpp
    ProfileOutput.cpp
    Selector.cpp
    Simplify.cpp
    Summary.cpp
    SummaryOutput.cpp
    Trace.cpp
    probe/LibraryProbing.cpp
    probe/Marks.cpp
    probe/Masking.cpp
    probe/ModelProbing.cpp
    probe/RunTensors.cpp
    probe/SourceGraph.cpp
    probe/Steps.cpp
    probe/Suspects.cpp
    probe/Timeline.cpp
    simplify/Findings.cpp
    simplify/ModelWriter.cpp
    simplify/Splicing.cpp
    trace/Frame.cpp
    trace/Log.cpp
    trace/NodeModel.cpp
    trace/Slice.cpp
  LINKS glassine_driver
)
# It measures the machine, so it must be fast in every kind of build.
set_source_files_properties(MachineLimits.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(glassine_inspect PRIVATE ONNX::onnx_proto protobuf::libprotobuf)

target_link_libraries(glassine_shared PRIVATE glassine_inspect)
set_property(TARGET glassine_shared PROPERTY LINK_LIBRARY_OVERRIDE_glassine_inspect WHOLE_ARCHIVE)
