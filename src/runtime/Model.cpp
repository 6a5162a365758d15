#include "runtime/Model.h"

#include "runtime/CustomOps.h"
#include "runtime/Describe.h"
#include "runtime/Failure.h"
#include "runtime/host/Host.h"
#include "runtime/memory/Weights.h"

namespace glassine::runtime {

Model::Model(const Image &image, const std::string &weightsPath,
             std::span<const glassine_custom_op> ops)
    : program(decode(image.program, image.programBytes)), functions(image.functions) {
  checkCpu();
  weightsFile = mapWeights(weightsPath, program.weightsId);
  auto payloadBytes = static_cast<int64_t>(weightsFile.get_deleter().bytes - weightsHeaderBytes);
  for (const Buffer &buffer : program.buffers)
    if (buffer.storage == Buffer::Storage::Weights &&
        static_cast<int64_t>(buffer.offset) + program.dims[buffer.bytes].constant > payloadBytes)
      fail(GLASSINE_BAD_WEIGHTS, "the weights '", weightsPath, "' end before '", buffer.name, "'");
  describePorts();
  uint32_t number = 0;
  for (const Step &step : program.steps) {
    stepNumbers.push_back(number);
    number += reportOf(step) ? 1 : 0;
    callSites += std::holds_alternative<Invoke>(step) ? 1 : 0;
  }
  bindCustomOps(ops);
}

void Model::bindCustomOps(std::span<const glassine_custom_op> ops) {
  for (const glassine_custom_op &op : ops)
    if (std::string flaw = flawOf(op); !flaw.empty())
      fail(GLASSINE_BAD_ARGUMENT, "a custom op ", flaw);
  customOps.resize(callSites);
  for (const Step &step : program.steps) {
    const auto *call = std::get_if<Invoke>(&step);
    if (!call || !call->isCustom)
      continue;
    const std::string &domain = call->texts[0], &opType = call->texts[1];
    for (const glassine_custom_op &op : ops)
      if (isNamed(op, domain, opType))
        customOps[call->site] = op;
    if (!customOps[call->site].compute)
      fail(GLASSINE_BAD_ARGUMENT, describeNode(program.nodes[call->node]), ": the custom op ",
           domain, domain.empty() ? "" : ".", opType,
           " was not given\n  hint: give it with open_model_with_ops in C, custom_ops= in Python, "
           "or --custom-ops");
  }
}

std::byte *Model::weights() const { return weightsFile.get() + weightsHeaderBytes; }

void Model::checkCpu() const {
  std::string missing;
  for (const std::string &feature : program.cpuFeatures)
    if (!hostHasFeature(feature))
      missing += (missing.empty() ? "" : ", ") + feature;
  if (!missing.empty())
    fail(GLASSINE_UNSUPPORTED_CPU, "the model was compiled for the CPU '", program.cpu,
         "', and this one lacks ", missing,
         "\n  hint: compile it on this machine, or with --cpu naming an older CPU");
}

void Model::describePorts() {
  for (const std::vector<Port> *side : {&program.inputs, &program.outputs}) {
    for (const Port &port : *side) {
      std::vector<int64_t> &dims = portDims.emplace_back();
      std::vector<const char *> &names = portDimNames.emplace_back();
      for (size_t axis = 0; axis < port.shape.size(); ++axis) {
        const DimExpr &dim = program.dims[port.shape[axis]];
        bool fixed = dim.kind == DimExpr::Kind::Constant;
        dims.push_back(fixed ? dim.constant : -1);
        names.push_back(fixed ? "" : port.dimNames[axis].c_str());
      }
      ports.push_back({port.name.c_str(), port.dtype, dims.size(), dims.data(), names.data(),
                       port.notation.c_str()});
    }
  }
  signature = {ports.data(), program.inputs.size(), ports.data() + program.inputs.size(),
               program.outputs.size()};
  for (const Cache &cache : program.caches)
    caches.push_back({cache.input, cache.output, cache.axis, cache.grows});
}

} // namespace glassine::runtime
