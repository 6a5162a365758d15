glassine_layer(passes USES_MLIR
  SOURCES
    Decisions.cpp
    EliminateCommonSubexpressions.cpp
    EliminateDeadCode.cpp
    FoldBatchNorm.cpp
    FoldConstants.cpp
    Matching.cpp
    RecognizeGelu.cpp
    RecognizeNorms.cpp
    Rewriter.cpp
    Simplify.cpp
    SliceEarly.cpp
    WidenLast.cpp
    Widening.cpp
  LINKS glassine_interp
)
