#pragma once

#include "ort/Options.h"
#include "ort/Sessions.h"
#include "ort/Values.h"

namespace glassine::ort {

/// What a client gives to one run, in whichever way.
struct Request {
  struct Output {
    std::string name;
    /// The client's memory for it, if it has given any.
    std::optional<OrtValue> memory;
  };

  std::vector<std::pair<std::string, OrtValue>> inputs;
  std::vector<Output> outputs;
};

/// Returns a value for each of the request's outputs. `terminates` may be null.
std::vector<OrtValue> run(OpenModel &model, const Request &request,
                          const std::atomic<bool> *terminates);

} // namespace glassine::ort
