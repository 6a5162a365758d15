#include "ir/ops/Schedules.h"

#include "ir/Syntax.h"
#include "ir/ops/Dots.h"
#include "ir/ops/OpRoles.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

//===--- Syntax -----------------------------------------------------------------------------===//

template <typename T>
static mlir::FailureOr<T> parseWith(mlir::AsmParser &parser,
                                    mlir::ParseResult (*parse)(mlir::AsmParser &, T &)) {
  T value;
  if (parse(parser, value))
    return mlir::failure();
  return value;
}

static mlir::ParseResult parseTile(mlir::AsmParser &parser, Tile &tile) {
  return mlir::failure(parser.parseLSquare() || parser.parseInteger(tile.rows) ||
                       parser.parseComma() || parser.parseInteger(tile.vectors) ||
                       parser.parseRSquare());
}

static void printTile(mlir::AsmPrinter &printer, Tile tile) {
  printIntegers(printer, {tile.rows, tile.vectors});
}

std::string describe(Schedule schedule) {
  std::string text;
  llvm::raw_string_ostream(text) << schedule;
  return StringRef(text).split('.').second.str();
}

//===--- Conditions -------------------------------------------------------------------------===//

/// Whether that many copies of a piece of code are sensible. An edited dump may ask for more.
static bool isSmall(int64_t count) { return 1 <= count && count <= 32; }

static bool isLaneCount(int64_t lanes) { return isSmall(lanes) && llvm::isPowerOf2_64(lanes); }

static bool divides(int64_t step, const Dim &length) {
  return isSmall(step) && floorMod(length, step) == 0;
}

static Axes axesOf(NestAttr nest) {
  Axes axes(nest.getOuter());
  llvm::append_range(axes, nest.getInner());
  return axes;
}

bool KernelForm::visitsRows(NestAttr nest, int64_t piece) const {
  return isLaneCount(nest.getLanes()) && piece >= 0 &&
         std::ranges::is_permutation(axesOf(nest), otherAxes(shape.size(), rowAxesOf(anchor)));
}

bool KernelForm::isRow(ArrayRef<int64_t> axes) const {
  return std::ranges::is_permutation(axes, rowAxesOf(anchor));
}

bool KernelForm::isSize(const Dim &size) const {
  Shape known, dims(shape);
  if (anchor)
    for (Value operand : anchor->getOperands())
      llvm::append_range(dims, shapeOf(operand));
  for (const Dim &dim : dims)
    dim.forEachSymbol([&](const Dim &symbol) { known.push_back(symbol); });
  bool isKnown = true;
  size.forEachSymbol([&](const Dim &symbol) { isKnown &= llvm::is_contained(known, symbol); });
  return isKnown && !provablyAtMost(size, 0);
}

bool KernelForm::scattersInOrder(NestAttr nest, const Dim &grain) const {
  return llvm::is_sorted(axesOf(nest)) && nest.getInner().size() <= 1 &&
         grain == grainOfOneTask(nest, shape) &&
         (nest.getLanes() == 1 || scattersRows(cast<ScatterOp>(anchor)));
}

bool KernelForm::takesTile(Tile tile, int64_t lanes) const {
  return isSmall(tile.rows) && isSmall(tile.vectors) && isLaneCount(lanes) &&
         (panelWidth == 0 || panelWidth == tile.vectors * lanes);
}

bool KernelForm::mayReadPanelsInPlace() const {
  return has<MatMulOp>() && hasContiguousColumns && !isIntegerProduct(anchor);
}

bool KernelForm::takesPatch(PatchAttr patch) const {
  WindowAttr window = windowOf(anchor);
  size_t rank = window.getSize().size();
  return patch.getOutputs().size() == rank && patch.getTaps().size() == rank &&
         llvm::all_of(llvm::seq(rank), [&](size_t axis) {
           int64_t outputs = patch.getOutputs()[axis], taps = patch.getTaps()[axis];
           int64_t products = outputs + taps - 1;
           return (outputs == 1 && taps == 1) ||
                  (isSmall(outputs) && isSmall(taps) && window.getStrides()[axis] == 1 &&
                   products % 2 == 0 && products <= maxWinogradProducts);
         });
}

bool KernelForm::takesDot(DotKind kind, int64_t unrolling, RowSource rows) const {
  DType left = dtypeOf(anchor->getOperand(0));
  Dot dot = Dot::of(kind, widened(left));
  bool isFma = kind == DotKind::Fma;
  bool takesTypes = isIntegerProduct(anchor) ? dot.right == DType::I8 && !isFma
                                             : isFma || (dot.left == left && left == DType::BF16);
  int64_t granule = dot.group * unrolling;
  bool takesWeights = panels
                          ? panels.getDot() == kind && panels.getGranule() == (isFma ? 1 : granule)
                          : kind != DotKind::ShortSums;
  if (!isSmall(unrolling) || !takesTypes || !takesWeights)
    return false;
  if (rows == RowSource::InPlace)
    return floorMod(depthOf(anchor), granule) == 0 &&
           (isFma || (dot.left == left && hasContiguousRows)) &&
           (kind != DotKind::ShortSums || tapsOf(anchor) == 1);
  return (!isFma || divides(unrolling, depthOf(anchor) * tapsOf(anchor))) &&
         (rows == RowSource::Packed || (has<ConvOp>() && mayPackPlanar(windowOf(anchor))));
}

} // namespace glassine

#include "ir/ScheduleDialect.cpp.inc"
#include "ir/ScheduleInterface.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Schedules.cpp.inc"

void glassine::ScheduleDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ir/Schedules.cpp.inc"
      >();
}
