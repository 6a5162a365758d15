#include "plan/Panels.h"

#include "interp/ConstantReader.h"
#include "ir/ops/OpRoles.h"
#include "plan/ShortSums.h"

#include <numeric>

namespace glassine {

Constant padToMultiple(const Constant &constant, int64_t axis, int64_t granule) {
  Extents missing(constant.shape());
  missing[axis] = llvm::divideCeilSigned(missing[axis], granule) * granule - missing[axis];
  if (missing[axis] == 0)
    return constant;
  Constant zero = Constant::of(constant.recipe().getContext(), Tensor::scalar(constant.dtype(), 0));
  return Constant::concat({constant, zero.broadcast(missing)}, axis);
}

/// uint8 less 128, as int8.
static Constant centredBytes(const Constant &bytes) {
  Constant top = Constant::of(bytes.recipe().getContext(), Tensor::scalar(DType::U8, 128));
  return Constant::map(ScalarFn::BitCast, DType::I8,
                       Constant::map(ScalarFn::Xor, DType::U8, {bytes, top}));
}

Constant packPanels(Operation *op, const Constant &weights, PanelsAttr layout, bool isPlanar) {
  auto conv = dyn_cast<ConvOp>(op);
  int64_t groups = conv ? conv.getGroups() : 1, taps = tapsOf(op);
  int64_t columns = conv ? weights.shape()[0] / groups : weights.shape().back();
  int64_t depth = conv ? weights.shape()[1] : weights.shape().end()[-2];
  int64_t width = layout.getWidth(), perLane = Dot::of(layout.getDot()).group;

  Constant source =
      isIntegerProduct(op) && weights.dtype() == DType::U8 ? centredBytes(weights) : weights;
  // The weights are first put in the order [group, column, depth, tap], which is a convolution's.
  if (!conv)
    source = source.reshape({depth, columns}).transpose({1, 0});
  source = source.reshape({groups, columns, depth, taps});
  if (isPlanar || depth % layout.getGranule() != 0) {
    // A step may span taps, so the sum becomes one axis.
    if (!isPlanar)
      source = source.transpose({0, 1, 3, 2});
    source = padToMultiple(source.reshape({groups, columns, depth * taps}), 2, layout.getGranule());
    std::tie(depth, taps) = std::pair(source.shape()[2], 1);
  }
  int64_t panels = llvm::divideCeilSigned(columns, width);
  return padToMultiple(source, 1, width)
      .reshape({groups, panels, width, depth / perLane, perLane, taps})
      .transpose({0, 1, 5, 3, 2, 4})
      .reshape({groups * panels, taps * depth * width});
}

/// Reads the panels in order, and holds one at a time.
static void forEachPanel(const Constant &panels,
                         function_ref<void(llvm::MutableArrayRef<int8_t>)> visit) {
  std::vector<int8_t> panel;
  size_t size = panels.shape()[1];
  streamRecipe(panels.recipe(), [&](StringRef bytes) {
    while (!bytes.empty()) {
      StringRef part = bytes.take_front(size - panel.size());
      bytes = bytes.drop_front(part.size());
      llvm::append_range(panel, part);
      if (panel.size() == size) {
        visit(panel);
        panel.clear();
      }
    }
  });
}

static std::vector<Correction> correctionsOf(llvm::MutableArrayRef<int8_t> panel,
                                             PanelsAttr layout) {
  int64_t perLane = Dot::of(layout.getDot()).group;
  return splitOutliers(panel, layout.getWidth() * perLane, layout.getGranule() / perLane);
}

/// The sum of each column of each panel. It reads the weights as they lie, which is much faster
/// than reading them in the order of the panels.
static std::vector<uint32_t> sumColumns(Operation *op, const Constant &weights, int64_t width) {
  auto conv = dyn_cast<ConvOp>(op);
  int64_t all = conv ? weights.shape().front() : weights.shape().back(),
          length = weights.size() / all;
  // Flipping the top bit of a uint8 takes 128 from it.
  int flipped = weights.dtype() == DType::U8 ? 0x80 : 0;
  std::vector<uint32_t> sums(all);
  int64_t position = 0, line = conv ? length : all;
  streamRecipe(weights.recipe(), [&](StringRef bytes) {
    while (!bytes.empty()) {
      StringRef part = bytes.take_front(line - position % line);
      auto valueOf = [&](char byte) {
        return static_cast<uint32_t>(static_cast<int8_t>(byte ^ flipped));
      };
      if (conv)
        sums[position / line] +=
            std::transform_reduce(part.begin(), part.end(), 0U, std::plus(), valueOf);
      else
        for (auto [sum, byte] : llvm::zip(llvm::drop_begin(sums, position % line), part))
          sum += valueOf(byte);
      position += std::ssize(part);
      bytes = bytes.drop_front(part.size());
    }
  });
  std::vector<uint32_t> padded;
  for (int64_t columns = all / (conv ? conv.getGroups() : 1), first = 0; first < all;
       first += columns) {
    llvm::append_range(padded, ArrayRef(sums).slice(first, columns));
    padded.resize(llvm::alignTo(padded.size(), width));
  }
  return padded;
}

template <typename Word>
static Constant bytesOfWords(MLIRContext *context, const std::vector<Word> &words) {
  StringRef bytes(reinterpret_cast<const char *>(words.data()), words.size() * sizeof(Word));
  return Constant::of(context, Tensor::fromBytes(DType::I8, std::ssize(bytes), bytes));
}

bool foldsZeroPoint(Operation *op) {
  std::optional<Constant> zero = Constant::of(zeroPointsOf(op).front());
  return zero && zero->withoutBroadcast().size() == 1;
}

Constant withTables(Operation *op, const Constant &panels, PanelsAttr layout) {
  int64_t width = layout.getWidth(), perLane = Dot::of(layout.getDot()).group;
  int64_t stepSize = width * perLane, position = 0;
  std::vector<uint32_t> columnSums = sumColumns(op, *Constant::of(op->getOperand(1)), width);
  std::vector<uint32_t> firstCorrections{0}, corrections;
  std::vector<int64_t> patchStarts;
  std::vector<int8_t> patches;
  auto correct = [&](llvm::MutableArrayRef<int8_t> panel) {
    std::vector<Correction> own = correctionsOf(panel, layout);
    for (const auto &[step, weights] : own) {
      corrections.resize(corrections.size() + width);
      std::memcpy(&corrections.end()[-width], weights.data(), weights.size());
      corrections.push_back(step * perLane);
      if (patchStarts.empty() || patchStarts.back() != position + step * stepSize) {
        patchStarts.push_back(position + step * stepSize);
        llvm::append_range(patches, panel.slice(step * stepSize, stepSize));
      }
    }
    firstCorrections.push_back(firstCorrections.back() + own.size());
    position += std::ssize(panel);
  };
  if (layout.getDot() == DotKind::ShortSums)
    forEachPanel(panels, correct);

  if (foldsZeroPoint(op)) {
    Tensor zero = evaluate(Constant::of(zeroPointsOf(op).front())->withoutBroadcast());
    int64_t packed = zero.integerAt(0) + offsetInto(Dot::of(layout.getDot()).left, zero.dtype());
    for (uint32_t &sum : columnSums)
      sum *= static_cast<uint32_t>(-packed);
  }

  MLIRContext *context = layout.getContext();
  Constant starts =
      Constant::of(context, Tensor::of<int64_t>(std::ssize(patchStarts), patchStarts));
  SmallVector<Constant> parts{
      panels.reshape(panels.size()).patched(starts, bytesOfWords(context, patches)),
      bytesOfWords(context, columnSums)};
  if (layout.getDot() == DotKind::ShortSums) {
    llvm::append_range(firstCorrections, corrections);
    parts.push_back(bytesOfWords(context, firstCorrections));
  }
  Constant whole = Constant::concat(parts, 0);
  DType dtype = dtypeOf(op->getOperand(1));
  return dtype == DType::I8 ? whole : Constant::map(ScalarFn::BitCast, dtype, whole);
}

double correctionsPerPanel(const Constant &panels, PanelsAttr layout) {
  constexpr int64_t wantedWeights = 1 << 16;
  int64_t all = panels.shape()[0], size = panels.shape()[1];
  int64_t count = std::min(std::max<int64_t>(wantedWeights / size, 4), all), found = 0;
  forEachPanel(panels.slice({0, 0}, {all / count, 1}, {count, size}),
               [&](llvm::MutableArrayRef<int8_t> panel) {
                 found += std::ssize(correctionsOf(panel, layout));
               });
  return static_cast<double>(found) / static_cast<double>(count);
}

} // namespace glassine
