# Cross-compiles with the environment's Clang against CMAKE_FIND_ROOT_PATH, from make_sysroot.sh.
# The build runs the sysroot's protoc and mlir-tblgen, so it needs emulate.sh.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_FIND_ROOT_PATH)
foreach(language C CXX ASM)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
  set(CMAKE_${language}_FLAGS_INIT --config-user-dir=${CMAKE_FIND_ROOT_PATH})
endforeach()

list(APPEND CMAKE_PREFIX_PATH /usr/lib/llvm-21)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(Protobuf_PROTOC_EXECUTABLE ${CMAKE_FIND_ROOT_PATH}/usr/bin/protoc)
set(GLASSINE_ABI3_HEADERS ${CMAKE_FIND_ROOT_PATH}/usr/include/python3.13 CACHE PATH "" FORCE)
