#include "../GraphTest.h"

#include "passes/Passes.h"
#include "plan/Passes.h"
#include "plan/Tiles.h"

#include "mlir/AsmParser/AsmParser.h"

namespace glassine {
namespace {

using enum ScalarFn;
using testing::ElementsAre;

class Schedules : public GraphTest {
protected:
  /// Plans the graph, and returns the last schedule of that kind, whose kernel becomes `kernel`.
  template <typename Kind>
  Kind plan(mlir::ValueRange outputs, StringRef cpu = "haswell") {
    returns(outputs);
    Decisions decisions(disabled);
    recognizeAttention(*module, decisions);
    planKernels(*module, Target::named(cpu, Architecture::X86), decisions);
    EXPECT_TRUE(isValid());
    Kind found;
    for (KernelOp each : module->getOps<KernelOp>()) {
      EXPECT_TRUE(parse(describe(each.getSchedule())) == each.getSchedule());
      if (auto schedule = dyn_cast<Kind>(each.getSchedule()))
        std::tie(found, kernel) = std::pair(schedule, each);
    }
    if (!found)
      throw InternalError("no kernel is of that kind");
    return found;
  }

  Schedule parse(const std::string &text) {
    return cast<Schedule>(mlir::parseAttribute("#schedule." + text, &context));
  }

  Value attention(const Dim &length) {
    Value scores = emit.matMul(input({4, length, 64}), input({4, 64, length}));
    return emit.matMul(emit.softmax(emit.map(Add, {scores, input({length, length})}), 2),
                       input({4, length, 64}));
  }

  size_t kernelCount() { return llvm::range_size(module->getOps<KernelOp>()); }

  /// Whether the verifier refuses the kernel with another schedule.
  bool refuses(const std::string &schedule) {
    mlir::ScopedDiagnosticHandler silence(&context, [](mlir::Diagnostic &) {});
    kernel.setScheduleAttr(parse(schedule));
    return !isValid();
  }

