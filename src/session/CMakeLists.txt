glassine_layer(session USES_MLIR LINKS glassine_cache)
