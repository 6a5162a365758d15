#pragma once

#include "tools/diff/Pairing.h"
#include "tools/observe/TensorStream.h"

namespace glassine {

/// The other model's name for each of our inputs that it has. They are matched by name or, if it
/// has as many inputs under other names, by order.
llvm::StringMap<std::string> matchInputs(const Signature &ours, const Signature &other);

/// A reference's tensors for one set of inputs.
class OtherSide {
public:
  /// `observer` is that of the reference's model, if it has one, which also gets `otherInputs`.
  /// Throws `InputError` or `RunError` if that model cannot be run.
  OtherSide(const Reference &reference, const Observer *observer, const ObservedRun &ours,
            ArrayRef<NamedTensor> otherInputs);

  /// In the order in which they were made.
  ArrayRef<OtherTensor> tensors() const { return listed; }
  /// Null unless the reference is a model with a graph.
  const ObservedRun *run() const { return observed ? &*observed : nullptr; }

  /// Hands out the tensors of some pairs, each as often as it is paired. A model runs again for it.
  class Reader {
  public:
    Reader(const OtherSide &side, ArrayRef<Pairing::Pair> pairs);
    /// The tensor is null if it could not be recomputed.
    Substitute take(const OtherTensor &wanted);

  private:
    struct Shared {
      Tensor tensor;
      int64_t usesLeft = 0;
    };
    Shared &sharedBy(const OtherTensor &tensor);

    const ObservedRun *run;
    std::optional<TensorStream> stream;
    /// Several names may be one value.
    llvm::DenseMap<Value, std::map<Extents, Shared>> shared;
  };

private:
  std::optional<ObservedRun> observed;
  std::vector<OtherTensor> listed;
};

} // namespace glassine
