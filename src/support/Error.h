#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>
#include <string>

namespace glassine {

/// Something the user can put right. It is thrown as this base class for a wrong call or option.
/// The message has no "error:" prefix; its further lines are indented by two spaces.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A file or a folder cannot be written.
class FileError : public Error {
public:
  using Error::Error;
};

/// The model is unreadable, invalid or unsupported.
class ModelError : public Error {
public:
  using Error::Error;
};

/// An input is unreadable or does not fit the model.
class InputError : public Error {
public:
  using Error::Error;
};

/// Names something that the importer assumed about the inputs' values. See Specialization.h.
using Guess = int64_t;

/// The inputs break an assumption that compilation made. Another variant may accept them.
class GuardError : public InputError {
public:
  explicit GuardError(const std::string &message, std::optional<Guess> guess = std::nullopt)
      : InputError(message), guess(guess) {}
  /// Set if the assumption was a guess about values, and not one about shapes.
  std::optional<Guess> guess;
};

/// A run on acceptable inputs failed.
class RunError : public Error {
public:
  using Error::Error;
};

/// A fault in Glassine. Deliberately not an `Error`, so that it never passes for the user's.
class InternalError : public std::logic_error {
public:
  using std::logic_error::logic_error;
};

/// Formats as `llvm::formatv` does.
template <typename... Args>
std::string format(const char *pattern, Args &&...args) {
  return llvm::formatv(pattern, std::forward<Args>(args)...).str();
}

/// Throws an `E` with a formatted message.
template <typename E, typename... Args>
[[noreturn]] void fail(const char *pattern, Args &&...args) {
  throw E(glassine::format(pattern, std::forward<Args>(args)...));
}

/// Throws `ModelError` unless the condition holds.
template <typename... Args>
void check(bool condition, const char *pattern, Args &&...args) {
  if (!condition)
    fail<ModelError>(pattern, std::forward<Args>(args)...);
}

} // namespace glassine
