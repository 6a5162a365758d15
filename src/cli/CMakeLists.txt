find_package(CLI11 CONFIG REQUIRED)

add_executable(glassine
  Command.cpp
  CompileCommand.cpp
  Console.cpp
  DiffCommand.cpp
  DiffOptions.cpp
  InputOptions.cpp
  InspectCommand.cpp
  Interruption.cpp
  LastWords.cpp
  Main.cpp
  ModelOptions.cpp
  OptCommand.cpp
  ProbeOptions.cpp
  ProfileCommand.cpp
  ReportCommand.cpp
  RunCommand.cpp
  SimplifyCommand.cpp
  TraceCommand.cpp
)
target_link_libraries(glassine PRIVATE glassine_shared CLI11::CLI11)
