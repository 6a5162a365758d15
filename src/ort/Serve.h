#pragma once

#include "support/Error.h"
#include "support/LLVM.h"

#include <onnxruntime_c_api.h>

/// A function of ONNX Runtime's C API is written here as a lambda that throws, and that takes a
/// reference or a `StringRef` in place of each pointer that may not be null.
namespace glassine::ort {

/// A failure with a code of its own. Other exceptions get theirs from their class.
class Failure : public Error {
public:
  Failure(OrtErrorCode code, const std::string &message) : Error(message), code(code) {}
  OrtErrorCode code;
};

class NullArgument : public std::exception {};

OrtStatus *makeStatus(OrtErrorCode code, StringRef message) noexcept;

/// The status for the exception that is being handled in the function of that name.
OrtStatus *currentStatus(StringRef function) noexcept;

/// The name of the function at that address in the `OrtApi` that is served.
StringRef nameOfSlot(const void *slot);

template <typename T>
T &required(T *pointer) {
  if (!pointer)
    throw NullArgument();
  return *pointer;
}

template <typename T>
llvm::MutableArrayRef<T> arrayOf(T *first, size_t count) {
  return {count == 0 ? first : &required(first), count};
}

template <typename T>
ArrayRef<T> arrayOf(const T *first, size_t count) {
  return arrayOf(const_cast<T *>(first), count);
}

/// A C argument as the lambda's parameter wants it.
template <typename Parameter, typename Argument>
Parameter adapt(Argument argument) {
  if constexpr (std::is_reference_v<Parameter>)
    return required(argument);
  else if constexpr (std::is_same_v<Parameter, StringRef>)
    return &required(argument);
  else
    return argument;
}

template <typename Body, typename... Arguments>
void serve(OrtStatus *(*&slot)(Arguments...) noexcept, Body) {
  static const void *const address = &slot;
  slot = [](Arguments... arguments) noexcept -> OrtStatus * {
    try {
      [&]<typename... Parameters>(void (*body)(Parameters...)) {
        body(adapt<Parameters>(arguments)...);
      }(+Body());
      return nullptr;
    } catch (...) {
      return currentStatus(nameOfSlot(address));
    }
  };
}

/// For functions that only tune ONNX Runtime, and so have nothing to do.
template <typename... Slots>
void ignore(Slots &...slots) {
  ((slots = [](auto...) noexcept -> OrtStatus * { return nullptr; }), ...);
}

template <typename T>
void serveRelease(void (*&slot)(T *)) {
  slot = [](T *object) { delete object; };
}

/// Serves the functions that create and release an object, which starts with its defaults.
template <typename T>
void serveLifetime(OrtStatus *(*&create)(T **) noexcept, void (*&release)(T *)) {
  serve(create, [](T *&out) { out = new T(); });
  serveRelease(release);
}

// Each fills in one family of functions.
void serveStatus(OrtApi &api);
void serveMemory(OrtApi &api);
void serveKeyValues(OrtApi &api);
void serveTypes(OrtApi &api);
void serveValues(OrtApi &api);
void serveStrings(OrtApi &api);
void serveEnvironment(OrtApi &api);
void serveOptions(OrtApi &api);
void serveSessions(OrtApi &api);
void serveMetadata(OrtApi &api);
void serveRuns(OrtApi &api);
void serveBindings(OrtApi &api);

} // namespace glassine::ort
