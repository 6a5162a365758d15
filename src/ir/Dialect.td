#ifndef GLASSINE_DIALECT_TD
#define GLASSINE_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinLocationAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Gl_Dialect : Dialect {
  let name = "gl";
  let cppNamespace = "::glassine";
  let summary = "ONNX models, from the imported graph to the loads and stores of its kernels";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// The bytes behind this context's `#gl.stored` constants.
    ConstantStore store;
    /// The functions behind its calls of custom ops.
    CustomOps customOps;

  private:
    void registerFlowOps();
    void registerGraphOps();
    void registerStepOps();
    void registerLoopOps();

  public:
  }];
}

class Gl_Op<string mnemonic, list<Trait> traits = []> : Op<Gl_Dialect, mnemonic, traits>;

//===--- Enumerations -----------------------------------------------------------------------===//

/// Each case is spelled as its name in snake case.
class Gl_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::glassine";
}

// ScalarFn.h has the types of each function; interp/Scalar.h has its meaning.
def Gl_ScalarFn : Gl_Enum<"ScalarFn", "scalar function", [
  ["Cast", "cast"], ["BitCast", "bit_cast"], ["Select", "select"],
  ["Quantize", "quantize"], ["Dequantize", "dequantize"],
  ["Neg", "neg"], ["Abs", "abs"], ["Sign", "sign"],
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"], ["Mod", "mod"], ["Rem", "rem"],
  ["Pow", "pow"], ["Min", "min"], ["Max", "max"],
  ["Equal", "equal"], ["Less", "less"], ["LessEqual", "less_equal"], ["IsNaN", "is_nan"],
  ["Not", "not"], ["And", "and"], ["Or", "or"], ["Xor", "xor"],
  ["ShiftLeft", "shift_left"], ["ShiftRight", "shift_right"],
  ["Floor", "floor"], ["Ceil", "ceil"], ["Round", "round"], ["Sqrt", "sqrt"],
  ["Exp", "exp"], ["Expm1", "expm1"], ["Log", "log"], ["Log1p", "log1p"], ["Erf", "erf"],
  ["Sin", "sin"], ["Cos", "cos"], ["Tan", "tan"],
  ["Asin", "asin"], ["Acos", "acos"], ["Atan", "atan"],
  ["Sinh", "sinh"], ["Cosh", "cosh"], ["Tanh", "tanh"],
  ["Asinh", "asinh"], ["Acosh", "acosh"], ["Atanh", "atanh"],
  ["Sigmoid", "sigmoid"], ["Gelu", "gelu"], ["GeluTanh", "gelu_tanh"]
]>;

def Gl_Reduction : Gl_Enum<"Reduction", "reduction", [
  ["Sum", "sum"], ["Mean", "mean"], ["Product", "product"], ["Min", "min"], ["Max", "max"]
]>;

// ops/Dots.h has the types of each kind, and says what it does.
def Gl_DotKind : Gl_Enum<"DotKind", "dot product", [
  ["Fma", "fma"], ["Bf16Pairs", "bf16_pairs"], ["U8Quads", "u8_quads"], ["S8Quads", "s8_quads"],
  ["ShortSums", "short_sums"], ["S16Pairs", "s16_pairs"], ["S16", "s16"],
  ["SwappedQuads", "swapped_quads"], ["SwappedShortSums", "swapped_short_sums"]
]>;

// Packed rows are copies in scratch memory. A convolution's run through the channels of each tap
// or, if they are planar, through the taps of each channel.
def Gl_RowSource : Gl_Enum<"RowSource", "where a tile reads its rows", [
  ["InPlace", "in_place"], ["Packed", "packed"], ["Planar", "planar"]
]>;

def Gl_Relation : Gl_Enum<"Relation", "relation between two dims", [
  ["Equal", "equal"], ["NotEqual", "not_equal"], ["AtMost", "at_most"]
]>;

def Gl_CheckKind : Gl_Enum<"CheckKind", "failure inside a kernel", [
  ["DivisionByZero", "division_by_zero"], ["IndexOutOfRange", "index_out_of_range"]
]>;

//===--- Types ------------------------------------------------------------------------------===//

def DTypeParam : AttrOrTypeParameter<"::glassine::DType", "element type">;
def DimParam : AttrOrTypeParameter<"::glassine::Dim", "dim">;
def DimsParam : AttrOrTypeParameter<"::glassine::OwnedDims", "dims"> {
  let cppAccessorType = "::llvm::ArrayRef<::glassine::Dim>";
  let cppStorageType = "::glassine::Shape";
}
defvar IntegersParam = ArrayRefParameter<"int64_t">;

