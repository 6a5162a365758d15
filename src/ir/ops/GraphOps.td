#ifndef GLASSINE_GRAPH_OPS_TD
#define GLASSINE_GRAPH_OPS_TD

include "Dialect.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The ops of the `graph` and `optimized` stages, and of the bodies of kernels.
//
// "Broadcasts" means as in NumPy, but decided by the types: each dim is the literal 1 or equals the
// result's. Where dims agree only at run time, a guard says so and a reshape changes the type.

//===--- Structure --------------------------------------------------------------------------===//

def Gl_GraphOp : Gl_Op<"graph", [IsolatedFromAbove, Symbol, SingleBlock, OpAsmOpInterface]> {
  let summary = "the model";
  let description = [{
    Its block has an argument for each input, whose dims are constants or symbols. They are tensors
    until planning, and from then on buffers that hold them dense and row-major.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypedArrayAttrBase<Gl_PortAttr, "ports">:$inputs,
                       TypedArrayAttrBase<Gl_PortAttr, "ports">:$outputs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $sym_name `inputs` $inputs `outputs` $outputs attr-dict-with-keyword $bodyRegion
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    void getAsmBlockArgumentNames(::mlir::Region &region, ::mlir::OpAsmSetValueNameFn setName) {
      for (::mlir::Value input : region.getArguments())
        setName(input, ::glassine::identifierOf(input));
    }
  }];
}

def Gl_ReturnOp : Gl_Op<"return", [Terminator]> {
  let arguments = (ins Variadic<AnyTypeOf<[Gl_Tensor, Gl_Buffer]>>:$values);
  let assemblyFormat = "($values^ `:` qualified(type($values)))? attr-dict";
}

def Gl_GuardOp : Gl_Op<"guard"> {
  let summary = "stops the run unless a relation that compilation assumed holds";
  let arguments = (ins Gl_DimAttr:$lhs, Gl_Relation:$relation, Gl_DimAttr:$rhs, StrAttr:$reason,
                       OptionalAttr<SI64Attr>:$guess);
  let assemblyFormat = "$lhs $relation $rhs $reason (`guess` $guess^)? attr-dict";
}

def Gl_ReadDimOp : Gl_Op<"read_dim"> {
  let summary = "defines a symbol, for the ops after it, as one element of an int64 tensor";
  let description = "`element` counts row-major in a tensor, and from the start in a buffer.";
  let arguments = (ins AnyTypeOf<[Gl_Tensor, Gl_Buffer]>:$source, Gl_DimAttr:$element,
                       Gl_DimAttr:$symbol);
  let assemblyFormat = "$symbol `=` $source `at` $element attr-dict `:` qualified(type($source))";
  let hasVerifier = 1;
}

/// An op that makes one tensor, which prints under its ONNX name.
class Gl_TensorOp<string mnemonic, list<Trait> traits = []>
    : Gl_Op<mnemonic, [NoMemoryEffect, OpAsmOpInterface] # traits> {
  let results = (outs Gl_Tensor:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    void getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), ::glassine::identifierOf(getResult()));
    }
  }];
  string resultFormat = " attr-dict `:` qualified(type($result))";
  string signatureFormat = " attr-dict `:` functional-type(operands, results)";
}

//===--- Sources ----------------------------------------------------------------------------===//

def Gl_ConstantOp : Gl_TensorOp<"constant"> {
  let arguments = (ins Gl_Recipe:$recipe);
  let assemblyFormat = "`(` $recipe `)`" # resultFormat;
}

def Gl_DimsOp : Gl_TensorOp<"dims"> {
  let summary = "an int64 tensor whose row-major elements are dims";
  let arguments = (ins Gl_DimsAttr:$values);
  let assemblyFormat = "$values" # resultFormat;
}

def Gl_IotaOp : Gl_TensorOp<"iota"> {
  let summary = "an int64 tensor of each element's index along `axis`";
  let arguments = (ins SI64Attr:$axis);
  let assemblyFormat = "$axis" # resultFormat;
}

//===--- Elementwise ------------------------------------------------------------------------===//

def Gl_MapOp : Gl_TensorOp<"map"> {
  let summary = "a scalar function of operands that broadcast";
  let arguments = (ins Gl_ScalarFn:$fn, Variadic<Gl_Tensor>:$inputs);
  let assemblyFormat = "$fn `(` $inputs `)`" # signatureFormat;
}

// The operands of the next two broadcast, so the shapes of `scale` and `zero` give their axis.

def Gl_QuantizeOp : Gl_TensorOp<"quantize"> {
  let summary = "round(input / scale) + zero, saturated to the integer type of `zero`";
  let description = "`input` and `scale` are float32. Ties go to even, and NaN to the lowest value.";
  let arguments = (ins Gl_Tensor:$input, Gl_Tensor:$scale, Gl_Tensor:$zero);
  let assemblyFormat = "$input `scale` $scale `zero` $zero" # signatureFormat;
}

