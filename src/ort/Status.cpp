#include "ort/Serve.h"

#include "compile/Options.h"
#include "support/Printable.h"

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace glassine::ort {

/// A null status means success, so this one stands in when there is no memory for another.
static OrtStatus outOfMemory{ORT_FAIL, "out of memory"};

OrtStatus *makeStatus(OrtErrorCode code, StringRef message) noexcept try {
  return new OrtStatus{code, message.str()};
} catch (const std::bad_alloc &) {
  return &outOfMemory;
}

OrtStatus *currentStatus(StringRef function) noexcept try {
  auto describe = [](OrtErrorCode code, const Error &error) {
    return makeStatus(code, printableLines(error.what()));
  };
  try {
    throw;
  } catch (const NullArgument &) {
    return makeStatus(ORT_INVALID_ARGUMENT,
                      format("{0} was given a null pointer where it needs one", function));
  } catch (const Failure &failure) {
    return describe(failure.code, failure);
  } catch (const ModelError &error) {
    return describe(ORT_INVALID_GRAPH, error);
  } catch (const InputError &error) {
    return describe(ORT_INVALID_ARGUMENT, error);
  } catch (const Error &error) {
    return describe(ORT_FAIL, error);
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  } catch (const std::exception &fault) {
    return makeStatus(ORT_RUNTIME_EXCEPTION,
                      format("{0}\n  this is a fault in Glassine {1}, not in the model",
                             printableLines(fault.what()), version()));
  } catch (...) {
    return makeStatus(ORT_RUNTIME_EXCEPTION, format("a callback of {0} has thrown", function));
  }
} catch (const std::bad_alloc &) {
  return &outOfMemory;
}

void serveStatus(OrtApi &api) {
  api.CreateStatus = [](OrtErrorCode code, const char *message) noexcept {
    return makeStatus(code, message);
  };
  api.GetErrorCode = [](const OrtStatus *status) noexcept {
    return status ? status->code : ORT_OK;
  };
  api.GetErrorMessage = [](const OrtStatus *status) noexcept {
    return status ? status->message.c_str() : "";
  };
  api.ReleaseStatus = [](OrtStatus *status) {
    if (status != &outOfMemory)
      delete status;
  };
}

} // namespace glassine::ort
