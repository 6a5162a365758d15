glassine_layer(driver USES_MLIR
  SOURCES
    Cache.cpp
    CachedEngine.cpp
    Compilation.cpp
    Compile.cpp
    CrashGuard.cpp
    Digest.cpp
    Dump.cpp
    Elision.cpp
    Engine.cpp
    IdleContexts.cpp
    InputAnalysis.cpp
    InputChecks.cpp
    InterpretedEngine.cpp
    MadeUpInputs.cpp
    ModelSource.cpp
    NamePattern.cpp
    NativeEngine.cpp
    Options.cpp
    OutputPool.cpp
    PassWatcher.cpp
    Pipeline.cpp
    Records.cpp
    Remarks.cpp
    Resume.cpp
    Session.cpp
    SharedThreads.cpp
    SideFile.cpp
    Suggest.cpp
    TemporaryFolder.cpp
    Timings.cpp
    Variants.cpp
  LINKS glassine_codegen glassine_import MLIRPass
)
set_source_files_properties(Options.cpp PROPERTIES
  COMPILE_DEFINITIONS GLASSINE_VERSION="${PROJECT_VERSION}")

# The whole compiler as one library, under both the program and the Python module. They so have one
# build identity, and share cache entries.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
add_library(glassine_shared SHARED ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp)
target_link_libraries(glassine_shared PUBLIC glassine_options LLVM PRIVATE glassine_driver)
target_link_options(glassine_shared PRIVATE
  LINKER:--build-id,--gc-sections,-z,defs,--version-script,${exports})
set_target_properties(glassine_shared PROPERTIES
  OUTPUT_NAME glassine
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH_USE_LINK_PATH ON
  LINK_DEPENDS ${exports}
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,glassine_driver,glassine_tensor")