def Gl_DequantizeOp : Gl_TensorOp<"dequantize"> {
  let summary = "(input - zero) * scale, in float32";
  let arguments = (ins Gl_Tensor:$input, Gl_Tensor:$scale, Gl_Tensor:$zero);
  let assemblyFormat = "$input `scale` $scale `zero` $zero" # signatureFormat;
}

//===--- Movement ---------------------------------------------------------------------------===//

def Gl_ReshapeOp : Gl_TensorOp<"reshape"> {
  let summary = "the same row-major elements; a guard covers counts that are not visibly equal";
  let description = "With `same_axes`, guards say that each axis keeps its extent under a new name.";
  let arguments = (ins Gl_Tensor:$input, UnitAttr:$same_axes);
  let assemblyFormat = "(`same_axes` $same_axes^)? $input" # signatureFormat;
}

def Gl_TransposeOp : Gl_TensorOp<"transpose"> {
  let summary = "result axis `i` is input axis `permutation[i]`";
  let arguments = (ins Gl_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$input $permutation" # signatureFormat;
}

def Gl_BroadcastOp : Gl_TensorOp<"broadcast"> {
  let arguments = (ins Gl_Tensor:$input);
  let assemblyFormat = "$input" # signatureFormat;
}

def Gl_SliceOp : Gl_TensorOp<"slice"> {
  let summary = "index `i` of each axis is the input's `start + i * step`, which is in range";
  let arguments = (ins Gl_Tensor:$input, Gl_DimsAttr:$starts, DenseI64ArrayAttr:$steps);
  let assemblyFormat = "$input `from` $starts `by` $steps" # signatureFormat;
}

def Gl_ConcatOp : Gl_TensorOp<"concat"> {
  let arguments = (ins Variadic<Gl_Tensor>:$inputs, SI64Attr:$axis);
  let assemblyFormat = "$inputs `along` $axis" # signatureFormat;
}

def Gl_PadOp : Gl_TensorOp<"pad"> {
  let summary = "surrounds the input with a rank-0 value; a negative amount crops";
  let arguments = (ins Gl_Tensor:$input, Gl_Tensor:$fill, Gl_DimsAttr:$before, Gl_DimsAttr:$after);
  let assemblyFormat = "$input `with` $fill $before $after" # signatureFormat;
}

def Gl_GatherOp : Gl_TensorOp<"gather"> {
  let summary = "picks one element of `data` for each element of the result";
  let description = [{
    Axis `d` of `data` takes its index from result axis `axes[d]`, which is no longer than it. Where
    that is -1, it takes it from the next of `indices`: int32 or int64 tensors that broadcast to the
    result. A negative index counts from the end, and one out of range fails the run.
  }];
  let arguments = (ins Gl_Tensor:$data, Variadic<Gl_Tensor>:$indices, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$data `[` $indices `]` $axes" # signatureFormat;
}

def Gl_ScatterOp : Gl_TensorOp<"scatter"> {
  let summary = "`data`, after each of `updates` in turn has replaced or joined one of its elements";
  let description = [{
    That is the element that a gather with the shape of `updates` would pick. A narrow type cannot
    be joined.
  }];
  let arguments = (ins OptionalAttr<Gl_Reduction>:$kind, Gl_Tensor:$data, Gl_Tensor:$updates,
                       Variadic<Gl_Tensor>:$indices, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "($kind^)? $updates `into` $data `[` $indices `]` $axes" # signatureFormat;
}

def Gl_UpdateSliceOp : Gl_TensorOp<"update_slice"> {
  let summary = "along `axis`, the first `kept` slices of `data`, then `updates`, then zeros";
  let description = [{
    This extends a cache in which each sequence has a length of its own. `kept` is int64, and
    broadcasts to the result with extent 1 along `axis`. No op after it may depend on the zeros,
    since a run that updates `data` in place leaves those slices as they were.
  }];
  let arguments = (ins Gl_Tensor:$data, Gl_Tensor:$updates, Gl_Tensor:$kept, SI64Attr:$axis);
  let assemblyFormat = "$updates `into` $data `after` $kept `along` $axis" # signatureFormat;
}

//===--- Over axes --------------------------------------------------------------------------===//
// `axes` are sorted and distinct. Sums of 16-bit floats are kept in float32.

def Gl_ReduceOp : Gl_TensorOp<"reduce"> {
  let summary = "the reduced axes stay, with extent 1";
  let arguments = (ins Gl_Reduction:$kind, Gl_Tensor:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$kind $input $axes" # signatureFormat;
}

def Gl_ScanOp : Gl_TensorOp<"scan"> {
  let summary = "the reduction of each element and those before it, in order and in their own type";
  let arguments = (ins Gl_Reduction:$kind, Gl_Tensor:$input, SI64Attr:$axis);
  let assemblyFormat = "$kind $input `along` $axis" # signatureFormat;
}

def Gl_SoftmaxOp : Gl_TensorOp<"softmax"> {
  let arguments = (ins Gl_Tensor:$input, DenseI64ArrayAttr:$axes, UnitAttr:$log);
  let assemblyFormat = "(`log` $log^)? $input $axes" # signatureFormat;
}

def Gl_NormOp : Gl_TensorOp<"norm"> {
  let summary = "d / sqrt(mean(d * d) + epsilon), where d is x - mean(x) if `centered`, else x";
  let description = [{
    With `stepwise`, each part of that formula is rounded to the element type. With `reciprocal`
    too, d is multiplied by the rounded reciprocal of the root.
  }];
  let arguments = (ins Gl_Tensor:$input, DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
                       UnitAttr:$centered, UnitAttr:$stepwise, UnitAttr:$reciprocal);
  let assemblyFormat = "(`centered` $centered^)? (`stepwise` $stepwise^)? "
                       "(`reciprocal` $reciprocal^)? $input $axes `epsilon` $epsilon" # signatureFormat;
}

//===--- Contractions and windows -----------------------------------------------------------===//
// The operands of a product have the type of its result, with two exceptions. The weights of a
// float32 product may be 16-bit floats. An *integer product* has two `zeros`, and each of its
// operands is int8 or uint8. It sums (lhs - zeros[0]) * (rhs - zeros[1]) in int32. The zero points
// have their operands' types, and broadcast to the result: the first is the same along a row, and
// the second down a column. A convolution has one for its input, and one for each output channel.

def Gl_MatMulOp : Gl_TensorOp<"matmul"> {
  let summary = "[..., m, k] by [..., k, n], where the leading axes broadcast";
  let arguments = (ins Gl_Tensor:$lhs, Gl_Tensor:$rhs, Variadic<Gl_Tensor>:$zeros);
  let assemblyFormat = "$lhs `,` $rhs (`zeros` $zeros^)?" # signatureFormat;
}

def Gl_BlockMatMulOp : Gl_TensorOp<"block_matmul"> {
  let summary = "float32 [..., k] by constant weights that are quantised in blocks along k";
  let description = [{
    `codes` is uint8 [n, blocks, bytes of a block]. Its bytes hold unsigned numbers of `bits` bits,
    lowest first, and the last block may reach past k. A weight is (code - zero) * scale in float32.
    `scales` is [n, blocks], and `zeros` is uint8 of that shape or of rank 0. With `may_round`, the
    model allows `lhs` to be rounded to 8 bits, with a scale for each block.
  }];
  let arguments = (ins Gl_Tensor:$lhs, Gl_Tensor:$codes, Gl_Tensor:$scales, Gl_Tensor:$zeros,
                       SI64Attr:$bits, UnitAttr:$may_round);
  let assemblyFormat = "$lhs `,` $codes `bits` $bits `scales` $scales `zeros` $zeros "
                       "(`may_round` $may_round^)?" # signatureFormat;
}

def Gl_AttentionOp : Gl_TensorOp<"attention", [IsolatedFromAbove, AttrSizedOperandSegments]> {
  let summary = "weigh(softmax(score(queries * keys))) * values, with the softmax on the last axis";
  let description = [{
    The products are those of `gl.matmul`. Each region has only elementwise ops, and maps its first
    argument to a tensor of the same shape. Its other arguments are `extras`. `decode_keys` and
    `decode_values` turn those operands into the op's own type, as an int8 cache needs. `score`
    makes the input of the softmax from the first product, as by a scale and a mask. `weigh` makes
    the left operand of the second product from the softmax.

    `visible` is empty, or gives each query's first and last key as int64 [..., queries, 1]. The
    regions give no weight to any other key, so those need not be visited. A query whose last key is
    before its first may weigh them all.
  }];
  let arguments = (ins Gl_Tensor:$queries, Gl_Tensor:$keys, Gl_Tensor:$values,
                       Variadic<Gl_Tensor>:$extras, Variadic<Gl_Tensor>:$visible);
  let regions = (region SizedRegion<1>:$decode_keys, SizedRegion<1>:$decode_values,
                        SizedRegion<1>:$score, SizedRegion<1>:$weigh);
  let assemblyFormat = "$queries `,` $keys `,` $values `with` `(` $extras `)` "
                       "(`visible` $visible^)?" # signatureFormat #
                       " `decode_keys` $decode_keys `decode_values` $decode_values"
                       " `score` $score `weigh` $weigh";
}

def Gl_ConvOp : Gl_TensorOp<"conv"> {
  let summary = "[n, c, spatial...] by [m, c / groups, window...], without bias";
  let description = "The padding holds the input's zero point, or else 0.";
  let arguments = (ins Gl_Tensor:$input, Gl_Tensor:$weights, Variadic<Gl_Tensor>:$zeros,
                       Gl_WindowAttr:$window, SI64Attr:$groups);
  let assemblyFormat = "$input `,` $weights $window `groups` $groups (`zeros` $zeros^)?" #
                       signatureFormat;
}

def Gl_PoolOp : Gl_TensorOp<"pool"> {
  let summary = "the sum or maximum of each window of [n, c, spatial...], leaving out padding";
  let arguments = (ins Gl_Reduction:$kind, Gl_Tensor:$input, Gl_WindowAttr:$window);
  let assemblyFormat = "$kind $input $window" # signatureFormat;
}

#endif
