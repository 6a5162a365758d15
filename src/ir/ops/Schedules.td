#ifndef GLASSINE_SCHEDULES_TD
#define GLASSINE_SCHEDULES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

// A schedule is all that the planner has chosen for a kernel's loops. There is one attribute for
// each kind of kernel in plan/kinds/Kinds.def.

def Schedule_Dialect : Dialect {
  let name = "schedule";
  let cppNamespace = "::glassine";
  let summary = "the loops that the planner has chosen for each kernel";
  let useDefaultAttributePrinterParser = 1;
}

def ScheduleInterface : AttrInterface<"Schedule"> {
  let cppNamespace = "::glassine";
  let methods = [
    InterfaceMethod<"Whether the generator of this kind can follow it for the kernel.",
                    "bool", "fits", (ins "const ::glassine::KernelForm &":$kernel)>,
    InterfaceMethod<"Whether the loops finish all reads at a position before they write there.",
                    "bool", "mayRunInPlace">,
    InterfaceMethod<"How many consecutive units of work make one task for a thread.",
                    "::glassine::Dim", "getGrain">
  ];
}

//===--- Parameters -------------------------------------------------------------------------===//

class Parsed<string type, string stem> : AttrOrTypeParameter<type, ""> {
  let parser = "::glassine::parseWith<" # type # ">($_parser, ::glassine::parse" # stem # ")";
  let printer = "::glassine::print" # stem # "($_printer, $_self)";
}
def SizeParam : Parsed<"::glassine::Dim", "Dim">;
def TileParam : Parsed<"::glassine::Tile", "Tile">;
def AxesParam : ArrayRefParameter<"int64_t"> {
  let parser = "::glassine::parseWith<::llvm::SmallVector<int64_t>>($_parser, "
               "::glassine::parseIntegers)";
  let printer = "::glassine::printIntegers($_printer, $_self)";
}

/// An attribute that prints each parameter after its name: `<lanes 8, pixels 4>`.
class Named<string name, dag params, list<Trait> traits = []>
    : AttrDef<Schedule_Dialect, name, traits> {
  let parameters = params;
  let assemblyFormat = "`<` " # !interleave(
      !foreach(i, !range(!size(params)),
               "`" # !getdagname(params, i) # "` $" # !getdagname(params, i)), " `,` ") # " `>`";
}

def NestAttr : Named<"Nest", (ins AxesParam:$outer, AxesParam:$inner, "int64_t":$lanes)> {
  let mnemonic = "nest";
  let summary = "two loops, each over some axes, of which the inner advances a vector at a time";
}

def PatchAttr : Named<"Patch", (ins AxesParam:$outputs, AxesParam:$taps)> {
  let mnemonic = "patch";
  let summary = "Winograd's F(outputs, taps) for each spatial axis, where F(1, 1) is a plain sum";
  let description = "A longer window is cut into parts of `taps`, whose products are added up.";
}

class Schedule<string kind, dag params>
    : Named<kind # "Schedule", !con(params, (ins SizeParam:$grain)), [ScheduleInterface]> {
  let mnemonic = !tolower(kind);
  let cppClassName = kind # "Schedule";
  /// A C++ condition on the parameters and on `kernel`.
  code fits = ?;
  bit mayRunInPlace = 1;
  let extraClassDeclaration = "bool fits(const KernelForm &kernel) const;\n"
      "bool mayRunInPlace() const { return " # !if(mayRunInPlace, "true", "false") # "; }";
  let extraClassDefinition =
      "bool $cppClass::fits(const KernelForm &kernel) const { return " # fits # "; }";
}

//===--- Kinds that visit points ------------------------------------------------------------===//
// A unit of work is one iteration of the outer loop of `nest`, and `piece` vectors of its inner
// loop. A `piece` of 0 is the whole inner loop.

