#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"

#include "llvm/Support/JSON.h"

namespace glassine {

/// What `glassine inspect` tells of a model, without running it.
struct Summary {
  /// A size, as a number for the `assumedDims` and as a formula that holds for any dims.
  struct Amount {
    int64_t value = 0;
    /// Empty if it has no symbols.
    std::string formula;
  };

  struct Kernel {
    std::string name;
    std::vector<std::string> nodes;
    /// Absent if it depends on data.
    std::optional<int64_t> operations;
  };

  struct Buffer {
    /// The first tensor that it holds. Those that are written over it in place follow.
    std::string name;
    std::vector<std::string> later;
    int64_t offset = 0;
    Amount bytes;
    /// The numbers of the kernels between which it is alive, inclusive.
    int64_t first = 0, last = 0;
    /// The numbers of the kernels that read or write it.
    std::vector<int64_t> users;
  };

  std::vector<Declaration> inputs, outputs;
  /// By ONNX's op types. Afterwards, nodes that became one op count once.
  std::map<std::string, int64_t> opCounts, optimizedOpCounts;
  /// Why the model cannot be compiled as it is. If so, nothing below is known.
  std::string unsupported;

  /// For the dims that the options leave open: their sizes in the inputs, or else the usual ones.
  std::map<std::string, int64_t> assumedDims;
  Amount operations;
  std::vector<Kernel> kernels;
  int64_t weightsBytes = 0, arenaBytes = 0;
  /// The largest sum of live buffers at any kernel, and the first kernel that has it.
  int64_t lowerBoundBytes = 0, peakKernel = 0;
  /// In the arena.
  std::vector<Buffer> buffers;
  /// Outside it, since their sizes depend on data.
  std::vector<Buffer> heapBuffers;
  /// The IR at the `kernels` stage, if it was asked for.
  std::string ir;
};

/// Throws only for a file that is no model, or options that do not fit it. `inputShapes` choose
/// the sizes that the numbers are for and, unlike the options' shapes, change no kernel.
Summary summarize(const Model &model, Options options, bool withIR, const Reporter &reporter,
                  const std::map<std::string, Extents> &inputShapes = {});

std::string toText(const Summary &summary);
llvm::json::Value toJson(const Summary &summary);

} // namespace glassine
