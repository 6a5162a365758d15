# Tests preload this library, and every model that is then compiled runs between guard pages.
add_library(glassine_guarded_launch OBJECT GuardedLaunch.cpp)
target_link_libraries(glassine_guarded_launch PRIVATE glassine_options)

add_library(glassine_guards MODULE Interpose.cpp)
add_dependencies(glassine_guards glassine_guarded_launch)
target_link_libraries(glassine_guards PRIVATE glassine_shared ${CMAKE_DL_LIBS})
target_compile_definitions(glassine_guards PRIVATE
  GUARDED_LAUNCH_OBJECT="$<TARGET_OBJECTS:glassine_guarded_launch>")
set_target_properties(glassine_guards PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
