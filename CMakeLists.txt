cmake_minimum_required(VERSION 3.28)
project(glassine VERSION 0.1.0 LANGUAGES C CXX ASM)

option(GLASSINE_BUILD_TESTS "Build the unit tests" ON)
option(GLASSINE_WERROR "Treat warnings as errors" OFF)
option(GLASSINE_FUZZ "Instrument everything, and link the fuzzers" OFF)
set(GLASSINE_ABI3_HEADERS "" CACHE PATH "CPython 3.12's headers, for a module with the stable ABI")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINKER_TYPE LLD)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Before any other package looks for them. Otherwise only a second configuration would add -pthread,
# and so compile everything again.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(MLIR CONFIG REQUIRED)
find_package(LLD CONFIG REQUIRED)
# Debian's protobuf has no CMake package, and conda-forge's needs its own, which adds Abseil.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule
  NumPy)
find_package(libzip CONFIG REQUIRED)
find_library(GLASSINE_UTF8PROC utf8proc REQUIRED)

if(GLASSINE_FUZZ)
  include(tests/fuzz/Instrument.cmake)
endif()
include(cmake/Layers.cmake)
include(cmake/Onnx.cmake)

# In dependency order: a layer includes and links only those before it.
set(layers runtime support tensor formats ir interp import passes target plan codegen compile cache
  session tools transform ort cli)
foreach(layer IN LISTS layers)
  add_subdirectory(src/${layer})
endforeach()
glassine_check_includes(${layers})
include(cmake/SharedLibrary.cmake)
add_subdirectory(python)
include(cmake/Install.cmake)

if(GLASSINE_BUILD_TESTS)
  add_subdirectory(tests/faults)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/guards)
  add_subdirectory(tests/unit)
endif()
