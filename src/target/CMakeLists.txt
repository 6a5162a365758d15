glassine_layer(target USES_MLIR LINKS glassine_ir)
