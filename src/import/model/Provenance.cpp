#include "import/model/Provenance.h"

#include "import/model/Protos.h"
#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

std::string nodeName(const onnx::NodeProto &node, int64_t index) {
  return node.name().empty() ? format("{0}_{1}", node.op_type(), index) : node.name();
}

/// TorchScript names a node `/layer1/layer1.1/conv1/Conv`: an element of a list of modules repeats
/// the list's name.
static std::string moduleFromName(StringRef name) {
  if (!name.consume_front("/") || !name.contains('/'))
    return "";
  SmallVector<StringRef> path;
  for (StringRef part : llvm::split(name.rsplit('/').first, '/')) {
    if (!path.empty() && part.starts_with(path.back().str() + "."))
      path.pop_back();
    path.push_back(part);
  }
  return llvm::join(path, ".");
}

/// Dynamo lists the enclosing modules and then the op: `['', 'layer1', 'layer1.0', 'add_3']`.
static std::string moduleFromScopes(StringRef scopes) {
  SmallVector<StringRef> names(llvm::split(scopes.trim("[]"), ','));
  StringRef module = names.size() < 2 ? "" : names[names.size() - 2].trim(" '\"");
  // Dynamo writes this name for a node that its own passes have added.
  return module.starts_with("_empty_nn_module_stack") ? "" : module.str();
}

std::string modulePath(const onnx::NodeProto &node) {
  if (std::optional<StringRef> scopes = lookUp(node.metadata_props(), "pkg.torch.onnx.name_scopes"))
    return moduleFromScopes(*scopes);
  return moduleFromName(node.name());
}

std::string sourceLine(const onnx::NodeProto &node) {
  // Innermost first.
  std::vector<std::string> frames;
  auto addFrame = [&](StringRef file, StringRef rest) {
    if (StringRef line = rest.take_while(llvm::isDigit); !line.empty())
      frames.push_back(format("{0}:{1}", file, line));
  };
  StringRef trace =
      lookUp(node.metadata_props(), "pkg.torch.onnx.stack_trace").value_or(node.doc_string());
  // Python's own form, outermost first: File "model.py", line 12, in forward
  for (StringRef line : llvm::split(trace, '\n'))
    if (auto [file, rest] = line.ltrim().split("\", line "); file.consume_front("File \""))
      addFrame(file, rest);
  std::ranges::reverse(frames);
  // The form of TorchScript's tracer: model.py(12): forward
  for (StringRef line : llvm::split(node.doc_string(), '\n'))
    if (auto [file, rest] = line.split("): ").first.rsplit('('); file.ends_with(".py"))
      addFrame(file, rest);
  auto own = llvm::find_if(frames, [](StringRef frame) {
    return !frame.contains("/torch/") && !frame.contains("\\torch\\");
  });
  return own != frames.end() ? *own : frames.empty() ? "" : frames.front();
}

} // namespace glassine