def Gl_Tensor : TypeDef<Gl_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a tensor value, whose axes are always in ONNX's order";
  let parameters = (ins DimsParam:$shape, DTypeParam:$dtype);
  let assemblyFormat = "`<` custom<ShapeAndDType>($shape, $dtype) `>`";
  let extraClassDeclaration = [{
    int64_t getRank() const { return static_cast<int64_t>(getShape().size()); }
    /// The type as errors show it: "float32[batch, seq, 384]".
    std::string describe() const;
  }];
}

def Gl_Buffer : TypeDef<Gl_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "flat memory";
  let parameters = (ins DTypeParam:$dtype);
  let assemblyFormat = "`<` custom<DType>($dtype) `>`";
}

//===--- Shapes -----------------------------------------------------------------------------===//

class Gl_Attr<string name, string attrMnemonic> : AttrDef<Gl_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Gl_DimAttr : Gl_Attr<"Dim", "dim"> {
  let parameters = (ins DimParam:$value);
  let assemblyFormat = "`<` custom<Dim>($value) `>`";
  let returnType = "::glassine::Dim";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::glassine::DimAttr::get($_builder.getContext(), $0)";
}

def Gl_DimsAttr : Gl_Attr<"Dims", "dims"> {
  let parameters = (ins DimsParam:$value);
  let assemblyFormat = "`<` custom<Dims>($value) `>`";
  let returnType = "::llvm::ArrayRef<::glassine::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::glassine::DimsAttr::get($_builder.getContext(), $0)";
}

def Gl_WindowAttr : Gl_Attr<"Window", "window"> {
  let summary = "a window that slides over the spatial axes";
  let description = [{
    Tap `t` of output `o` reads input `o * stride + t * dilation - before`. `after` only decides how
    many outputs there are, and is negative where the last inputs go unread.
  }];
  let parameters = (ins IntegersParam:$size, IntegersParam:$strides, IntegersParam:$dilations,
                        DimsParam:$before, DimsParam:$after);
  let assemblyFormat = [{
    `<` `size` custom<Integers>($size) `strides` custom<Integers>($strides)
    `dilations` custom<Integers>($dilations) `pad` custom<Dims>($before) custom<Dims>($after) `>`
  }];
}

def Gl_PortAttr : Gl_Attr<"Port", "port"> {
  let summary = "an input or output of the model";
  let description = "`notation` is ONNX's for a sequence, optional or map, whose type says less.";
  let parameters = (ins StringRefParameter<>:$name, "::glassine::TensorType":$type,
                        StringRefParameter<"", "\"\"">:$notation);
  let assemblyFormat = "`<` $name `:` $type (`as` $notation^)? `>`";
}

//===--- Origins ----------------------------------------------------------------------------===//

def Gl_NodeAttr : Gl_Attr<"Node", "node"> {
  let summary = "an ONNX node";
  let description = [{
    `position` is its place in the order of execution. `module` is a dotted path and `source` a
    file and line, or empty where the exporter left none.
  }];
  let parameters = (ins "int64_t":$position, StringRefParameter<>:$op, StringRefParameter<>:$name,
                        StringRefParameter<"", "\"\"">:$module,
                        StringRefParameter<"", "\"\"">:$source);
  let assemblyFormat = "`<` $position $op $name (`in` $module^)? (`at` $source^)? `>`";
}

def Gl_OriginAttr : LocationAttrDef<Gl_Dialect, "Origin"> {
  let mnemonic = "origin";
  let summary = "the nodes that an op came from, and the ONNX tensors that its result equals";
  let description = "Both lists nest once they are long: read and build them through Origin.h.";
  let parameters = (ins "::mlir::ArrayAttr":$nodes, "::mlir::ArrayAttr":$tensors);
  let assemblyFormat = "`<` $nodes `is` $tensors `>`";
}

//===--- Constants --------------------------------------------------------------------------===//
// A recipe is a flat sequence of elements. Constant.h gives it a shape, and builds the lazy kinds.

def Gl_InlineAttr : Gl_Attr<"Inline", "inline"> {
  let summary = "a few elements, held in the IR";
  let parameters = (ins DTypeParam:$dtype, StringRefParameter<>:$bytes);
  let hasCustomAssemblyFormat = 1;
}

