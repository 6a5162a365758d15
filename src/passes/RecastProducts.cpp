// A tile keeps the columns of a product in its lanes, and packs them first. These rewrites are for
// products with too few columns to fill the lanes, or too few rows to repay the packing.

#include "ir/ops/OpRoles.h"
#include "passes/Matching.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"

namespace glassine {

/// x * transpose(w)  ->  sum(w * x) along the rows of w, for a single row x
static void sumAlongRows(MatMulOp op, const Rewriter &rewriter) {
  constexpr int64_t shortestRow = 32;
  auto transpose = op.getRhs().getDefiningOp<TransposeOp>();
  // Batches that share the matrix are more rows.
  if (!transpose || product(shapeOf(op).drop_back()) != product(shapeOf(transpose).drop_back(2)) ||
      shapeOf(op).end()[-2] != 1 || !isFloat(dtypeOf(op)) || !mayRegroup(dtypeOf(op)) ||
      dtypeOf(transpose) != dtypeOf(op) || provablyAtMost(depthOf(op), shortestRow))
    return;
  Axes order(transpose.getPermutation());
  std::swap(order.end()[-1], order.end()[-2]);
  if (order.back() != rankOf(transpose) - 1)
    return;
  rewriter.replace(
      Rewrite::SumRows, op, transpose.getOperation(),
      "the product with one row is a sum along rows", [&](GraphBuilder &emit) {
        Value terms =
            emit.map(ScalarFn::Mul, {emit.transpose(transpose.getInput(), order), op.getLhs()});
        return emit.reshape(emit.reduce(Reduction::Sum, terms, rankOf(op) - 1), shapeOf(op));
      });
}

/// Multiplies each pixel by the weights of all the taps, as channels. An output is then the sum of
/// each tap's channels at that tap's pixel.
static Value sumOfSpreadTaps(GraphBuilder &emit, ConvOp conv, const Constant &weights) {
  WindowAttr window = conv.getWindow();
  int64_t outputs = weights.shape()[0], depth = weights.shape()[1], taps = tapsOf(conv);
  Extents ones(window.getSize().size(), 1), filters{taps * outputs, depth};
  llvm::append_range(filters, ones);
  Value spread = emit.conv(
      conv.getInput(),
      emit.constant(weights.reshape({outputs, depth, taps}).transpose({2, 0, 1}).reshape(filters)),
      WindowAttr::get(conv.getContext(), ones, ones, ones, window.getBefore(), window.getAfter()),
      1);
  Value sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    Shape starts{0, tap * outputs};
    for (auto [index, dilation] :
         llvm::zip(indicesOf(tap, window.getSize()), window.getDilations()))
      starts.push_back(index * dilation);
    Value term = emit.slice(spread, starts, Extents(starts.size(), 1), shapeOf(conv));
    sum = sum ? emit.map(ScalarFn::Add, {sum, term}) : term;
  }
  return sum;
}

/// The last layer of a network that makes sound, a picture or a mask has such few outputs.
static void spreadTaps(ConvOp conv, const Rewriter &rewriter) {
  constexpr int64_t mostOutputs = 4, mostColumns = 64, mostTaps = 27, leastDepth = 16;
  std::optional<Constant> weights = Constant::of(conv.getWeights());
  if (!weights || dtypeOf(conv) != DType::F32 || conv.getGroups() != 1 ||
      llvm::any_of(conv.getWindow().getStrides(), [](int64_t stride) { return stride != 1; }))
    return;
  // The padding's pixels are multiplied too.
  constexpr int64_t widestPadding = 8;
  auto isNarrow = [](const Dim &amount) { return provablyAtMost(amount, widestPadding); };
  if (!llvm::all_of(conv.getWindow().getBefore(), isNarrow) ||
      !llvm::all_of(conv.getWindow().getAfter(), isNarrow))
    return;
  int64_t outputs = weights->shape()[0], taps = tapsOf(conv);
  if (outputs > 0 && outputs <= mostOutputs && taps > 2 && taps <= mostTaps &&
      outputs * taps <= mostColumns && weights->shape()[1] >= leastDepth * outputs)
    rewriter.replace(Rewrite::SpreadTaps, conv, {}, "has a column for each tap of each output",
                     [&](GraphBuilder &emit) { return sumOfSpreadTaps(emit, conv, *weights); });
}

void recastProducts(mlir::ModuleOp module, const Decisions &decisions) {
  Rewriter rewriter(decisions);
  forEachOp(module, [&](Operation *op) {
    if (auto product = dyn_cast<MatMulOp>(op))
      sumAlongRows(product, rewriter);
    else if (auto conv = dyn_cast<ConvOp>(op))
      spreadTaps(conv, rewriter);
  });
}

} // namespace glassine
