#pragma once

#include "tools/observe/Outline.h"

namespace glassine {

/// Nodes and tensors of an outline, in its order. The outline must outlive it.
struct Selection {
  std::vector<const ModelNode *> nodes;
  std::vector<StringRef> sources;
};

/// What any of the selectors matches. Each is `op:`, `node:`, `tensor:` or `module:` and a pattern,
/// or a bare pattern for nodes and tensors. A pattern is an exact name, or else a glob. A tensor
/// stands for the node that makes it, and a module for all that is nested in it.
/// Throws `InputError`, with the nearest names, for a selector that matches nothing.
Selection select(const Outline &outline, ArrayRef<std::string> selectors);

} // namespace glassine
