# The native part of the Python package, for `pip install` and for tools/make_wheel.py.

install(TARGETS glassine RUNTIME DESTINATION glassine/bin)
install(TARGETS glassine_shared LIBRARY DESTINATION glassine/lib)
install(TARGETS glassine_redirect LIBRARY DESTINATION glassine/lib)
install(TARGETS glassine_ort LIBRARY DESTINATION glassine/lib/onnxruntime NAMELINK_SKIP)
install(TARGETS glassine_python LIBRARY DESTINATION glassine)
install(DIRECTORY include DESTINATION glassine)
install(FILES python/_glassine_command.py DESTINATION .)

# The build has the same bin and lib folders. The compiler adds the environment's own path.
set_target_properties(glassine PROPERTIES INSTALL_RPATH $ORIGIN/../lib BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(glassine_ort PROPERTIES INSTALL_RPATH $ORIGIN/.. BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(glassine_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)

# Waiting on an atomic is newer too, and is one member of the static library.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
  OUTPUT_VARIABLE libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT atomic.o COMMAND ${CMAKE_AR} x ${libstdcxx} atomic.o
  DEPENDS ${libstdcxx} VERBATIM)
add_library(glassine_older_libstdcxx STATIC cmake/OlderLibstdcxx.cpp atomic.o)
target_link_libraries(glassine_shared PUBLIC glassine_older_libstdcxx)
