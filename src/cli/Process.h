#pragma once

#include <functional>
#include <string>
#include <vector>

namespace glassine {

/// Replaces this process with the program, which is looked up in PATH. Returns only on failure,
/// with the `errno`.
int becomeProgram(std::vector<std::string> words);

/// Calls `start` in a child process, which exits with what that returns, and waits for the child.
/// Signals that are sent to this process meanwhile go to the child. Returns the wait status.
int superviseChild(const std::function<int()> &start);

} // namespace glassine
