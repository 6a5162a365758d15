find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(glassine ${sources})
target_link_libraries(glassine PRIVATE glassine_shared CLI11::CLI11)
add_dependencies(glassine glassine_ort glassine_redirect)
