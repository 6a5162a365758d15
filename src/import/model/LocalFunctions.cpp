#include "import/model/LocalFunctions.h"

#include "import/model/Protos.h"
#include "import/model/Provenance.h"
#include "support/Error.h"

#include "llvm/ADT/StringSet.h"

#include <onnx/inliner/inliner.h>

#include <deque>

namespace glassine {

/// The metadata key that marks a function's nodes, so that their copies can be recognised after
/// inlining.
constexpr StringRef markKey = "glassine.node";

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

namespace {
/// A node in one call of its function.
struct Instance {
  /// The node's name, prefixed with its caller's.
  std::string name;
  /// The innermost of the node and its callers that records a place in the user's source code.
  const onnx::NodeProto *source = nullptr;
};

/// Walks calls as inlining would, to name the copies of each node. It also writes out the
/// attributes' defaults, which libonnx's inliner ignores.
class CallWalker {
public:
  explicit CallWalker(onnx::ModelProto &model) {
    for (onnx::FunctionProto &function : *model.mutable_functions())
      functions[functionKey(function.domain(), function.name(), function.overload())] = &function;
  }

  /// `given` names the attributes that have values in the call around `nodes`.
  void walk(Nodes &nodes, const llvm::StringSet<> &given, const Instance &outer, bool isInCall) {
    for (auto [index, node] : llvm::enumerate(nodes)) {
      Instance own = instanceOf(node, static_cast<int64_t>(index), outer, isInCall);
      for (onnx::AttributeProto &attribute : *node.mutable_attribute())
        if (attribute.has_g())
          walk(*attribute.mutable_g()->mutable_node(), given, own, isInCall);
      auto called = functions.find(functionKey(node.domain(), node.op_type(), node.overload()));
      if (called != functions.end())
        walk(*called->second->mutable_node(), addDefaults(node, *called->second, given), own,
             /*isInCall=*/true);
      else if (isInCall)
        mark(node).push_back(own);
    }
  }

  /// Inlining keeps the order of the walk, so the copies of a node come in that of its instances.
  void restoreOrigins(Nodes &nodes) {
    for (onnx::NodeProto &node : nodes) {
      for (onnx::AttributeProto &attribute : *node.mutable_attribute())
        if (attribute.has_g())
          restoreOrigins(*attribute.mutable_g()->mutable_node());
      auto found = instances.find(lookUp(node.metadata_props(), markKey).value_or(""));
      if (found == instances.end() || found->second.empty())
        continue;
      Instance &instance = found->second.front();
      node.set_name(instance.name);
      const onnx::NodeProto &source = sources[instance.source];
      *node.mutable_metadata_props() = source.metadata_props();
      node.set_doc_string(source.doc_string());
      found->second.pop_front();
    }
  }

private:
  Instance instanceOf(const onnx::NodeProto &node, int64_t index, const Instance &outer,
                      bool isInCall) {
    Instance own{nodeName(node, index), outer.source};
    if (isInCall || (node.name().empty() && !outer.name.empty()))
      own.name = outer.name + "/" + StringRef(own.name).ltrim('/').str();
    bool isMarked = lookUp(node.metadata_props(), markKey).has_value();
    if (!isMarked && (!node.metadata_props().empty() || !node.doc_string().empty())) {
      *sources[&node].mutable_metadata_props() = node.metadata_props();
      sources[&node].set_doc_string(node.doc_string());
    }
    if (sources.contains(&node))
      own.source = &node;
    return own;
  }

  /// Returns the node's instances so far.
  std::deque<Instance> &mark(onnx::NodeProto &node) {
    if (!lookUp(node.metadata_props(), markKey)) {
      onnx::StringStringEntryProto &entry = *node.add_metadata_props();
      entry.set_key(markKey.str());
      entry.set_value(std::to_string(instances.size()));
    }
    return instances[lookUp(node.metadata_props(), markKey).value()];
  }

  /// Returns the names of the call's attributes that have values.
  static llvm::StringSet<> addDefaults(onnx::NodeProto &call, const onnx::FunctionProto &function,
                                       const llvm::StringSet<> &given) {
    llvm::StringSet<> valued, unset;
    for (const onnx::AttributeProto &attribute : call.attribute()) {
      StringRef source = attribute.ref_attr_name();
      (source.empty() || given.contains(source) ? valued : unset).insert(attribute.name());
    }
    for (const onnx::AttributeProto &fallback : function.attribute_proto()) {
      if (unset.contains(fallback.name()))
        fail<ModelError>(
            "passing an unset attribute as '{0}' of {1}, which has a default, is not supported",
            fallback.name(), function.name());
      if (valued.insert(fallback.name()).second)
        *call.add_attribute() = fallback;
    }
    return valued;
  }

  std::map<FunctionKey, onnx::FunctionProto *> functions;
  /// The instances of each marked node, by its mark.
  llvm::StringMap<std::deque<Instance>> instances;
  /// The metadata and doc string of each node that has any. Inlining frees the nodes themselves.
  std::map<const onnx::NodeProto *, onnx::NodeProto> sources;
};
} // namespace

void inlineLocalFunctions(onnx::ModelProto &model) {
  if (model.functions().empty())
    return;
  CallWalker walker(model);
  walker.walk(*model.mutable_graph()->mutable_node(), {}, {}, /*isInCall=*/false);
  try {
    onnx::inliner::InlineLocalFunctions(model);
  } catch (const std::exception &error) {
    fail<ModelError>("its functions cannot be inlined: {0}", error.what());
  }
  walker.restoreOrigins(*model.mutable_graph()->mutable_node());
}

} // namespace glassine
