#include "tools/diff/Pairing.h"

#include "support/Suggest.h"
#include "tools/diff/Changes.h"
#include "tools/probe/Prober.h"

namespace glassine {

std::vector<NodeTensor> nodeTensorsOf(const ObservedRun &run) {
  const SourceGraph &graph = run.graph();
  std::vector<NodeTensor> tensors;
  for (const ModelNode &node : graph.outline().nodes) {
    for (StringRef name : node.outputs) {
      Value value = graph.valueOf(name);
      if (!value || !isNamedResult(value) || !isWorthStreaming(value) ||
          run.isDead(value.getDefiningOp()) ||
          (graph.isConstant(value) && llvm::none_of(value.getUsers(), llvm::IsaPred<ReturnOp>)))
        continue;
      for (const Extents &iterations : run.iterationsOf(value.getParentBlock())) {
        Probe probe{.name = graph.outline().spellingOf(name), .iterations = iterations};
        tensors.push_back({&node, name, value, iterations, probe.key()});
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

Pairing pairTensors(const ObservedRun &run, ArrayRef<NodeTensor> ours, ArrayRef<OtherTensor> theirs,
                    const DiffOptions &options, const ModelChanges *changes) {
  const SourceGraph &graph = run.graph();
  using Basis = TensorPair::Basis;
  llvm::StringMap<const NodeTensor *> oursByKey;
  llvm::StringMap<const OtherTensor *> theirsByName;
  for (const NodeTensor &tensor : ours)
    oursByKey[tensor.key] = &tensor;
  for (const OtherTensor &tensor : theirs)
    theirsByName[tensor.name] = &tensor;
  // A module that is called once needs no call number in a map.
  auto findTheirs = [&](const std::string &name) {
    return theirsByName.lookup(theirsByName.contains(name) ? name : name + "#0");
  };

  Pairing pairing;
  llvm::DenseSet<const void *> taken;
  auto add = [&](const OtherTensor *one, const NodeTensor *other, Basis basis) {
    pairing.pairs.push_back({one, other, basis});
    taken.insert(one);
    taken.insert(other);
  };
  for (const auto &[left, right] : options.map) {
    // A map may have either side first, since the names tell which is which.
    bool isTurned = !(findTheirs(left) && oursByKey.contains(right)) &&
                    (findTheirs(right) && oursByKey.contains(left));
    auto [reference, tensor] = isTurned ? std::pair(right, left) : std::pair(left, right);
    if (!findTheirs(reference))
      fail<InputError>("the map names '{0}', which the reference does not have\n  it has {1}",
                       reference, quoteAll(llvm::map_to_vector(theirs, [](const OtherTensor &one) {
                         return StringRef(one.name);
                       })));
    if (!oursByKey.contains(tensor))
      fail<InputError>("in the map, {0}", describeUnknownName("computed tensor", tensor,
                                                              llvm::to_vector(oursByKey.keys())));
    add(findTheirs(reference), oursByKey[tensor], Basis::Map);
  }

  std::vector<const OtherTensor *> others;
  for (const OtherTensor &tensor : theirs) {
    const NodeTensor *namesake = oursByKey.lookup(tensor.name);
    if (taken.contains(&tensor) || isCapturedInput(tensor.name))
      continue;
    bool isMisleading = namesake && changes && changes->misleading.contains(namesake->name);
    if (namesake && !isMisleading && !taken.contains(namesake) &&
        areComparable(tensor.dtype, dtypeOf(namesake->value)))
      add(&tensor, namesake, Basis::Name);
    // One of the model's own names that is not paired is an input or a weight.
    else if (isMisleading || (!graph.valueOf(tensor.name) &&
                              !graph.valueOf(StringRef(tensor.name).rsplit('@').first)))
      others.push_back(&tensor);
  }
  for (const NodeTensor &tensor : ours) {
    if (!changes || !changes->renamed.contains(tensor.name) || taken.contains(&tensor))
      continue;
    Probe probe{.name = changes->renamed.at(tensor.name), .iterations = tensor.iterations};
    if (const OtherTensor *other = theirsByName.lookup(probe.key());
        other && !taken.contains(other) && areComparable(other->dtype, dtypeOf(tensor.value)))
      add(other, &tensor, Basis::Structure);
  }
  if (options.against.pairsByValue)
    pairByModule(run, ours, others, pairing);

  for (const Pairing::Pair &pair : pairing.pairs)
    taken.insert(pair.theirs);
  for (const OtherTensor *tensor : others)
    if (!taken.contains(tensor))
      pairing.unpaired.push_back(tensor->name);
  llvm::stable_sort(pairing.pairs, [](auto &a, auto &b) { return a.ours < b.ours; });
  return pairing;
}

} // namespace glassine
