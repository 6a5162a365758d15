#include "codegen/WeightsFile.h"

#include "interp/ConstantReader.h"
#include "ir/ops/StepOps.h"
#include "runtime/Kernel.h"
#include "runtime/Tuning.h"
#include "runtime/memory/Weights.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace glassine {

WeightsLayout::WeightsLayout(GraphOp graph) {
  for (WeightsOp weights : graph.getOps<WeightsOp>()) {
    offsets[weights] = llvm::alignTo(bytes, runtime::bufferAlignment);
    bytes = offsets[weights] +
            lengthOfRecipe(weights.getRecipe()) * byteWidth(weights.getType().getDtype());
  }
}

std::string writeWeights(GraphOp graph, llvm::raw_pwrite_stream &file) {
  WeightsLayout layout(graph);
  llvm::BLAKE3 hash;
  auto append = [&](StringRef bytes) {
    hash.update(bytes);
    file << bytes;
  };
  // The system caches a file in pieces as large as its writes, and can then map it in huge pages.
  file.SetBufferSize(runtime::tuning::hugePageBytes);
  file.write_zeros(runtime::weightsHeaderBytes);
  for (WeightsOp weights : graph.getOps<WeightsOp>()) {
    append(std::string(runtime::weightsHeaderBytes + layout.offsets.at(weights) - file.tell(), 0));
    streamRecipe(weights.getRecipe(), append);
  }
  std::string identity = llvm::toHex(hash.final<16>(), /*LowerCase=*/true);
  std::string header = runtime::weightsHeader(identity, layout.bytes);
  file.pwrite(header.data(), header.size(), 0);
  return identity;
}

} // namespace glassine
