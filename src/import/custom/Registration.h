#pragma once

#include "ir/CustomOps.h"

/// Takes in the ops that users write. Each function throws `Error` for an op that is incomplete, or
/// that Glassine has itself.
namespace glassine {

void addCustomOp(CustomOps &ops, std::shared_ptr<const glassine_custom_op> op);

/// Adds the ops of a shared library, which stays loaded until the process ends.
void loadCustomOps(CustomOps &ops, StringRef path);

/// The ops of the libraries that GLASSINE_CUSTOM_OPS lists, with colons between them.
CustomOps customOpsOfEnvironment();

/// Appends a library to that list, for the programs that this process starts.
void exportCustomOps(StringRef path);

} // namespace glassine
