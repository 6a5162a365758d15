#pragma once

#include "interp/Bindings.h"
#include "ir/ops/GraphOps.h"
#include "runtime/Routine.h"

namespace glassine {

/// Calls the runtime's routines during one run. Their results may point into it.
class RoutineCaller {
public:
  /// Binds the op's symbols. Throws `RunError` or `GuardError`, without the node's name.
  std::vector<Tensor> call(CallOp op, ArrayRef<Tensor> operands, Bindings &bindings);

  bool isCollectionDue() const { return objects.isCollectionDue(); }
  /// Frees what none of the tensors points to. Those of strings and lists are replaced.
  void collect(ArrayRef<Tensor *> live);

private:
  struct Site {
    runtime::CallSite state;
    std::vector<std::string> texts;
  };

  runtime::Objects objects;
  runtime::ThreadPool threads{1};
  std::map<Operation *, Site> sites;
};

} // namespace glassine
