# What `./dev fuzz` compiles every layer with. The assertions in LLVM's and the standard library's
# headers catch an index that is out of range but still inside an allocation, which ASan cannot.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
