#ifndef GLASSINE_LOOP_OPS_TD
#define GLASSINE_LOOP_OPS_TD

include "Dialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// What the `loops` stage has beside upstream's func, scf, arith, math and vector ops.
//
// Upstream's loads and stores know only an address. These also keep the tensor and the indices that
// the address stands for, as the user's model counts them; lowering drops both.

def Gl_DTypeName : StringBasedAttr<CPred<[{::llvm::isa<::mlir::StringAttr>($_self) &&
    ::glassine::dtypeFromName(::llvm::cast<::mlir::StringAttr>($_self))}]>, "element type"> {
  let returnType = "::glassine::DType";
  let convertFromStorage = "*::glassine::dtypeFromName($_self.getValue())";
  let constBuilderCall = "$_builder.getStringAttr(::glassine::nameOf($0))";
}

def Gl_ApplyOp : Gl_Op<"apply", [NoMemoryEffect]> {
  let summary = "a scalar function that no single upstream op means, on scalars or vectors";
  let description = "In registers, 16-bit floats are float32 and bools are bits. The zero point of "
                    "`quantize` is float32 too.";
  let arguments = (ins Gl_ScalarFn:$fn, Variadic<AnyType>:$inputs, Gl_DTypeName:$dtype,
                       Gl_DTypeName:$result_dtype);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $fn `(` $inputs `)` $dtype `to` $result_dtype attr-dict `:` functional-type(operands, results)
  }];
}

def Gl_DotOp : Gl_Op<"dot", [NoMemoryEffect, SameVariadicOperandSize,
                             AllTypesMatch<["sums", "result"]>]> {
  let summary = "adds one or more steps of a dot product to a vector of sums: see Dots.h";
  let description = [{
    In each step, `lefts` has one group of values, which all lanes share, and `rights` has a group
    for each lane.
  }];
  let arguments = (ins Gl_DotKind:$kind, AnyType:$sums, Variadic<AnyType>:$lefts,
                       Variadic<AnyType>:$rights);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $sums `[` $lefts `]` `[` $rights `]` attr-dict
    `:` type($sums) `[` type($lefts) `]` `[` type($rights) `]`
  }];
  let hasVerifier = 1;
}

class Gl_AccessOp<string mnemonic, list<Trait> traits>
    : Gl_Op<mnemonic, traits # [AttrSizedOperandSegments]> {
  let description = [{
    Lane `i` is the element at `offset + i * stride`, where `stride` defaults to 1, plus that lane
    of `shift` if there is one. Its indices are `indices`, plus `i` along `axis`; an index that
    varies otherwise is a vector. Lanes that `mask` turns off touch no memory; it may be one bit for
    them all. Scratch memory has no `tensor`.
  }];
  dag accessArguments = (ins Gl_Buffer:$buffer, Index:$offset, Optional<Index>:$stride,
                             Optional<AnyType>:$shift, Optional<AnyType>:$mask,
                             Variadic<AnyType>:$indices,
                             OptionalAttr<StrAttr>:$tensor, OptionalAttr<SI64Attr>:$axis);
  string accessFormat = [{
    $buffer `[` $offset `]` (`stride` $stride^)? (`shift` $shift^ `:` type($shift))?
    (`if` $mask^ `:` type($mask))? (`as` $tensor^ `` custom<Indices>($indices, type($indices)))?
    (`along` $axis^)?
    attr-dict `:` qualified(type($buffer))
  }];
}

def Gl_ReadOp : Gl_AccessOp<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "loads a scalar or a vector; lanes that are off read as zero";
  let arguments = accessArguments;
  let results = (outs AnyType:$result);
  let assemblyFormat = accessFormat # "`->` type($result)";
}

def Gl_WriteOp : Gl_AccessOp<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "stores a scalar or a vector; with `extreme`, an atomic min or max of one float";
  let arguments = !con((ins AnyType:$value), accessArguments,
                       (ins OptionalAttr<Gl_Reduction>:$extreme));
  let assemblyFormat = "($extreme^)? $value `to`" # accessFormat # "`,` type($value)";
}

def Gl_AdvanceOp : Gl_Op<"advance", [Pure]> {
  let summary = "the memory that starts `offset` elements of the result's type further on";
  let arguments = (ins Gl_Buffer:$buffer, Index:$offset);
  let results = (outs Gl_Buffer:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `]` attr-dict `:` qualified(type($buffer)) `->` qualified(type($result))
  }];
}

def Gl_PrefetchOp : Gl_Op<"prefetch"> {
  let summary = "asks for a line to be brought into the second-level cache; any offset is safe";
  let arguments = (ins Gl_Buffer:$buffer, Index:$offset);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` qualified(type($buffer))";
}

def Gl_FaultOp : Gl_Op<"fault"> {
  let summary = "records in the error slot that one of the launch's checks failed at an element";
  let arguments = (ins Gl_Buffer:$slot, SI64Attr:$check, Index:$element, I64:$value);
  let assemblyFormat = [{
    $slot `check` $check `at` $element `value` $value attr-dict `:` qualified(type($slot))
  }];
}

def Gl_NotifyOp : Gl_Op<"notify"> {
  let summary = "calls the tracer at the address `callback`, with `user`, `site` and `block`";
  let arguments = (ins Gl_Buffer:$block, SI64Attr:$site, UI64Attr:$callback, UI64Attr:$user);
  let assemblyFormat = "$block `site` $site attr-dict `:` qualified(type($block))";
}

#endif
