add_subdirectory(link)

glassine_layer(codegen USES_MLIR EXCEPT ^link/
  LINKS
    glassine_interp glassine_link glassine_plan glassine_runtime
    MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM MLIRMathToLLVM
    MLIRSCFToControlFlow MLIRVectorToLLVM
    MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
)
