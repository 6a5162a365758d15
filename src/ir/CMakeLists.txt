# generate(SOURCE.td STEM DECLS DEFS) makes ir/STEM.h.inc and ir/STEM.cpp.inc.
function(generate source stem decls defs)
  set(out ${PROJECT_BINARY_DIR}/generated/ir/${stem})
  set(tblgen mlir-tblgen ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed
    -I${CMAKE_CURRENT_SOURCE_DIR} "-I$<JOIN:${MLIR_INCLUDE_DIRS},$<SEMICOLON>-I>")
  add_custom_command(OUTPUT ${out}.h.inc ${out}.cpp.inc
    COMMAND ${tblgen} -gen-${decls} ${ARGN} -o ${out}.h.inc
    COMMAND ${tblgen} -gen-${defs} ${ARGN} -o ${out}.cpp.inc
    DEPENDS ${source} Dialect.td ops/Schedules.td
    COMMAND_EXPAND_LISTS)
  set(generated ${generated} ${out}.h.inc ${out}.cpp.inc PARENT_SCOPE)
endfunction()

generate(Dialect.td Dialect dialect-decls dialect-defs -dialect=gl)
generate(Dialect.td Enums enum-decls enum-defs)
generate(Dialect.td Types typedef-decls typedef-defs -typedefs-dialect=gl)
generate(Dialect.td Attrs attrdef-decls attrdef-defs -attrdefs-dialect=gl)
generate(ops/Schedules.td ScheduleDialect dialect-decls dialect-defs -dialect=schedule)
generate(ops/Schedules.td ScheduleInterface attr-interface-decls attr-interface-defs)
generate(ops/Schedules.td Schedules attrdef-decls attrdef-defs -attrdefs-dialect=schedule)
foreach(family FlowOps GraphOps StepOps LoopOps)
  generate(ops/${family}.td ${family} op-decls op-defs)
endforeach()

glassine_layer(ir USES_MLIR
  GENERATED ${generated}
  LINKS glassine_tensor MLIRInferTypeOpInterface MLIRIR MLIRParser MLIRSideEffectInterfaces
)
