#include "tools/diff/reduce/Extract.h"

#include "formats/JsonOutput.h"
#include "support/Error.h"
#include "support/Printable.h"
#include "support/Suggest.h"
#include "support/Table.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// The graph's names for the user's, without repeats. Both branches of an If may use one name.
static std::vector<std::string> resolveNames(const ObservedRun &run, ArrayRef<std::string> names) {
  const SourceGraph &graph = run.graph();
  std::vector<std::string> resolved;
  for (std::string name : names) {
    if (!graph.valueOf(name))
      throw InputError(describeUnknownName("tensor", name, graph.outline().tensorNames()));
    auto runs = [&](StringRef one) {
      return !run.iterationsOf(graph.valueOf(one).getParentBlock()).empty();
    };
    for (const auto &[twin, spelling] : graph.outline().spellings)
      if (spelling == name && runs(twin))
        name = twin;
    if (!runs(name) && !run.failure())
      fail<InputError>("'{0}' is in a branch or a loop that does not run with these inputs", name);
    if (!llvm::is_contained(resolved, name))
      resolved.push_back(name);
  }
  return resolved;
}

/// All that the outputs need, back to the inputs. The nodes that work out shapes and weights come
/// along, so that the part still serves any size.
static Nodes nodesBetween(const ObservedRun &run, CutPorts &ports) {
  const SourceGraph &graph = run.graph();
  for (const std::string &name : ports.outputs) {
    const ModelNode *maker = graph.makerOf(name), *first = graph.makerOf(ports.outputs.front());
    if (!maker || llvm::is_contained(ports.inputs, name))
      fail<InputError>("'{0}' is {1}, so no node lies before it", name,
                       maker ? "given to both --from and --to" : "an input or a weight");
    if (graph.blockOf(*maker) != graph.blockOf(*first))
      fail<InputError>("'{0}' and '{1}' are not in the same branch or loop body",
                       ports.outputs.front(), name);
  }
  auto isInput = [&](StringRef name) { return llvm::is_contained(ports.inputs, name); };
  Nodes nodes = nodesBehind(graph, ports.outputs, isInput, /*leavesRegions=*/true);
  llvm::StringSet<> read;
  for (const ModelNode *node : nodes)
    read.insert_range(tensorsReadBy(*node));
  for (const std::string &name : ports.inputs)
    if (!read.contains(name))
      fail<InputError>("no node between --from and --to reads '{0}'\n"
                       "  hint: --from names tensors that come before those of --to",
                       name);
  // An input stays one even if this run's variant has its value compiled in.
  for (const NamedTensor &input : run.given())
    if (read.contains(input.name) && !isInput(input.name))
      ports.inputs.push_back(input.name);
  return nodes;
}

Extract extract(const Session &session, ArrayRef<NamedTensor> inputs,
                const ExtractRequest &request) {
  if (request.to.empty())
    throw InputError("nothing to extract\n  hint: name the part's outputs with --to");
  Observer observer(session);
  ObservedRun run(observer, inputs);
  CutPorts ports{resolveNames(run, request.from), resolveNames(run, request.to),
                 /*hasFileNames=*/true};
  Nodes nodes = nodesBetween(run, ports);
  CutModel cut;
  try {
    cut = Cutter(run, {}).save(nodes, request.folder, ports);
  } catch (const Cutter::MissingTensor &) {
    if (run.failure())
      std::rethrow_exception(run.failure());
    throw;
  }
  Extract result{cut.path, nodes.size(), {}, {}, cut.failure};
  for (const std::string &name : ports.outputs)
    result.outputs.push_back(run.graph().outline().spellingOf(name).str());
  for (const NamedTensor &input : cut.inputs)
    result.inputs.push_back(input.name);
  return result;
}

std::string toText(const Extract &extract) {
  auto listed = [](ArrayRef<std::string> names) {
    return names.empty() ? "none" : quoteAll(SmallVector<StringRef>(names));
  };
  return printableLines(format(
      "wrote '{0}' ({1}), with test_data_set_0\n"
      "  inputs: {2}\n  outputs: {3}\n{4}",
      extract.path, counted(extract.nodes, "node"), listed(extract.inputs), listed(extract.outputs),
      extract.error.empty()
          ? ""
          : format("it has no expected outputs, since it fails: {0}\n", extract.error)));
}

llvm::json::Value toJson(const Extract &extract) {
  return llvm::json::Object{{"path", jsonText(extract.path)},
                            {"nodes", extract.nodes},
                            {"inputs", jsonArray(extract.inputs, jsonText)},
                            {"outputs", jsonArray(extract.outputs, jsonText)},
                            {"error", textOrNull(extract.error)}};
}

} // namespace glassine
