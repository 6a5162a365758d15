#include "compile/watch/Elision.h"

#include "interp/ConstantReader.h"
#include "ir/ops/GraphOps.h"
#include "ir/ops/StepOps.h"
#include "support/Error.h"

#include <cmath>

namespace glassine {

/// The name of a `#gl.stored` that stands for a `#gl.inline`.
constexpr StringRef elidedName = "elided";
/// The attributes for an op's recipe and, where literal values are printed in its place, for the
/// original recipe.
constexpr StringRef recipeAttrName = "recipe", trueRecipeAttrName = "gl.recipe";

/// The recipe's values. Null if a source cannot be read: the pass that needs them reports that.
static Attribute valuesOf(Attribute recipe) try {
  std::string bytes;
  streamRecipe(recipe, [&](StringRef chunk) { bytes += chunk; });
  return InlineAttr::get(recipe.getContext(), dtypeOfRecipe(recipe), bytes);
} catch (const Error &) {
  return nullptr;
}

/// The recipe, with the positive quiet NaN in place of any NaN among the values that it holds.
static Attribute withPlainNaNs(Attribute recipe) {
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([](InlineAttr held) -> Attribute {
    if (!isFloat(held.getDtype()))
      return held;
    Tensor values = Tensor::fromBytes(held.getDtype(), lengthOfRecipe(held), held.getBytes());
    Tensor plain = Tensor::scalar(held.getDtype(), std::numeric_limits<double>::quiet_NaN());
    std::string bytes(held.getBytes());
    for (int64_t i = 0; i < values.size(); ++i)
      if (std::isnan(values.floatAt(i)))
        llvm::copy(plain.bytes(), bytes.begin() + i * plain.byteSize());
    return InlineAttr::get(held.getContext(), held.getDtype(), bytes);
  });
  return replacer.replace(recipe);
}

/// All NaNs print alike. Their own bits stay in the true recipe, for resuming.
static Attribute shownValuesOf(Attribute recipe) {
  Attribute values = isa<InlineAttr>(recipe) ? recipe : valuesOf(recipe);
  return values ? withPlainNaNs(values) : nullptr;
}

static void forEachConstant(mlir::ModuleOp module,
                            function_ref<void(Operation *, Attribute recipe)> visit) {
  module.walk([&](Operation *op) {
    if (isa<ConstantOp, WeightsOp>(op))
      visit(op, op->getAttr(recipeAttrName));
  });
}

mlir::OwningOpRef<mlir::ModuleOp> elideConstants(mlir::ModuleOp module, int64_t limit) {
  MLIRContext *context = module.getContext();
  auto hide = [&](InlineAttr held) -> Attribute {
    int64_t count = lengthOfRecipe(held);
    if (count == 0)
      return held;
    Tensor values = Tensor::fromBytes(held.getDtype(), count, held.getBytes());
    return StoredAttr::get(context, elidedName, count, held.getDtype(),
                           storeOf(context).add(values), 0);
  };
  mlir::AttrTypeReplacer hideAll, hideLarge;
  hideAll.addReplacement(hide);
  hideLarge.addReplacement([&](InlineAttr held) -> Attribute {
    return lengthOfRecipe(held) > limit || withPlainNaNs(held) != held ? hide(held) : held;
  });

  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  forEachConstant(*copy, [&](Operation *op, Attribute recipe) {
    if (lengthOfRecipe(recipe) > limit) {
      op->setAttr(recipeAttrName, hideAll.replace(recipe));
    } else if (Attribute values = shownValuesOf(recipe); values && values != recipe) {
      op->setAttr(recipeAttrName, values);
      op->setAttr(trueRecipeAttrName, hideLarge.replace(recipe));
    }
  });
  return copy;
}

void restoreConstants(mlir::ModuleOp module) {
  mlir::AttrTypeReplacer reveal;
  reveal.addReplacement([](StoredAttr stored) -> Attribute {
    bool isElided = stored.getName() == elidedName && ConstantStore::isComputed(stored.getSource());
    Attribute values = isElided ? valuesOf(stored) : nullptr;
    return values ? values : stored;
  });
  forEachConstant(module, [&](Operation *op, Attribute shown) {
    Attribute recipe = op->removeAttr(trueRecipeAttrName);
    bool isAsPrinted =
        llvm::isa_and_present<StoredAttr, StridedAttr, MappedAttr, JoinedAttr, PatchedAttr>(
            recipe) &&
        lengthOfRecipe(recipe) == lengthOfRecipe(shown) && shownValuesOf(recipe) == shown;
    op->setAttr(recipeAttrName, reveal.replace(isAsPrinted ? recipe : shown));
  });
}

std::string printOp(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream,
            mlir::OpPrintingFlags().enableDebugInfo().useLocalScope().printNameLocAsPrefix());
  return text + "\n";
}

} // namespace glassine
