#pragma once

#include "ir/Constant.h"

namespace glassine {

/// Passes the recipe's elements to `consume` in order, in chunks that are only valid during the
/// call. Memory use does not grow with the recipe's length. Throws `Error` for a source that is
/// missing or too short, and for a hand-written recipe whose parts do not fit.
void streamRecipe(Attribute recipe, function_ref<void(StringRef bytes)> consume);

/// The same for several recipes in turn, with the chunks computed on `threads` threads. `consume`
/// is called on the caller's, and also gets the number of the chunk's recipe.
void streamRecipes(ArrayRef<Attribute> recipes, size_t threads,
                   function_ref<void(size_t recipe, StringRef bytes)> consume);

/// The constant's elements, in memory of their own.
Tensor evaluate(const Constant &constant);

} // namespace glassine
