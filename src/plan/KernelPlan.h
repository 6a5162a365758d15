#pragma once

#include "passes/Decisions.h"
#include "plan/KernelBuilder.h"
#include "plan/Memory.h"
#include "target/Target.h"

namespace glassine {

/// A kernel that is about to be planned.
struct KernelRequest {
  /// The graph's op that will dictate the loops. Null for pointwise ops alone, and for a copy.
  Operation *anchor;
  Location origin;
  const Target &target;
  const Decisions &decisions;
  Memory &memory;

  template <typename... Ops>
  bool has() const {
    return llvm::isa_and_present<Ops...>(anchor);
  }
};

/// The choices that one kind of kernel makes for one kernel. The planner asks for the layouts
/// first, then builds the kernel's body, and asks for the schedule last.
class KernelPlan {
public:
  explicit KernelPlan(const KernelRequest &request) : request(request) {}
  virtual ~KernelPlan() = default;

  /// The order in memory that suits a result's axes. If it is absent, results lie as inputs do.
  virtual std::optional<Axes> resultOrder(Value /*result*/) const { return std::nullopt; }
  /// Whether the anchor's input is worth a copy if its channels are not adjacent.
  virtual bool wantsChannelsLast() const { return false; }
  /// Loads the anchor's weights into the kernel, in a layout that suits the loops.
  virtual Value loadWeights(KernelBuilder &builder, Value weights) {
    return builder.load(weights, request.memory.find(weights));
  }
  /// `form` is that of `kernel`, whose body is complete.
  virtual Schedule schedule(KernelOp kernel, const KernelForm &form) const = 0;

protected:
  /// How many values of `dtype` a vector holds.
  int64_t lanesOf(DType dtype) const { return request.target.lanes(dtype); }
  MLIRContext *context() const { return request.origin.getContext(); }

  KernelRequest request;
};

// Each returns null unless the kernel is to be of its kind.
#define GLASSINE_KIND(Name) std::unique_ptr<KernelPlan> plan##Name(const KernelRequest &request);
#include "plan/kinds/Kinds.def"

} // namespace glassine
