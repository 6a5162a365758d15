#include "tools/diff/Pairing.h"

#include "support/Suggest.h"
#include "tools/probe/Prober.h"

namespace glassine {

std::vector<NodeTensor> nodeTensorsOf(const RecordedRun &run) {
  const SourceGraph &graph = run.graph();
  std::vector<NodeTensor> tensors;
  for (const ModelNode &node : graph.outline().nodes) {
    for (StringRef name : node.outputs) {
      Value value = graph.valueOf(name);
      if (!run.tensors().has(value) ||
          (run.isConstant(value) && llvm::none_of(value.getUsers(), llvm::IsaPred<ReturnOp>)))
        continue;
      for (const auto &[iterations, tensor] : run.tensors().entriesOf(value)) {
        Probe probe{.name = graph.outline().spellingOf(name), .iterations = iterations};
        tensors.push_back({&node, name, value, iterations, tensor, probe.key()});
      }
    }
  }
  return tensors;
}

/// A quantiser may leave a float tensor's name on its codes, which mean nothing without a scale.
static bool areComparable(DType a, DType b) {
  auto isCode = [](DType dtype) { return isInteger(dtype) && byteWidth(dtype) == 1; };
  if (isReference(a) || isReference(b))
    return a == b;
  return !(isFloat(a) && isCode(b)) && !(isCode(a) && isFloat(b));
}

Pairing pairTensors(const SourceGraph &graph, ArrayRef<NodeTensor> ours,
                    ArrayRef<NamedTensor> theirs, const std::map<std::string, std::string> &map,
                    bool byValue) {
  using Basis = TensorPair::Basis;
  llvm::StringMap<const NodeTensor *> oursByKey;
  llvm::StringMap<const NamedTensor *> theirsByName;
  for (const NodeTensor &tensor : ours)
    oursByKey[tensor.key] = &tensor;
  for (const NamedTensor &tensor : theirs)
    theirsByName[tensor.name] = &tensor;
  // A module that is called once needs no call number in a map.
  auto findTheirs = [&](const std::string &name) {
    return theirsByName.lookup(theirsByName.contains(name) ? name : name + "#0");
  };

  Pairing pairing;
  llvm::DenseSet<const void *> taken;
  auto add = [&](const NamedTensor *one, const NodeTensor *other, Basis basis) {
    pairing.pairs.push_back({one, other, basis});
    taken.insert(one);
    taken.insert(other);
  };
  for (const auto &[left, right] : map) {
    // A map may have either side first, since the names tell which is which.
    bool isTurned = !(findTheirs(left) && oursByKey.contains(right)) &&
                    (findTheirs(right) && oursByKey.contains(left));
    auto [reference, tensor] = isTurned ? std::pair(right, left) : std::pair(left, right);
    if (!findTheirs(reference))
      fail<InputError>("the map names '{0}', which the reference does not have\n  it has {1}",
                       reference, quoteAll(llvm::map_to_vector(theirs, [](const NamedTensor &one) {
                         return StringRef(one.name);
                       })));
    if (!oursByKey.contains(tensor))
      fail<InputError>("in the map, {0}", describeUnknownName("computed tensor", tensor,
                                                              llvm::to_vector(oursByKey.keys())));
    add(findTheirs(reference), oursByKey[tensor], Basis::Map);
  }

  std::vector<const NamedTensor *> others;
  for (const NamedTensor &tensor : theirs) {
    const NodeTensor *namesake = oursByKey.lookup(tensor.name);
    if (taken.contains(&tensor) || isCapturedInput(tensor.name))
      continue;
    if (namesake && !taken.contains(namesake) &&
        areComparable(tensor.tensor.dtype(), namesake->tensor.dtype()))
      add(&tensor, namesake, Basis::Name);
    // One of the model's own names that is not paired is an input or a weight.
    else if (!graph.valueOf(tensor.name) &&
             !graph.valueOf(StringRef(tensor.name).rsplit('@').first))
      others.push_back(&tensor);
  }
  if (byValue)
    pairByModule(graph, ours, others, pairing);

  for (const Pairing::Pair &pair : pairing.pairs)
    taken.insert(pair.theirs);
  for (const NamedTensor *tensor : others)
    if (!taken.contains(tensor))
      pairing.unpaired.push_back(tensor->name);
  llvm::stable_sort(pairing.pairs, [](auto &a, auto &b) { return a.ours < b.ours; });
  return pairing;
}

} // namespace glassine
