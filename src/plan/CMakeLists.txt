glassine_layer(plan USES_MLIR
  SOURCES
    AssignLifetimes.cpp
    Attention.cpp
    Contraction.cpp
    Fusion.cpp
    KernelBuilder.cpp
    Layouts.cpp
    Memory.cpp
    PadInputs.cpp
    PlanFlow.cpp
    PlanKernels.cpp
    PlanSteps.cpp
    ReuseBuffers.cpp
    ShareHeads.cpp
    ShareKernels.cpp
    Target.cpp
    Winograd.cpp
    Work.cpp
  LINKS glassine_passes
)
