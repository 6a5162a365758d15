#pragma once

#include "session/Session.h"

#include "llvm/Support/JSON.h"

namespace glassine {

struct ExtractRequest {
  /// The tensors that become inputs, besides those of the model's that are still needed, and those
  /// that become outputs.
  std::vector<std::string> from, to;
  std::string folder;
};

struct Extract {
  std::string path;
  size_t nodes = 0;
  std::vector<std::string> inputs, outputs;
  /// Why the part fails on its inputs, if it does. It then has no expected outputs.
  std::string error;
};

/// Writes the nodes between the tensors as a model of their own, laid out as a reproducer is, with
/// the values that its inputs have in this run. Throws `InputError` for names that bound no part of
/// the model, `Error` for a library or an unwritable folder, and as `Session::run` does if the run
/// fails before it gets to them.
Extract extract(const Session &session, ArrayRef<NamedTensor> inputs,
                const ExtractRequest &request);

std::string toText(const Extract &extract);
llvm::json::Value toJson(const Extract &extract);

} // namespace glassine