  std::set<Rewrite> disabled;
  KernelOp kernel;
  Dim n = Dim::symbol("n");
};

TEST_F(Schedules, ATileFillsTheRegistersOfAvx2) {
  auto schedule = plan<ContractionSchedule>(emit.matMul(input({n, 64}), weights({64, 192})));
  EXPECT_EQ(schedule.getTile(), (Tile{6, 2}));
  EXPECT_EQ(schedule.getLanes(), 8);
  EXPECT_EQ(formOf(kernel).panelWidth, 16);
}

TEST_F(Schedules, ATileFillsTheRegistersOfAvx512) {
  auto schedule =
      plan<ContractionSchedule>(emit.matMul(input({n, 64}), weights({64, 192})), "skylake-avx512");
  EXPECT_EQ(schedule.getTile(), (Tile{6, 4}));
  EXPECT_EQ(formOf(kernel).panelWidth, 64);
}

TEST_F(Schedules, SmallWeightsGetShortBlocksAndNoPrefetch) {
  auto schedule = plan<ContractionSchedule>(emit.matMul(input({600, 64}), weights({64, 64})));
  EXPECT_EQ(schedule.getBlock(), 2);
  EXPECT_FALSE(schedule.getPrefetch());
  EXPECT_EQ(schedule.getRowPanels(), 0);
}

TEST_F(Schedules, LargeWeightsArePrefetchedAndMayMeetASingleRow) {
  auto schedule = plan<ContractionSchedule>(emit.matMul(input({n, 256}), weights({256, 256})));
  EXPECT_TRUE(schedule.getPrefetch());
  EXPECT_EQ(schedule.getRowPanels(), 4);
}

TEST_F(Schedules, WeightsThatAreFedAreNotPacked) {
  auto schedule = plan<ContractionSchedule>(emit.matMul(input({n, 256}), input({256, 256})));
  EXPECT_EQ(formOf(kernel).panelWidth, 0);
  EXPECT_FALSE(schedule.getPrefetch());
  EXPECT_EQ(schedule.getRowPanels(), 4) << "a single row reads them in place";
}

TEST_F(Schedules, ACheapEpilogueIsUnrolled) {
  Value product = emit.matMul(input({n, 7}), weights({7, 64}));
  auto schedule = plan<ContractionSchedule>(emit.map(Add, {product, weights({64})}));
  EXPECT_FALSE(schedule.getEpilogueLoop());
  EXPECT_EQ(schedule.getUnrolling(), 1);
}

TEST_F(Schedules, ACostlyEpilogueGoesInALoop) {
  auto schedule =
      plan<ContractionSchedule>(emit.map(Gelu, emit.matMul(input({n, 8}), weights({8, 64}))));
  EXPECT_TRUE(schedule.getEpilogueLoop());
  EXPECT_EQ(schedule.getUnrolling(), 2);
  EXPECT_EQ(kernelCount(), 1U);
}

TEST_F(Schedules, ALargeImageWithManyChannelsUsesWinograd) {
  Value x = input({1, 64, 56, 56});
  auto schedule = plan<WinogradSchedule>(emit.conv(x, weights({64, 64, 3, 3}), window(3), 1));
  EXPECT_THAT(schedule.getPatch().getOutputs(), ElementsAre(4, 4));
}

TEST_F(Schedules, AStridedConvolutionIsAContraction) {
  Value x = input({1, 64, 56, 56});
  plan<ContractionSchedule>(emit.conv(x, weights({64, 64, 3, 3}), window(3, 2), 1));
  // The copies are to channels-last and back.
  EXPECT_EQ(kernelCount(), 3U);
}

TEST_F(Schedules, ADepthwiseTileDividesTheLine) {
  Value x = input({1, 32, 14, 14});
  auto schedule = plan<ChannelwiseSchedule>(emit.conv(x, weights({32, 1, 3, 3}), window(3), 32));
  EXPECT_EQ(schedule.getPixels(), 7);
  EXPECT_TRUE(schedule.getUnrolled());
}

TEST_F(Schedules, ALargeWindowKeepsItsLoops) {
  auto schedule =
      plan<ChannelwiseSchedule>(emit.pool(Reduction::Max, input({1, 8, 20, 20}), window(9)));
  EXPECT_EQ(schedule.getColumns(), 1);
  EXPECT_FALSE(schedule.getUnrolled());
}

TEST_F(Schedules, DenseElementwiseOpsAreOneLoop) {
  auto schedule = plan<PointwiseSchedule>(emit.map(Add, {input({n, 3, 5}), input({n, 3, 5})}));
  EXPECT_THAT(schedule.getNest().getInner(), ElementsAre(0, 1, 2));
  EXPECT_TRUE(schedule.getAcross().empty());
}

TEST_F(Schedules, ATransposeGoesInSquares) {
  auto schedule = plan<PointwiseSchedule>(emit.transpose(input({500, 300}), {1, 0}));
  EXPECT_THAT(schedule.getAcross(), ElementsAre(0));
}

TEST_F(Schedules, VectorsRunAlongAContiguousRow) {
  auto schedule = plan<RowwiseSchedule>(emit.softmax(input({n, 100}), 1));
  EXPECT_EQ(schedule.getNest().getLanes(), 1);
  EXPECT_EQ(schedule.getRow().getLanes(), 16) << "a long row goes two vectors at a time";
}

TEST_F(Schedules, VectorsRunAcrossStridedRows) {
  auto schedule = plan<RowwiseSchedule>(emit.reduce(Reduction::Sum, input({n, 100}), {0}));
  EXPECT_EQ(schedule.getNest().getLanes(), 32);
  EXPECT_EQ(schedule.getRow().getLanes(), 1);
}

TEST_F(Schedules, AScanAlongTheLastAxisHasOneLane) {
  EXPECT_EQ(plan<ScanSchedule>(emit.scan(Reduction::Sum, input({64, n}), 1)).getNest().getLanes(),
            1);
}

TEST_F(Schedules, AScatterIsOneTask) {
  Value rows = emit.iota({50, 1}, 0);
  auto schedule = plan<ScatterSchedule>(
      emit.scatter(std::nullopt, input({90, 64}), input({50, 64}), rows, {-1, 1}));
  EXPECT_EQ(schedule.getGrain(), 50);
  EXPECT_EQ(schedule.getNest().getLanes(), 8);
}

TEST_F(Schedules, AnAttentionIsOneKernel) {
  disabled = {Rewrite::SkipKeys};
  auto schedule = plan<AttentionSchedule>(emit.map(Neg, attention(n)));
  EXPECT_EQ(kernelCount(), 1U);
  EXPECT_EQ(schedule.getDepthUnrolling(), 2);
  EXPECT_EQ(schedule.getKeyUnrolling(), 1);
  EXPECT_FALSE(schedule.mayRunInPlace());
}

TEST_F(Schedules, TheHeadsOfAGroupAreTheRowsOfATile) {
  Value scores = emit.matMul(input({2, 6, 1, 64}), input({2, 1, 64, n}));
  auto schedule =
      plan<AttentionSchedule>(emit.matMul(emit.softmax(scores, 3), input({2, 1, n, 64})));
  EXPECT_EQ(schedule.getRowTile(), (Tile{3, 2}));
  EXPECT_EQ(schedule.getSpans(), min(max(ceilDiv(n, 256), 1), 64));
}

TEST_F(Schedules, WithoutVectorsEveryKernelIsScalar) {
  disabled = {Rewrite::Vectorize};
  Value image = emit.conv(input({1, 64, 56, 56}), weights({64, 64, 3, 3}), window(3), 1);
  plan<ScalarSchedule>({attention(n), emit.scan(Reduction::Sum, image, 1)});
  for (KernelOp each : module->getOps<KernelOp>()) {
    EXPECT_TRUE(isa<ScalarSchedule>(each.getSchedule()));
    EXPECT_EQ(formOf(each).panelWidth, 0);
  }
}

TEST_F(Schedules, KernelsWithOtherSchedulesAreNotShared) {
  Value x = input({64});
  auto schedule = plan<PointwiseSchedule>({emit.map(Exp, x), emit.map(Exp, x), emit.map(Exp, x)});
  kernel.setScheduleAttr(PointwiseSchedule::get(&context, schedule.getNest(), 1, false, 1));
  shareKernels(*module);
  EXPECT_EQ(kernelCount(), 2U);
}

TEST_F(Schedules, TheVerifierRefusesWhatNoGeneratorCanFollow) {
  plan<ContractionSchedule>(emit.matMul(input({60, 10}), weights({10, 64})));
  auto contraction = [](StringRef tile, int unrolling) {
    return format("contraction<tile {0}, lanes 8, unrolling {1}, dot fma, rows in_place, "
                  "row_sums false, convert_panels false, prefetch false, stream false, "
                  "short_tiles true, epilogue_loop false, row_panels 0, block 2, grain 1>",
                  tile, unrolling);
  };
  EXPECT_FALSE(refuses(contraction("[4, 2]", 5)));
  EXPECT_TRUE(refuses(contraction("[4, 3]", 5))) << "the panels have another width";
  EXPECT_TRUE(refuses(contraction("[0, 2]", 5)));
  EXPECT_TRUE(refuses(contraction("[4, 2]", 4))) << "it would sum past the end";
  EXPECT_TRUE(
      refuses("pointwise<nest <outer [0], inner [1], lanes 8>, piece 1, across [], grain 1>"));
}

TEST_F(Schedules, TheVerifierWantsTheWeightsThatAMethodNeeds) {
  std::string planned = describe(plan<WinogradSchedule>(
      emit.conv(input({1, 64, 56, 56}), weights({64, 64, 3, 3}), window(3), 1)));
  EXPECT_FALSE(refuses(planned));
  EXPECT_TRUE(refuses(planned.replace(planned.find("outputs [4"), 10, "outputs [2")));
  EXPECT_TRUE(refuses(
      "contraction<tile [6, 2], lanes 8, unrolling 1, dot fma, rows in_place, "
      "row_sums false, convert_panels false, prefetch false, stream false, short_tiles true, "
      "epilogue_loop false, row_panels 0, block 2, grain 1>"));
}

TEST_F(Schedules, TheVerifierKeepsAScatterInOrder) {
  plan<ScatterSchedule>(
      emit.scatter(std::nullopt, input({90, 64}), input({64, 64}), emit.iota({64, 1}, 0), {-1, 1}));
  EXPECT_FALSE(refuses("scatter<nest <outer [0], inner [1], lanes 4>, grain 64>"));
  EXPECT_TRUE(refuses("scatter<nest <outer [1], inner [0], lanes 4>, grain 64>"));
  EXPECT_TRUE(refuses("scatter<nest <outer [0], inner [1], lanes 4>, grain 8>"));
}

TEST_F(Schedules, TheVerifierWantsSizesThatARunWillKnow) {
  plan<PointwiseSchedule>(emit.map(Exp, input({n})));
  std::string start = "pointwise<nest <outer [], inner [0], lanes 8>, piece 1, across [], grain ";
  EXPECT_FALSE(refuses(start + "n + 1>"));
  EXPECT_TRUE(refuses(start + "m + 1>"));
}

TEST_F(Schedules, TheVerifierWantsEachAxisOnce) {
  plan<PointwiseSchedule>(emit.map(Exp, input({4, 4})));
  auto pointwise = [](StringRef nest) {
    return format("pointwise<nest <{0}>, piece 1, across [], grain 1>", nest);
  };
  EXPECT_FALSE(refuses(pointwise("outer [1], inner [0], lanes 1")));
  EXPECT_TRUE(refuses(pointwise("outer [], inner [1], lanes 1")));
  EXPECT_TRUE(refuses(pointwise("outer [0], inner [2], lanes 1")));
  EXPECT_TRUE(refuses(pointwise("outer [0], inner [1], lanes 3")));
}

TEST(Tiles, RowsMoveOnlyIfBothLastTilesBecomeShort) {
  for (Tile tile : {Tile{6, 2}, Tile{6, 4}, Tile{8, 1}, Tile{4, 3}, Tile{1, 4}}) {
    int64_t height = shortTileRows(tile);
    for (int64_t rows = 0; rows < 40; ++rows) {
      int64_t rest = rows % tile.rows;
      bool pays = rows > tile.rows && rest > 0 && tile.rows + rest <= 2 * height;
      EXPECT_EQ(rowsMovedToLastTile(tile, rows), pays ? tile.rows - height : 0) << rows;
    }
  }
}

} // namespace
} // namespace glassine
