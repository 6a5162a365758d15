glassine_layer(passes USES_MLIR LINKS glassine_interp)
