# What every target of the project is compiled with.
add_library(glassine_options INTERFACE)
target_include_directories(glassine_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(glassine_options SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated ${LLVM_INCLUDE_DIRS})
target_link_libraries(glassine_options INTERFACE Threads::Threads)
# Contraction is off because the interpreter must round each operation as written.
target_compile_options(glassine_options INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>"
  $<$<BOOL:${GLASSINE_WERROR}>:-Werror>)
# Results must not depend on the host, and a plain char is unsigned on ARM.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(glassine_options INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-fsigned-char>)
endif()

# MLIR's headers take seconds to parse, so all targets that use them share one precompiled copy.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp CONTENT "")
add_library(glassine_precompiled OBJECT ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp)
target_link_libraries(glassine_precompiled PRIVATE glassine_options)
target_precompile_headers(glassine_precompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
# Without this, ccache could never reuse an object built against the precompiled header.
target_compile_options(glassine_precompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# glassine_layer(NAME [USES_MLIR] [EXCEPT regex] [GENERATED ...] LINKS ...) makes the library
# glassine_NAME of the C++ files in the current folder and its subfolders.
function(glassine_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "USES_MLIR" "EXCEPT" "GENERATED;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  add_library(glassine_${name} STATIC ${sources} ${arg_GENERATED})
  target_link_libraries(glassine_${name} PUBLIC glassine_options ${arg_LINKS})
  if(arg_USES_MLIR)
    target_precompile_headers(glassine_${name} REUSE_FROM glassine_precompiled)
  endif()
endfunction()

# Fails the build if a file includes one of a later layer, or two files include each other.
function(glassine_check_includes)
  set(script ${PROJECT_SOURCE_DIR}/tools/check_includes.py)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.h src/*.cpp)
  add_custom_command(OUTPUT includes.checked DEPENDS ${script} ${sources} VERBATIM
    COMMAND ${Python_EXECUTABLE} ${script} ${PROJECT_SOURCE_DIR}/src ${ARGN}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked)
  add_custom_target(glassine_includes ALL DEPENDS includes.checked)
endfunction()
