cmake_minimum_required(VERSION 3.20)
project(glassine_examples LANGUAGES C)

include(Glassine.cmake)
find_package(Threads REQUIRED)

set(digits ${CMAKE_CURRENT_SOURCE_DIR}/../digits/digits.onnx)
set(MODEL ${digits} CACHE FILEPATH "The model that `profile` runs")
# So that the installed folder can be moved.
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)

glassine_add_model(model ${MODEL})
add_executable(profile profile.c)
target_link_libraries(profile PRIVATE model)

glassine_add_model(shrink shrink.onnxtxt)
glassine_add_model(digits ${digits})
add_executable(read_digits read_digits.c)
target_link_libraries(read_digits PRIVATE shrink digits Threads::Threads)

install(TARGETS profile read_digits DESTINATION bin)
