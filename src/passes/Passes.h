#pragma once

#include "passes/Decisions.h"

#include "mlir/IR/BuiltinOps.h"

/// The passes that rewrite a graph of tensors. Each leaves no dead op of its own making, and keeps
/// every ONNX name on a value that equals that tensor.
namespace glassine {

/// Erases the ops that no output depends on.
void eliminateDeadCode(mlir::ModuleOp module, const Decisions &decisions);

/// Applies moves and max pools to integers before those are dequantised, and cancels a quantisation
/// that only gives them back.
void moveQuantized(mlir::ModuleOp module, const Decisions &decisions);

/// Turns each product and sum pool of dequantised 8-bit operands into an integer product.
void makeIntegerProducts(mlir::ModuleOp module, const Decisions &decisions);

/// Replaces ops on constants with constants, lazily where it can. No fold adds more than
/// `growthLimit` bytes to the stored weights.
void foldConstants(mlir::ModuleOp module, const Decisions &decisions, int64_t growthLimit);

/// Applies algebraic identities, and merges chains of constants, transposes and reshapes.
void simplify(mlir::ModuleOp module, const Decisions &decisions);

/// Moves gathers and reshapes before the elementwise ops on large constants that folding has left,
/// so that an embedding dequantises only the rows that it picks.
void decodeLast(mlir::ModuleOp module, const Decisions &decisions);

/// Computes equal ops once.
void eliminateCommonSubexpressions(mlir::ModuleOp module, const Decisions &decisions);

/// Turns the arithmetic that exporters write for layer and RMS normalisation into `gl.norm`.
void recognizeNorms(mlir::ModuleOp module, const Decisions &decisions);

/// Turns the arithmetic that exporters write for GELU, exact or by tanh, into one scalar function.
void recognizeGelu(mlir::ModuleOp module, const Decisions &decisions);

/// Folds constant per-channel scales and shifts after a convolution into its weights and one bias.
void foldBatchNorm(mlir::ModuleOp module, const Decisions &decisions, int64_t growthLimit);

/// Moves slices before the ops that treat rows separately, so that a network which ends by picking
/// one token computes its last layer for that token alone.
void sliceEarly(mlir::ModuleOp module, const Decisions &decisions);

// The rest prepare for planning. They follow the `optimized` stage, which the interpreter runs.

/// Joins matrix products that have the same input, with their epilogues, into one wider product.
void mergeProducts(mlir::ModuleOp module, const Decisions &decisions);

/// Gives products their 16-bit weights without a cast and their quantised ones in blocks, and lets
/// weights of under 8 bits share bytes.
void narrowWeights(mlir::ModuleOp module, const Decisions &decisions);

/// Pads the input of each convolution whose sum per tap is too short to pay for testing the tap.
void padInputs(mlir::ModuleOp module, const Decisions &decisions);

/// Gives grouped heads an axis of their own throughout an attention, so that repeating the keys and
/// values is a view.
void shareHeads(mlir::ModuleOp module, const Decisions &decisions);

/// Turns two matrix products with a softmax between them into `gl.attention`. It goes by that form
/// alone, so scales, masks and caps need no patterns. The op computes its own masks, decodes its
/// own cache, and is told which keys each query can see.
void recognizeAttention(mlir::ModuleOp module, const Decisions &decisions);

/// Gives another form to products that have too few rows or columns for a register tile.
void recastProducts(mlir::ModuleOp module, const Decisions &decisions);

} // namespace glassine
