#include "import/Schema.h"

#include "import/Lists.h"
#include "import/model/ExtraSchemas.h"
#include "import/model/OldOpsets.h"
#include "import/model/Protos.h"
#include "import/model/Provenance.h"
#include "import/ops/Ops.h"

#include <onnx/defs/schema.h>

namespace glassine {

using onnx::OpSchema;

constexpr int64_t newestOpset = 29;

/// For the ops that are left out on purpose, the reason on a line of its own.
static StringRef whyUnsupported(StringRef op) {
  if (op == "ImageDecoder")
    return "\n    Glassine has no image codecs: decode the image first, and feed its pixels";
  if (op.starts_with("ai.onnx.preview.training.") || op.starts_with("ai.onnx.training."))
    return "\n    Glassine does not train: export the model for inference";
  return "";
}

int64_t checkSupport(const Model &model, const CustomOps &customOps) {
  auto declared = model.metadata().opsets.find("");
  bool hasOpset = declared != model.metadata().opsets.end();
  int64_t opset = hasOpset ? declared->second : newestOpset;
  check(opset >= oldestOpset && opset <= newestOpset,
        "the model uses opset {0}, but only 1 to {1} are supported\n"
        "  hint: export it with a supported opset, or convert it with onnx.version_converter",
        opset, newestOpset);

  struct Uses {
    std::string firstNode;
    int64_t count = 0;
  };
  std::map<std::string, Uses> unsupported;
  forEachGraph(model.proto().graph(), [&](const onnx::GraphProto &graph) {
    for (int index = 0; index < graph.node_size(); ++index) {
      const onnx::NodeProto &node = graph.node(index);
      bool isOwn = isDefaultDomain(node.domain());
      check(hasOpset || !isOwn, "the model uses {0}, but imports no opset of ONNX's own domain",
            node.op_type());
      if (findImporter(qualifiedOpOf(node)) ||
          findCustomOp(customOps, node.domain(), node.op_type()))
        continue;
      refuseMachineLayout(qualifiedOpOf(node), nodeName(node, index));
      Uses &uses = unsupported[qualifiedOpOf(node)];
      if (uses.count++ == 0)
        uses.firstNode = nodeName(node, index);
    }
  });
  if (unsupported.empty())
    return opset;
  std::string message = unsupported.size() == 1
                            ? "the model uses an unsupported op"
                            : format("the model uses {0} unsupported ops", unsupported.size());
  for (const auto &[op, uses] : unsupported)
    message +=
        format("\n  {0}, in node '{1}'{2}{3}", op, uses.firstNode,
               uses.count > 1 ? format(" and {0} more", uses.count - 1) : "", whyUnsupported(op));
  throw ModelError(message + "\n  hint: supply an op yourself with glassine.custom_op in Python, "
                             "or with --custom-ops LIBRARY");
}

static void checkCount(int count, int least, int most, StringRef what) {
  check(count >= least, "it has {0} {1}, but needs at least {2}", count, what, least);
  check(count <= most, "it has {0} {1}, but can have at most {2}", count, what, most);
}

static void checkAttributes(const onnx::NodeProto &node, const OpSchema &schema, int64_t opset) {
  auto nameOfType = [](onnx::AttributeProto::AttributeType type) {
    return StringRef(onnx::AttributeProto::AttributeType_Name(type)).lower();
  };
  llvm::StringSet<> present;
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    const std::string &name = attribute.name();
    check(present.insert(name).second, "it has the attribute '{0}' twice", name);
    // ONNX leaves these to tools.
    if (name.starts_with("__"))
      continue;
    auto formal = schema.attributes().find(name);
    check(formal != schema.attributes().end(), "it has no attribute '{0}' in opset {1}", name,
          opset);
    check(attribute.type() == formal->second.type, "the attribute '{0}' must be {1}, not {2}", name,
          nameOfType(formal->second.type), nameOfType(attribute.type()));
  }
  for (const auto &[name, formal] : schema.attributes())
    check(!formal.required || present.contains(name), "the attribute '{0}' is missing", name);
}

/// The last formal parameter of a variadic op stands for all that follow.
static const OpSchema::FormalParameter &formalInput(const OpSchema &schema, size_t index) {
  return schema.inputs()[std::min(index, schema.inputs().size() - 1)];
}

/// A type's name as errors show it.
static std::string plainName(const std::string &notation) {
  DType dtype = *dtypeOfNotation(notation);
  return isList(dtype) ? notation : nameOf(dtype).str();
}

/// Exporters use element types before an opset allows them, and the meaning is not in doubt. So an
/// input may also have any type that it has in `newest`.
static void checkTypes(const OpSchema &schema, const OpSchema &newest,
                       ArrayRef<std::string> operands) {
  llvm::StringMap<std::string> typeVariables;
  for (auto [index, notation] : llvm::enumerate(operands)) {
    if (notation.empty())
      continue;
    const OpSchema::FormalParameter &own = formalInput(schema, index);
    auto later = llvm::find_if(newest.inputs(),
                               [&](auto &input) { return input.GetName() == own.GetName(); });
    const OpSchema::FormalParameter &formal = later == newest.inputs().end() ? own : *later;
    // Schemas write the values of a map without "tensor".
    auto isIt = [&](onnx::DataType type) {
      return *type == notation || (type->starts_with("map(") && notation.starts_with("map("));
    };
    check(llvm::any_of(own.GetTypes(), isIt) || llvm::any_of(formal.GetTypes(), isIt),
          "its input {0} cannot be {1}", formal.GetName(), plainName(notation));
    const std::string &first =
        typeVariables.try_emplace(formal.GetTypeStr(), notation).first->second;
    check(first == notation || !formal.GetIsHomogeneous(), "element types differ: {0} and {1}",
          plainName(first), plainName(notation));
  }
}

static const OpSchema *schemaOf(const onnx::NodeProto &node, int64_t opset) {
  const OpSchema *standard =
      onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset), domainOf(node));
  return standard ? standard : findExtraSchema(qualifiedOpOf(node));
}

void checkAgainstSchema(const onnx::NodeProto &node, int64_t opset,
                        ArrayRef<std::string> operands) {
  const OpSchema *schema = schemaOf(node, opset);
  check(schema, "there is no such op in opset {0}", opset);
  checkCount(node.input_size(), schema->min_input(), schema->max_input(), "inputs");
  checkCount(node.output_size(), std::max(schema->min_output(), 1), schema->max_output(),
             "outputs");
  for (auto [index, operand] : llvm::enumerate(operands))
    check(!operand.empty() || formalInput(*schema, index).GetOption() == OpSchema::Optional,
          "its input {0} is missing", formalInput(*schema, index).GetName());
  checkAttributes(node, *schema, opset);
  bool isExtra = schema == findExtraSchema(qualifiedOpOf(node));
  checkTypes(*schema, isExtra ? *schema : *schemaOf(node, newestOpset), operands);
}

} // namespace glassine
