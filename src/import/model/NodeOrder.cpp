#include "import/model/NodeOrder.h"

#include "import/model/Protos.h"
#include "import/model/Provenance.h"
#include "support/Error.h"

#include "llvm/ADT/StringSet.h"

#include <queue>

namespace glassine {

SmallVector<StringRef> namesRead(const onnx::NodeProto &node) {
  SmallVector<StringRef> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (!attribute.has_g())
      continue;
    const onnx::GraphProto &graph = attribute.g();
    llvm::StringSet<> local;
    SmallVector<StringRef> read;
    for (const onnx::ValueInfoProto &input : graph.input())
      local.insert(input.name());
    for (const onnx::TensorProto &initializer : graph.initializer())
      local.insert(initializer.name());
    for (const onnx::NodeProto &inner : graph.node()) {
      local.insert(inner.output().begin(), inner.output().end());
      read.append(namesRead(inner));
    }
    for (const onnx::ValueInfoProto &output : graph.output())
      read.push_back(output.name());
    llvm::copy_if(read, std::back_inserter(names),
                  [&](StringRef name) { return !local.contains(name); });
  }
  return names;
}

std::vector<int> executionOrder(const onnx::GraphProto &graph) {
  int count = graph.node_size();
  llvm::StringMap<int> makers;
  for (int index = 0; index < count; ++index)
    for (const std::string &output : graph.node(index).output())
      if (!output.empty())
        makers.try_emplace(output, index);

  std::vector<SmallVector<int, 2>> producers(count), consumers(count);
  std::vector<size_t> waiting(count);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < count; ++index) {
    for (StringRef name : namesRead(graph.node(index))) {
      if (auto maker = makers.find(name); maker != makers.end()) {
        producers[index].push_back(maker->second);
        consumers[maker->second].push_back(index);
      }
    }
    waiting[index] = producers[index].size();
    if (waiting[index] == 0)
      ready.push(index);
  }

  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (int consumer : consumers[order.back()])
      if (--waiting[consumer] == 0)
        ready.push(consumer);
  }
  if (std::ssize(order) == count)
    return order;

  // Every waiting node has a waiting producer, so following producers must lead to a cycle.
  auto isWaiting = [&](int index) { return waiting[index] != 0; };
  std::vector<bool> seen(count);
  int index = 0;
  while (!isWaiting(index))
    ++index;
  for (; !seen[index]; index = *llvm::find_if(producers[index], isWaiting))
    seen[index] = true;
  fail<ModelError>("node '{0}' ({1}): it depends on its own output, so the graph has a cycle",
                   nodeName(graph.node(index), index), graph.node(index).op_type());
}

} // namespace glassine
