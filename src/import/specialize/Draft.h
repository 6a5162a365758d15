#pragma once

#include "import/Importer.h"

namespace glassine {

/// A block that the importer fills, as the region of a branch or a loop. What it learns there ends
/// with the block. Unless the draft is kept, the importer is left as if it had never begun.
class Draft {
public:
  explicit Draft(Importer &importer);
  Draft(const Draft &) = delete;
  ~Draft();

  mlir::Block &block() { return *own; }
  /// Whether all the dim's symbols are from before the draft, and so mean something outside it.
  bool isOuter(const Dim &dim) const { return importer.assumptions.isOlder(dim, facts); }

  /// Returns the importer to the block around this one.
  void close();
  /// Ends the block with a yield, and makes it the region's.
  void keep(mlir::Region &region, ArrayRef<Dim> dims, ArrayRef<Value> values);

private:
  Importer &importer;
  std::unique_ptr<mlir::Block> own = std::make_unique<mlir::Block>();
  /// The block around this one, or null once the draft is closed.
  mlir::Block *outer;
  Assumptions::Snapshot facts;
  KnownValues::Snapshot symbols;
  Importer::Progress progress;
};

} // namespace glassine
