glassine_layer(support LINKS glassine_runtime LLVM)