def ScalarSchedule : Schedule<"Scalar", (ins NestAttr:$nest, "int64_t":$piece, AxesParam:$row)> {
  let summary = "textbook loops for any op; a rowwise one sweeps its axes in the order `row`";
  // Partial sums are kept in the result.
  let mayRunInPlace = 0;
  let fits = [{
    !kernel.has<AttentionOp>() && kernel.panelWidth == 0 && getNest().getLanes() == 1 &&
    kernel.visitsRows(getNest(), getPiece()) && kernel.isRow(getRow()) &&
    (!kernel.has<ScatterOp>() || (getPiece() == 0 && kernel.scattersInOrder(getNest(), getGrain())))
  }];
}

def PointwiseSchedule : Schedule<"Pointwise",
    (ins NestAttr:$nest, "int64_t":$piece, AxesParam:$across)> {
  let summary = "elementwise ops, gathers, padding and copies";
  let description = [{
    `across` is empty, or the last axes of the outer loop, along which some operand is contiguous.
    A unit then takes a vector's length of those too, and transposes such operands in blocks.
  }];
  let fits = [{
    !kernel.anchor && kernel.visitsRows(getNest(), getPiece()) &&
    (getAcross().empty() || (getNest().getLanes() > 1 && getPiece() > 0 &&
                             getAcross() == getNest().getOuter().take_back(getAcross().size())))
  }];
}

def RowwiseSchedule : Schedule<"Rowwise", (ins NestAttr:$nest, "int64_t":$piece, NestAttr:$row)> {
  let summary = "`nest` visits the rows and `row` sweeps one; at most one of them has vectors";
  let fits = [{
    kernel.has<ReduceOp, SoftmaxOp, NormOp>() && kernel.visitsRows(getNest(), getPiece()) &&
    kernel.isRow(axesOf(getRow())) && isLaneCount(getRow().getLanes()) &&
    (getNest().getLanes() == 1 || getRow().getLanes() == 1)
  }];
}

def ScanSchedule : Schedule<"Scan", (ins NestAttr:$nest, "int64_t":$piece)> {
  let summary = "each lane keeps the running total of one row";
  let fits = "kernel.has<ScanOp>() && kernel.visitsRows(getNest(), getPiece())";
}

def ScatterSchedule : Schedule<"Scatter", (ins NestAttr:$nest)> {
  let summary = "`nest` visits the updates, which one task applies in order";
  let fits = [{
    kernel.has<ScatterOp>() && kernel.visitsRows(getNest(), 0) &&
    kernel.scattersInOrder(getNest(), getGrain())
  }];
}

//===--- Kinds with register tiles ----------------------------------------------------------===//
// A `tile` is rows by vectors of accumulators. An iteration of the loop that sums into it makes
// `unrolling` steps.

def ChannelwiseSchedule : Schedule<"Channelwise",
    (ins "int64_t":$lanes, "int64_t":$pixels, "int64_t":$columns, "bool":$unrolled,
         "bool":$stream)> {
  let summary = "a tile is `pixels` neighbours along the last axis by one vector of channels";
  let description = [{
    `columns` taps along the last axis are straight-line code. With `unrolled`, all taps are. With
    `stream`, a tile fetches the memory that later ones will read and write.
  }];
  let fits = [{
    kernel.anchor && (isChannelwise(kernel.anchor) || hasSmallGroups(kernel.anchor)) &&
    kernel.panelWidth == 0 && isLaneCount(getLanes()) &&
    getLanes() >= groupSizesOf(kernel.anchor).outputs && isSmall(getPixels()) &&
    (getColumns() == 1 || getColumns() == windowOf(kernel.anchor).getSize().back())
  }];
}

