# The native part of the Python package, for tools/make_wheel.py. python/ adds the modules.

install(TARGETS glassine RUNTIME DESTINATION glassine/bin)
install(TARGETS glassine_shared LIBRARY DESTINATION glassine/lib)
install(TARGETS glassine_redirect LIBRARY DESTINATION glassine/lib)
install(TARGETS glassine_ort LIBRARY DESTINATION glassine/lib/onnxruntime NAMELINK_SKIP)
install(DIRECTORY include DESTINATION glassine)
install(FILES python/_glassine_command.py DESTINATION .)

# The build has the same bin and lib folders. The compiler adds the environment's own path.
set_target_properties(glassine PROPERTIES INSTALL_RPATH $ORIGIN/../lib BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(glassine_ort PROPERTIES INSTALL_RPATH $ORIGIN/.. BUILD_WITH_INSTALL_RPATH ON)

# Everything so far, which is all but the tests.
get_directory_property(folders SUBDIRECTORIES)
add_custom_target(glassine_product)
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  add_dependencies(glassine_product ${targets})
endforeach()
