#ifndef GLASSINE_FLOW_OPS_TD
#define GLASSINE_FLOW_OPS_TD

include "Dialect.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The ops that the runtime carries out itself: branches, loops and calls. Only these have several
// results, and `symbols`, which they define for the ops after them. Each `label` is unique.
//
// Branches and loops stay after planning, when their tensors have become dense row-major buffers.

defvar Gl_Values = Variadic<AnyTypeOf<[Gl_Tensor, Gl_Buffer]>>;

def Gl_IfOp : Gl_Op<"if"> {
  let summary = "runs the first region if `condition` is above 0, and else the second";
  let arguments = (ins StrAttr:$label, Gl_DimAttr:$condition, Gl_DimsAttr:$symbols);
  let results = (outs Gl_Values:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $label $condition `defines` $symbols (`:` qualified(type($results))^)? attr-dict-with-keyword
    $thenRegion `else` $elseRegion
  }];
  let hasRegionVerifier = 1;
}

def Gl_LoopOp : Gl_Op<"loop"> {
  let summary = "runs its body while `condition` is above 0";
  let description = [{
    The block's arguments start as `inputs` and the symbols as `initial`. Each iteration yields their
    next values, and the last are the results. The first symbol counts the iterations.
  }];
  let arguments = (ins StrAttr:$label, Gl_Values:$inputs, Gl_DimsAttr:$symbols,
                       Gl_DimsAttr:$initial, Gl_DimAttr:$condition);
  let results = (outs Gl_Values:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $label `(` $inputs `)` `defines` $symbols `from` $initial `while` $condition
    `:` functional-type($inputs, $results) attr-dict-with-keyword $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Gl_YieldOp : Gl_Op<"yield", [Terminator, ParentOneOf<["IfOp", "LoopOp"]>]> {
  let summary = "gives its parent's results their values, and its parent's symbols `dims`";
  let arguments = (ins Gl_DimsAttr:$dims, Gl_Values:$values);
  let assemblyFormat = "$dims ($values^ `:` qualified(type($values)))? attr-dict";
}

def Gl_CallOp : Gl_Op<"call"> {
  let summary = "irregular work, done by the runtime's routine of that name";
  let description = "Each symbol is a dim of a result, which the routine decides.";
  let arguments = (ins StrAttr:$label, StrAttr:$routine, Variadic<Gl_Tensor>:$inputs,
                       Gl_DimsAttr:$integers, StrArrayAttr:$texts, Gl_DimsAttr:$symbols);
  let results = (outs Variadic<Gl_Tensor>:$results);
  let assemblyFormat = [{
    $label $routine `(` $inputs `)` $integers $texts `defines` $symbols attr-dict
    `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Gl_ResultOp : Gl_Op<"result", [NoMemoryEffect, OpAsmOpInterface,
                                   AllTypesMatch<["input", "result"]>]> {
  let summary = "the one use of a result of the ops above, which gives it an origin of its own";
  let arguments = (ins Gl_Tensor:$input);
  let results = (outs Gl_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    void getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), ::glassine::identifierOf(getResult()));
    }
  }];
}

#endif
