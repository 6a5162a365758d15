glassine_layer(cache USES_MLIR LINKS glassine_compile)
