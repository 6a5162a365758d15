#pragma once

#include "ir/Dialect.h"

/// The ops whose results depend on the order of their steps, as GraphOps.td defines them.
namespace glassine {

Tensor scan(Reduction kind, const Tensor &input, int64_t axis);

/// Without a `kind`, each update replaces its element.
Tensor scatter(std::optional<Reduction> kind, const Tensor &data, const Tensor &updates,
               ArrayRef<Tensor> indices, ArrayRef<int64_t> axes);

} // namespace glassine