def ContractionSchedule : Schedule<"Contraction",
    (ins TileParam:$tile, "int64_t":$lanes, "int64_t":$unrolling, "::glassine::DotKind":$dot,
         "::glassine::RowSource":$rows, "bool":$row_sums, "bool":$convert_panels, "bool":$prefetch,
         "bool":$stream, "bool":$short_tiles, "bool":$epilogue_loop,
         "int64_t":$row_panels, SizeParam:$block)> {
  let summary = "a unit is a panel of columns by a block of `block` tiles of rows";
  let description = [{
    With `row_sums`, packing also adds up each row, to correct for the weights' zero points. With
    `convert_panels`, a unit converts narrow floats once, and not in each tile's registers. With
    `prefetch`, each tile fetches a part of the next packed panel, and with `stream`, the memory
    that later tiles will read and write. With `short_tiles`, the last rows have a lower tile of
    their own. With `epilogue_loop`, a tile goes to scratch memory and a loop applies the epilogue.
    If `row_panels` is not 0, a product that has a single row multiplies it by that many panels at
    once, which it never copies.
  }];
  let fits = [{
    kernel.anchor && isContraction(kernel.anchor) && kernel.takesTile(getTile(), getLanes()) &&
    kernel.takesDot(getDot(), getUnrolling(), getRows()) && kernel.isSize(getBlock()) &&
    !kernel.transformed && (getRowPanels() == 0 || isSmall(getRowPanels())) &&
    (!getRowSums() || (isIntegerProduct(kernel.anchor) && getRows() != RowSource::InPlace)) &&
    (!getConvertPanels() || getDot() == DotKind::Fma) &&
    (kernel.panelWidth != 0 ||
     (!getPrefetch() && (getRowPanels() == 0 || kernel.mayReadPanelsInPlace())))
  }];
}

def BlockwiseSchedule : Schedule<"Blockwise",
    (ins TileParam:$tile, "int64_t":$lanes, "::glassine::DotKind":$dot, "int64_t":$block)> {
  let summary = "a unit is a panel of quantised weights by a block of `block` tiles of rows";
  let description = "Unless `dot` is `fma`, all rows are first rounded to int8, once.";
  let fits = [{
    kernel.has<BlockMatMulOp>() && kernel.panelWidth != 0 && getLanes() > 1 && getBlock() > 0 &&
    kernel.takesTile(getTile(), getLanes()) &&
    (getDot() == DotKind::Fma || mayMultiplyCodes(cast<BlockMatMulOp>(kernel.anchor), getDot()))
  }];
}

def WinogradSchedule : Schedule<"Winograd",
    (ins PatchAttr:$patch, TileParam:$tile, "int64_t":$lanes, "int64_t":$unrolling,
         "bool":$stream, "int64_t":$block, SizeParam:$shares)> {
  let summary = "each patch of outputs is made from transformed inputs and weights";
  let description = [{
    A unit is `block` tiles of patches by one of `shares` ranges of the panels. With `stream`, the
    tiles fetch the memory that the transforms after them will read and write.
  }];
  let fits = [{
    kernel.has<ConvOp>() && suitsWinograd(cast<ConvOp>(kernel.anchor)) &&
    kernel.transformed == getPatch() && kernel.takesPatch(getPatch()) &&
    kernel.takesTile(getTile(), getLanes()) && divides(getUnrolling(), depthOf(kernel.anchor)) &&
    isSmall(getBlock()) && kernel.isSize(getShares())
  }];
}

def AttentionSchedule : Schedule<"Attention",
    (ins TileParam:$tile, "int64_t":$lanes, "int64_t":$depth_unrolling, "int64_t":$key_unrolling,
         TileParam:$row_tile, "int64_t":$keys_per_step, SizeParam:$spans)> {
  let summary = "a unit is a panel of queries, which fill the vectors of the tile";
  let description = [{
    With fewer queries, those of all the heads that share keys are the rows of one product, and a
    unit is one of `spans` stretches of the keys. `row_tile` is then rows by vectors of values, and
    its rows are scored against `keys_per_step` keys at a time.
  }];
  // The last panel overlaps the one before, which another thread may be storing.
  let mayRunInPlace = 0;
  let fits = [{
    kernel.has<AttentionOp>() && kernel.takesTile(getTile(), getLanes()) &&
    divides(getDepthUnrolling(), depthOf(kernel.anchor)) &&
    divides(getKeyUnrolling(), shapeOf(kernel.anchor->getOperand(1)).back()) &&
    kernel.takesTile(getRowTile(), getLanes()) &&
    (getRowTile().vectors == 1 ||
     divideExactly(kernel.shape.back(), getRowTile().vectors * getLanes())) &&
    divides(getKeysPerStep(), getLanes()) && kernel.isSize(getSpans())
  }];
}

#endif
