#ifndef GLASSINE_STEP_OPS_TD
#define GLASSINE_STEP_OPS_TD

include "Dialect.td"
include "ops/Schedules.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"

// The ops that planning makes: the step program in the graph's body, and the kernels it launches.

class Gl_BufferOp<string mnemonic> : Gl_Op<mnemonic, [OpAsmOpInterface]> {
  let results = (outs Gl_Buffer:$result);
  let extraClassDeclaration = [{
    void getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), ::glassine::identifierOf(getResult()));
    }
  }];
}

def Gl_WeightsOp : Gl_BufferOp<"weights"> {
  let summary = "a constant, as it lies in the weights file";
  let arguments = (ins StrAttr:$name, Gl_Recipe:$recipe);
  let assemblyFormat = "$name `(` $recipe `)` attr-dict `:` qualified(type($result))";
}

def Gl_AllocOp : Gl_BufferOp<"alloc"> {
  let summary = "`count` elements: an output's if it is returned, else temporary";
  let description = [{
    `live` is the first and last numbered step that needs the contents. An output with `past` is a
    cache: it starts as a copy of that input, which it extends or updates along `axis`. The caller
    may give the two the same memory.
  }];
  let arguments = (ins StrAttr:$name, Gl_DimAttr:$count, OptionalAttr<DenseI64ArrayAttr>:$live,
                       Optional<Gl_Buffer>:$past, OptionalAttr<SI64Attr>:$axis);
  let assemblyFormat = [{
    $name $count (`live` $live^)? (`extends` $past^ `along` $axis `of` qualified(type($past)))?
    attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Gl_CapacityOp : Gl_Op<"capacity"> {
  let summary = "defines a symbol as the positions that the caller's caches have room for, or 0";
  let arguments = (ins Gl_DimAttr:$symbol);
  let assemblyFormat = "$symbol attr-dict";
}

def Gl_LaunchOp : Gl_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a kernel";
  let description = [{
    Steps share kernels, so whatever names the user's model is here: the location has the nodes,
    `reads` and `writes` the tensors, and `checks` the kernel's failures in the order of its body.
    With `copies_past`, it fills a cache from its input, and a run that has both in the same
    memory leaves the step out.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Gl_Buffer>:$buffers, StrAttr:$name,
                       TypedArrayAttrBase<Gl_PlacedAttr, "tensors">:$reads,
                       TypedArrayAttrBase<Gl_PlacedAttr, "tensors">:$writes,
                       TypedArrayAttrBase<Gl_CheckAttr, "checks">:$checks, UnitAttr:$copies_past);
  let assemblyFormat = [{
    $name $kernel `(` $buffers `)` (`copies_past` $copies_past^)? `reads` $reads `writes` $writes
    `checks` $checks attr-dict `:` qualified(type($buffers))
  }];
}

def Gl_InvokeOp : Gl_Op<"invoke"> {
  let summary = "a `gl.call` on dense buffers, whose tensors have the types in `signature`";
  let description = "`reads` counts among the buffers, and `writes` among the results.";
  let arguments = (ins StrAttr:$name, StrAttr:$routine, Variadic<Gl_Buffer>:$buffers,
                       Gl_DimsAttr:$integers, StrArrayAttr:$texts, Gl_DimsAttr:$symbols,
                       TypeAttrOf<FunctionType>:$signature,
                       TypedArrayAttrBase<Gl_PlacedAttr, "tensors">:$reads,
                       TypedArrayAttrBase<Gl_PlacedAttr, "tensors">:$writes);
  let results = (outs Variadic<Gl_Buffer>:$results);
  let assemblyFormat = [{
    $name $routine `(` $buffers `)` $integers $texts `defines` $symbols `as` $signature
    `reads` $reads `writes` $writes attr-dict `:` functional-type($buffers, $results)
  }];
  let hasVerifier = 1;
}

def Gl_HookPointOp : Gl_Op<"hook_point"> {
  let summary = "lets hooks see the arguments or the results of a branch or a loop";
  let arguments = (ins StrAttr:$name, Variadic<Gl_Buffer>:$buffers,
                       TypedArrayAttrBase<Gl_PlacedAttr, "tensors">:$writes);
  let assemblyFormat = [{
    $name `(` $buffers `)` `writes` $writes attr-dict (`:` qualified(type($buffers))^)?
  }];
  let hasVerifier = 1;
}

def Gl_KernelOp : Gl_Op<"kernel", [IsolatedFromAbove, Symbol, SingleBlock, NoTerminator]> {
  let summary = "fused graph ops between loads and stores of the block's buffers";
  let description = [{
    `schedule` gives its kind and its loops. `fma` lets a product and a sum round once.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, ScheduleInterface:$schedule, UnitAttr:$fma);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$sym_name $schedule (`fma` $fma^)? attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def Gl_LoadOp : Gl_Op<"load", [HasParent<"KernelOp">, OpAsmOpInterface]> {
  let description = "With `transformed`, the panels are for Winograd's method.";
  let arguments = (ins Gl_Buffer:$buffer, AnyAttrOf<[Gl_LayoutAttr, Gl_PanelsAttr]>:$layout,
                       OptionalAttr<PatchAttr>:$transformed);
  let results = (outs Gl_Tensor:$result);
  let assemblyFormat = [{
    $buffer `[` $layout `]` (`transformed` $transformed^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    void getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), ::glassine::identifierOf(getResult()));
    }
  }];
}

def Gl_StoreOp : Gl_Op<"store", [HasParent<"KernelOp">]> {
  let description = [{
    With `extreme`, which is min or max, all of a float32 tensor is reduced into the one element at
    the layout's offset, along with what that element holds already.
  }];
  let arguments = (ins Gl_Tensor:$value, Gl_Buffer:$buffer, Gl_LayoutAttr:$layout,
                       OptionalAttr<Gl_Reduction>:$extreme);
  let assemblyFormat = [{
    ($extreme^)? $value `to` $buffer `[` qualified($layout) `]` attr-dict
    `:` qualified(type($value)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

#endif
