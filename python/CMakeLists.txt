execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(package ${CMAKE_CURRENT_BINARY_DIR}/glassine)
file(GLOB native CONFIGURE_DEPENDS native/*.cpp)

# Builds glassine._native with one CPython's headers. nanobind reads the two arguments by name, and
# uses the stable ABI from version 3.12 on.
function(add_module target Python_VERSION Python_INCLUDE_DIRS)
  nanobind_add_module(${target} STABLE_ABI NB_DOMAIN glassine NB_SUPPRESS_WARNINGS NOMINSIZE
    ${native})
  target_link_libraries(${target} PRIVATE glassine_shared)
  target_include_directories(${target} SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _native
    LIBRARY_OUTPUT_DIRECTORY ${package}
    INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS ${target} LIBRARY DESTINATION glassine)
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  add_module(glassine_python ${Python_VERSION} "${Python_INCLUDE_DIRS}")
endif()
if(GLASSINE_ABI3_HEADERS)
  add_module(glassine_python_abi3 3.12 ${GLASSINE_ABI3_HEADERS})
endif()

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
