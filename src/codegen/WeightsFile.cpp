#include "codegen/WeightsFile.h"

#include "interp/ConstantReader.h"
#include "ir/ops/StepOps.h"
#include "runtime/Kernel.h"
#include "runtime/Tuning.h"
#include "runtime/host/Host.h"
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
  auto all = llvm::to_vector(graph.getOps<WeightsOp>());
  auto padTo = [&](uint64_t offset) {
    if (uint64_t start = runtime::weightsHeaderBytes + offset; start > file.tell())
      append(std::string(start - file.tell(), 0));
  };
  streamRecipes(llvm::map_to_vector(all, [](WeightsOp op) -> Attribute { return op.getRecipe(); }),
                runtime::defaultThreadCount(), [&](size_t number, StringRef bytes) {
                  padTo(layout.offsets.at(all[number]));
                  append(bytes);
                });
  padTo(layout.bytes);
  std::string identity = llvm::toHex(hash.final<16>(), /*LowerCase=*/true);
  std::string header = runtime::weightsHeader(identity, layout.bytes);
  file.pwrite(header.data(), header.size(), 0);
  return identity;
}

} // namespace glassine
