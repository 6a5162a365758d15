# A model must link on a machine with no toolchain, so all the linker's other inputs are made here
# and embedded in the compiler.

find_program(GLASSINE_LLD ld.lld REQUIRED)
find_program(GLASSINE_NM llvm-nm REQUIRED)
find_program(GLASSINE_OBJCOPY llvm-objcopy REQUIRED)

function(ask_compiler result)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${ARGN}
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

get_target_property(runtime_sources glassine_runtime SOURCES)
list(APPEND runtime_sources Standalone.cpp)
list(TRANSFORM runtime_sources PREPEND ${PROJECT_SOURCE_DIR}/src/runtime/)

# These run once for a model, or for a failure.
set(cold_sources Api Describe Encoding Model host/Host memory/MemoryLimit memory/Weights)
list(TRANSFORM cold_sources REPLACE .+ ${PROJECT_SOURCE_DIR}/src/runtime/\\0.cpp)
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Os)

# Makes the files of a `LinkerInputs` in the folder `arch`, and adds them to `embedded`. The
# builtins come from `rtlib`, and further arguments are for the compiler.
function(make_linker_inputs arch loader rtlib)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${arch})
  file(MAKE_DIRECTORY ${folder})
  set(target --target=${arch}-conda-linux-gnu)

  # The runtime again, built the same way whatever flags this build has.
  set(objects glassine_runtime_${arch})
  add_library(${objects} OBJECT ${runtime_sources})
  target_link_libraries(${objects} PRIVATE glassine_options)
  target_compile_options(${objects} PRIVATE ${target} ${ARGN}
    -O2 -g0 -DNDEBUG -fno-sanitize=all -fno-lto
    -fvisibility=hidden -ffunction-sections -fdata-sections)

  ask_compiler(libstdcxx ${target} -print-file-name=libstdc++.a)
  ask_compiler(unwinder ${target} -print-file-name=libgcc_eh.a)
  # Before glibc 2.33, fstat is only in here.
  ask_compiler(nonshared ${target} -print-file-name=libc_nonshared.a)
  add_custom_command(OUTPUT ${folder}/runtime.o
    COMMAND ${GLASSINE_LLD} --relocatable --strip-debug -o ${folder}/runtime.o
      $<TARGET_OBJECTS:${objects}> ${libstdcxx} ${unwinder} ${nonshared}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMAND_EXPAND_LISTS VERBATIM)

  ask_compiler(builtins ${target} -rtlib=${rtlib} -print-libgcc-file-name)
  add_custom_command(OUTPUT ${folder}/builtins.a
    COMMAND ${GLASSINE_OBJCOPY} --strip-debug ${builtins} ${folder}/builtins.a
    DEPENDS ${builtins} VERBATIM)
  list(APPEND embedded ${folder}/runtime.o ${folder}/builtins.a)

  # Without versions, a symbol would bind at load time to its oldest form.
  set(script ${PROJECT_SOURCE_DIR}/cmake/LinkStub.cmake)
  set(stubs libc libm libpthread libdl loader)
  set(sonames libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2 ${loader})
  foreach(stub soname IN ZIP_LISTS stubs sonames)
    ask_compiler(library ${target} -print-file-name=${soname})
    add_custom_command(OUTPUT ${folder}/${stub}.stub
      COMMAND ${CMAKE_COMMAND} -DNM=${GLASSINE_NM} -DLLD=${GLASSINE_LLD} -DCC=${CMAKE_C_COMPILER}
        -DTARGET_FLAG=${target} -DLIBRARY=${library} -DOUTPUT=${folder}/${stub}.stub -P ${script}
      DEPENDS ${script} ${library} VERBATIM)
    list(APPEND embedded ${folder}/${stub}.stub)
  endforeach()
  set(embedded ${embedded} PARENT_SCOPE)
endfunction()

set(api_header ${PROJECT_SOURCE_DIR}/include/glassine/glassine.h)
set(embedded ${api_header})
make_linker_inputs(x86_64 ld-linux-x86-64.so.2 compiler-rt -march=x86-64)
make_linker_inputs(aarch64 ld-linux-aarch64.so.1 libgcc -march=armv8-a -fsigned-char)

configure_file(Embedded.S.in Embedded.S @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/Embedded.S
  PROPERTIES OBJECT_DEPENDS "${embedded}")

glassine_layer(link
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/Embedded.S
  LINKS glassine_runtime glassine_tensor lldELF lldCommon
)
