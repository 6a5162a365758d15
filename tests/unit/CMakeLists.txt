find_package(GTest CONFIG REQUIRED)

# The tests in the folder LAYER become the program test_LAYER, which links that layer alone.
file(GLOB layers LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
list(REMOVE_ITEM layers CMakeLists.txt GraphTest.h)
foreach(layer ${layers})
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(test_${layer} ${sources})
  target_link_libraries(test_${layer} PRIVATE glassine_${layer} GTest::gtest_main GTest::gmock)
  # Tests spend their time in the layer, so optimising them would only slow the build.
  target_compile_options(test_${layer} PRIVATE -O0)
endforeach()

# The environment has sanitizers only for its own architecture.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The runtime and its tests again, under ThreadSanitizer. They call no routine, and have their own
# `operator new`.
get_target_property(runtime glassine_runtime SOURCES)
list(FILTER runtime EXCLUDE REGEX ^routines/)
list(TRANSFORM runtime PREPEND ${PROJECT_SOURCE_DIR}/src/runtime/)
get_target_property(tests test_runtime SOURCES)
add_executable(test_runtime_tsan ${runtime} ${tests})
target_link_libraries(test_runtime_tsan PRIVATE glassine_options GTest::gtest_main GTest::gmock)
set(sanitizer -fno-sanitize=all -fsanitize=thread)
target_compile_options(test_runtime_tsan PRIVATE -O0 -gline-tables-only ${sanitizer})
target_link_options(test_runtime_tsan PRIVATE ${sanitizer} -fno-sanitize-link-c++-runtime)
