add_subdirectory(link)

glassine_layer(codegen USES_MLIR
  SOURCES
    DimTable.cpp
    GenerateLoops.cpp
    StepProgram.cpp
    WeightsFile.cpp
    emit/Emitter.cpp
    emit/Encodings.cpp
    emit/Numbers.cpp
    emit/Point.cpp
    emit/ScalarFns.cpp
    generators/Attention.cpp
    generators/Channelwise.cpp
    generators/Contraction.cpp
    generators/Elements.cpp
    generators/Iteration.cpp
    generators/Kernel.cpp
    generators/LongSums.cpp
    generators/Operands.cpp
    generators/Pointwise.cpp
    generators/Rowwise.cpp
    generators/Sequential.cpp
    generators/Tile.cpp
    generators/Weights.cpp
    generators/WindowInput.cpp
    generators/Winograd.cpp
    lower/Backend.cpp
    lower/ExpandMath.cpp
    lower/ExpandNumbers.cpp
    lower/Interleave.cpp
    lower/ToLLVM.cpp
    trace/Dataflow.cpp
    trace/Instrument.cpp
  LINKS
    glassine_interp glassine_link glassine_plan glassine_runtime
    MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM MLIRMathToLLVM
    MLIRSCFToControlFlow MLIRVectorToLLVM
    MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
)
