#pragma once

#include "session/Session.h"
#include "tools/check/Checks.h"

/// Both functions cut the model down to the fewest nodes that still show the problem, and write
/// those into a folder as model.onnx, with their real inputs in test_data_set_0. They report what
/// they wrote, or that they could write nothing, and throw `Error` for a library or an unwritable
/// folder.
namespace glassine {

/// The sentence that tells the user where a reproducer is.
inline std::string describeReproducer(StringRef folder, size_t nodes) {
  return format("wrote a reproducer of {0} node{1}: '{2}/model.onnx', with test_data_set_0", nodes,
                nodes == 1 ? "" : "s", folder);
}

/// For the first finding of a check.
void saveReproducer(const Session &session, ArrayRef<NamedTensor> inputs, const CheckResult &result,
                    StringRef folder, const Reporter &reporter);

/// For a run that fails in a node.
void saveFailureReproducer(const Session &session, ArrayRef<NamedTensor> inputs, StringRef folder,
                           const Reporter &reporter);

} // namespace glassine