def Gl_StoredAttr : Gl_Attr<"Stored", "stored"> {
  let summary = "elements at a byte offset of one of the constant store's sources";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$count, DTypeParam:$dtype,
                        StringRefParameter<>:$source, "int64_t":$offset);
  let assemblyFormat = "`<` $name `,` $count custom<DType>($dtype) `in` $source `at` $offset `>`";
}

def Gl_StridedAttr : Gl_Attr<"Strided", "strided"> {
  let summary = "a strided view of another recipe, in row-major order";
  let parameters = (ins "::mlir::Attribute":$source, "int64_t":$offset, IntegersParam:$shape,
                        IntegersParam:$strides);
  let assemblyFormat = [{
    `<` $source `at` $offset `shape` custom<Integers>($shape)
    `strides` custom<Integers>($strides) `>`
  }];
}

def Gl_MappedAttr : Gl_Attr<"Mapped", "mapped"> {
  let summary = "a scalar function of equally long recipes";
  let parameters = (ins EnumParameter<Gl_ScalarFn>:$fn, DTypeParam:$dtype,
                        ArrayRefParameter<"::mlir::Attribute">:$operands);
  let assemblyFormat = "`<` custom<DType>($dtype) $fn `(` $operands `)` `>`";
}

def Gl_JoinedAttr : Gl_Attr<"Joined", "joined"> {
  let summary = "recipes one after another";
  let parameters = (ins ArrayRefParameter<"::mlir::Attribute">:$parts);
  let assemblyFormat = "`<` $parts `>`";
}

def Gl_PatchedAttr : Gl_Attr<"Patched", "patched"> {
  let summary = "another recipe, with a few equally long stretches replaced";
  let description = "`starts` is int64 and ascends. `patches` has the stretches one after another.";
  let parameters = (ins "::mlir::Attribute":$source, "::mlir::Attribute":$starts,
                        "::mlir::Attribute":$patches);
  let assemblyFormat = "`<` $source `at` $starts `with` $patches `>`";
}

def Gl_Recipe : AnyAttrOf<[Gl_InlineAttr, Gl_StoredAttr, Gl_StridedAttr, Gl_MappedAttr,
                           Gl_JoinedAttr, Gl_PatchedAttr], "constant recipe">;

//===--- Memory -----------------------------------------------------------------------------===//

def Gl_LayoutAttr : Gl_Attr<"Layout", "layout"> {
  let summary = "where a tensor's elements are in a buffer: offset + sum(index * stride)";
  let parameters = (ins DimParam:$offset, DimsParam:$strides);
  let assemblyFormat = "`<` custom<Dim>($offset) `,` custom<Dims>($strides) `>`";
}

def Gl_PanelsAttr : Gl_Attr<"Panels", "panels"> {
  let summary = "the packed layout of a contraction's weights";
  let description = [{
    The order is group, panel, step of the sum, column within the panel, and last the values that
    one lane of `dot` takes in a step. Each panel has `width` columns. The last panel of a group is
    padded with zeros, and so is the sum, to a multiple of `granule`. Integers are signed, and
    followed by the tables that plan/Panels.h describes.
  }];
  let parameters = (ins "int64_t":$width,
      DefaultValuedParameter<"::glassine::DotKind", "::glassine::DotKind::Fma">:$dot,
      DefaultValuedParameter<"int64_t", "1">:$granule);
  let assemblyFormat = "`<` $width (`,` struct($dot, $granule)^)? `>`";
}

def Gl_PlacedAttr : Gl_Attr<"Placed", "placed"> {
  let summary = "an ONNX tensor in one of a launch's buffers";
  let parameters = (ins StringRefParameter<>:$name, "::glassine::TensorType":$type,
                        "unsigned":$operand, "::glassine::LayoutAttr":$layout);
  let assemblyFormat = "`<` $name `:` $type `in` $operand $layout `>`";
}

def Gl_CheckAttr : Gl_Attr<"Check", "check"> {
  let summary = "a way for a launch to fail, with the shape of the failing op and an index's bound";
  let parameters = (ins EnumParameter<Gl_CheckKind>:$kind, "::glassine::NodeAttr":$node,
                        DimsParam:$shape, DimParam:$bound);
  let assemblyFormat = "`<` $kind $node custom<Dims>($shape) `,` custom<Dim>($bound) `>`";
}

#endif
