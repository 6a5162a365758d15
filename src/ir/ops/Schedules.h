#pragma once

#include "ir/ShapeRules.h"

namespace glassine {

/// The accumulators that a kernel keeps in registers.
struct Tile {
  int64_t rows = 1, vectors = 1;
  bool operator==(const Tile &) const = default;
};

inline llvm::hash_code hash_value(Tile tile) { return llvm::hash_combine(tile.rows, tile.vectors); }

/// The most products that Winograd's method makes along an axis. More would round too much.
constexpr int64_t maxWinogradProducts = 8;

struct KernelForm;

} // namespace glassine

#include "ir/ScheduleDialect.h.inc"
#include "ir/ScheduleInterface.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Schedules.h.inc"

namespace glassine {

/// What a schedule must suit in a kernel's body.
struct KernelForm {
  /// The op that dictates the loops. Null if the kernel has only pointwise ops.
  Operation *anchor = nullptr;
  /// The shape that the loops run over: a rowwise op's input, a scatter's updates, or the result.
  ArrayRef<Dim> shape;
  /// The columns in each panel of the anchor's weights, or 0 if those are not packed.
  int64_t panelWidth = 0;
  /// The whole layout of such weights.
  PanelsAttr panels;
  /// Whether the anchor's left operand is contiguous along the axis that is summed.
  bool hasContiguousRows = false;
  /// Whether its right operand is loaded with strides, and contiguous along the columns.
  bool hasContiguousColumns = false;
  /// The patch for which Winograd's method has transformed those weights, or null.
  PatchAttr transformed;

  template <typename... Ops>
  bool has() const {
    return llvm::isa_and_present<Ops...>(anchor);
  }
  /// Whether `nest` runs once over each axis that is not part of the anchor's rows.
  bool visitsRows(NestAttr nest, int64_t piece) const;
  /// Whether `axes` are those of the anchor's rows, in any order.
  bool isRow(ArrayRef<int64_t> axes) const;
  bool takesTile(Tile tile, int64_t lanes) const;
  /// Whether a contraction can be summed by that dot product, `unrolling` steps at a time.
  bool takesDot(DotKind kind, int64_t unrolling, RowSource rows) const;
  /// Whether a tile can read a matrix product's right operand where it lies.
  bool mayReadPanelsInPlace() const;
  /// Whether Winograd's method can make such patches of the anchor's outputs.
  bool takesPatch(PatchAttr patch) const;
  /// Whether `size` may be positive, and has only the symbols of the anchor's operands and the
  /// loops.
  bool isSize(const Dim &size) const;
  /// Whether a scatter's updates, whose indices may repeat, are applied one after another.
  bool scattersInOrder(NestAttr nest, const Dim &grain) const;
};

/// The text for remarks: "scan<nest <outer [0], inner [], lanes 1>, piece 8, grain 64>".
std::string describe(Schedule schedule);

inline Dim outerCount(NestAttr nest, ArrayRef<Dim> shape) {
  return product(permute(shape, nest.getOuter()));
}
inline Dim innerCount(NestAttr nest, ArrayRef<Dim> shape) {
  return product(permute(shape, nest.getInner()));
}
/// The grain that keeps all the rows of a nest in order, on one thread.
inline Dim grainOfOneTask(NestAttr nest, ArrayRef<Dim> shape) {
  return max(outerCount(nest, shape), 1);
}
/// How many vectors the whole nest visits.
inline Dim vectorCount(NestAttr nest, ArrayRef<Dim> shape) {
  return outerCount(nest, shape) * ceilDiv(innerCount(nest, shape), nest.getLanes());
}

} // namespace glassine
