#pragma once

#include "ir/ops/StepOps.h"

/// A kernel that many launches share may leave the offsets of its loads and stores to them. It has
/// symbols in their place, and each launch says what those stand for.
namespace glassine {

constexpr llvm::StringLiteral offsetSymbolsAttrName = "offset_symbols", offsetsAttrName = "offsets";

/// The value in this launch of one of its kernel's symbols.
inline Dim valueInLaunch(LaunchOp launch, const Dim &symbol) {
  auto symbols = launch->getAttrOfType<mlir::ArrayAttr>(offsetSymbolsAttrName);
  auto offsets = launch->getAttrOfType<DimsAttr>(offsetsAttrName);
  if (symbols && offsets && symbol.isSymbol())
    for (auto [each, offset] : llvm::zip(symbols.getValue(), offsets.getValue()))
      if (auto name = dyn_cast<mlir::StringAttr>(each); name && name == symbol.asAtom()->name)
        return offset;
  return symbol;
}

} // namespace glassine
