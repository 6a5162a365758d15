execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/glassine)
file(GLOB native CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(glassine_python NB_DOMAIN glassine NB_SUPPRESS_WARNINGS NOMINSIZE
  ${native})
target_link_libraries(glassine_python PRIVATE glassine_shared Python::NumPy)
set_target_properties(glassine_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})

# Links, so that the package in the build follows edits to its sources.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/glassine
  glassine/*.py glassine/*.pyi glassine/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/glassine/${source} ${package}/${source} SYMBOLIC)
endforeach()
# `exec` finds this beside lib, where an installed package has it.
file(CREATE_LINK ${package}/_startup ${PROJECT_BINARY_DIR}/_startup SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
