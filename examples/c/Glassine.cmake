find_program(GLASSINE glassine REQUIRED)
set(GLASSINE_OPTIONS "" CACHE STRING "A list of options for every model, such as --cpu=haswell")

# glassine_add_model(NAME FILE [OPTION...]) compiles FILE into the library NAME, whose header is
# libNAME.h. The library and its weights are installed in lib.
function(glassine_add_model name file)
  cmake_path(ABSOLUTE_PATH file)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/lib${name})
  add_custom_command(OUTPUT ${stem}.so ${stem}.h ${stem}.weights
    COMMAND ${GLASSINE} compile ${file} -o ${stem}.so ${GLASSINE_OPTIONS} ${ARGN}
    DEPENDS ${file} ${GLASSINE} VERBATIM)
  add_custom_target(compile_${name} DEPENDS ${stem}.so)

  add_library(${name} SHARED IMPORTED GLOBAL)
  add_dependencies(${name} compile_${name})
  # It has no soname, so linking it by its path would tie the program to that path.
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${stem}.so
    IMPORTED_NO_SONAME ON
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
  install(FILES ${stem}.so ${stem}.weights DESTINATION lib)
endfunction()
