// A tensor's suspect elements are harmless if some end as a zero softmax weight or are replaced
// after a test for NaN, and if none of the others reaches an output or is computed with.

#include "interp/Elementwise.h"
#include "tensor/Print.h"
#include "tools/check/Checks.h"
#include "tools/check/Marks.h"
#include "tools/check/Masking.h"

#include <cmath>

namespace glassine {
namespace {

/// The least magnitude that rounds to infinity in float16.
constexpr double float16Overflow = 65520;
/// A positive constant on its way to a softmax is a mask if it is this large, and otherwise a
/// scale.
constexpr double leastPositiveMask = 1e9;

/// An ONNX tensor, with the node that makes it or else the first that reads it.
struct Named {
  StringRef name;
  const ModelNode *node = nullptr;
  bool isMade = false;
};

/// A tensor in which suspect elements arise. All its elements are numbered, from `first`.
struct Source {
  Named named;
  Finding::Cause cause;
  int64_t first, count, firstSuspect;
  std::optional<int64_t> firstHarmful;
  bool isExcused = false;
  /// The nodes that make, read or pass on its elements.
  std::set<const ModelNode *> reach;

  /// The tensor, which is held while its elements are followed, since the one to report is not
  /// known until then.
  Tensor tensor;
  std::vector<Tensor> nodeInputs;
  std::optional<Finding> settled;

  Finding finding() const {
    if (settled)
      return *settled;
    int64_t element = firstHarmful.value_or(firstSuspect);
    Finding result{.cause = cause,
                   .node = named.node ? named.node->name : "",
                   .op = named.node ? named.node->op : "",
                   .module = named.node ? named.node->module : "",
                   .source = named.node ? named.node->source : "",
                   .tensor = named.name.str(),
                   .type = tensor.describeType(),
                   .value = tensor.floatAt(element),
                   .valueText = formatElement(tensor, element),
                   .count = count};
    for (auto [stride, extent] : llvm::zip(rowMajorStrides(tensor.shape()), tensor.shape()))
      result.index.push_back(element / stride % extent);
    for (auto [position, input] : llvm::enumerate(nodeInputs))
      result.inputs.push_back({named.node->inputs[position], input.describeType(),
                               elementAt(input, result.index), statisticsOf(input)});
    return result;
  }

  /// The element that broadcasts to `index`, or nothing if the input does not.
  std::string elementAt(const Tensor &input, ArrayRef<int64_t> index) const {
    if (input.rank() > tensor.rank())
      return "";
    int64_t position = 0;
    for (auto [extent, full, at] : llvm::zip(input.shape(), tensor.shape().take_back(input.rank()),
                                             index.take_back(input.rank()))) {
      if (extent != 1 && extent != full)
        return "";
      position = position * extent + at % extent;
    }
    return formatElement(input, position);
  }
};

/// The suspect elements of one value.
struct Marked {
  Tensor marks;
  /// The sources that they may come from, including those whose marks gave way to greater ones.
  std::set<size_t> sources;
};

/// Walks the imported graph beside a run. It notes where suspect elements arise, and follows each
/// to learn whether it does harm.
class Finder : public StepListener {
public:
  Finder(const SourceGraph &graph, const Attempt &attempt, Check check,
         const llvm::StringSet<> *large)
      : graph(graph), tensors(graph, attempt), check(check), large(large) {
    for (StringRef name : graph.outline().sources)
      names.try_emplace(graph.valueOf(name), Named{name});
    for (const ModelNode &node : graph.outline().nodes) {
      if (!tensors.timeline.has(graph.blockOf(node)))
        continue;
      if (llvm::any_of(llvm::concat<const std::string>(node.inputs, node.outputs),
                       [&](StringRef name) { return mayBeLarge(graph.valueOf(name)); }))
        involved.insert(node.position);
      for (StringRef name : node.inputs)
        if (Named &named = names[graph.valueOf(name)]; !named.node)
          named.node = &node;
      for (StringRef name : node.outputs)
        if (Value value = graph.valueOf(name); value.getParentBlock() == graph.blockOf(node))
          names.try_emplace(value, Named{name, &node, /*isMade=*/true});
    }
    addWalk(graph.body());
  }

  void observe(const Observation &observation) override {
    tensors.observe(observation);
    mlir::Block *block = tensors.timeline.blockAt(observation.moment);
    auto &[values, next] = walks[block];
    if (observation.moment == tensors.timeline.startOf(block)) {
      next = 0;
      for (Value value : values) {
        live.erase(value);
        readsLeft[value] = reads.lookup(value);
      }
    }
    for (; next < values.size() && tensors.readyAt(values[next]) <= observation.moment; ++next)
      if (check != Check::EveryNaN || sources.empty())
        visit(values[next]);
  }

  /// The result for the part of the model that has run so far.
  CheckResult verdict() const {
    CheckResult result{.check = check};
    std::set<const ModelNode *> kept;
    for (const Source &source : sources) {
      if (isHarmless(source)) {
        result.notes.push_back(source.finding());
        continue;
      }
      result.findings.push_back(source.finding());
      if (check != Check::Float16)
        break;
      kept.insert(source.reach.begin(), source.reach.end());
    }
    for (const ModelNode *node : kept)
      result.keepInFloat32.push_back(node->name);
    return result;
  }

private:
  //===--- Elements -------------------------------------------------------------------------===//

  Suspicion suspicionOf(double element) const {
    if (std::isnan(element))
      return check == Check::Float16 ? Suspicion::None : Suspicion::NaN;
    if (std::abs(element) < (check == Check::Float16 ? float16Overflow : INFINITY))
      return Suspicion::None;
    return element < 0 ? Suspicion::TooLow : Suspicion::TooHigh;
  }

  bool hasSuspects(const Tensor &tensor) const {
    auto scan = [&]<typename T>() {
      return llvm::any_of(tensor.values<T>(), [&](T element) {
        return suspicionOf(static_cast<double>(static_cast<Widened<T>>(element))) !=
               Suspicion::None;
      });
    };
    return isFloat(tensor.dtype()) && visitDType(tensor.dtype(), scan);
  }

  /// The branch, loop or call that makes a value or has it as an argument, if one does.
  static Operation *flowOf(Value value) {
    Operation *op =
        value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
    return isFlow(op) ? op : nullptr;
  }

  /// Whether the value counts as an input. Marks do not pass through a branch, a loop or a call, so
  /// the results of one that was given suspect elements count as inputs.
  bool isGiven(Value value) const {
    if (Operation *flow = flowOf(value))
      return fedSuspects.contains(flow);
    return !value.getDefiningOp() || isa<ConstantOp>(value.getDefiningOp());
  }

  /// Marks the suspect elements of an input or a constant.
  void markGiven(Value value, std::span<double> elements, std::span<int64_t> marks) const {
    bool mayBeMask = check == Check::Float16 && reachesSoftmax(value);
    for (auto [element, mark] : llvm::zip(elements, marks)) {
      bool isIntended = std::abs(element) >= standInForInfinity ||
                        (mayBeMask && (element < 0 || element >= leastPositiveMask));
      if (Suspicion kind = suspicionOf(element); kind != Suspicion::None)
        mark = Mark(kind, isIntended ? Mark::intended : Mark::pending).bits();
    }
  }

  void markMade(std::span<double> elements, std::span<int64_t> marks) const {
    for (auto [element, mark] : llvm::zip(elements, marks))
      if (Suspicion kind = suspicionOf(element); kind != Suspicion::None)
        mark = Mark(kind, Mark::pending).bits();
  }

  /// Turns the marks that come into an op's result into the result's own, and blames those that
  /// vanish into an ordinary number. Returns whether a softmax gave any of them no weight.
  bool markComputed(Operation *op, std::span<double> elements, std::span<int64_t> marks) {
    bool isSoftmax = weighsBySoftmax(op), mayDrop = mayDropElements(op), hasMasked = false;
    double maskSized =
        dtypeOf(op->getResult(0)) == DType::F16 ? -leastSuspect : -standInForInfinity;
    for (auto [element, bits] : llvm::zip(elements, marks)) {
      Mark incoming(std::exchange(bits, 0));
      bool isLow = incoming && incoming.kind() <= Suspicion::TooLow;
      if (Suspicion kind = suspicionOf(element); kind != Suspicion::None) {
        // A NaN is new unless it comes from another, or from an infinity that is to blame itself.
        bool inherits = incoming && (kind != Suspicion::NaN || incoming.kind() == Suspicion::NaN ||
                                     incoming.isNumbered());
        bits = Mark(kind, inherits ? incoming.source() : Mark::pending).bits();
      } else if (isLow && isSoftmax) {
        hasMasked = true;
      } else if (isLow && element <= maskSized && incoming.isNumbered()) {
        bits = Mark(Suspicion::Clamped, incoming.source()).bits();
      } else if (incoming.kind() > Suspicion::Clamped && !mayDrop) {
        blame(incoming);
      }
    }
    return hasMasked;
  }

  /// Makes new suspects of the NaNs and infinities that only the kernel has. Returns whether there
  /// are any.
  bool markKernelFaults(Operation *op, ArrayRef<Tensor> operands, std::span<double> elements,
                        std::span<int64_t> marks) const {
    Tensor recomputed = castElements(tensors.evaluate(op, operands), DType::F64);
    bool hasFaults = false;
    for (auto [real, expected, mark] : llvm::zip(elements, recomputed.values<double>(), marks)) {
      if (std::isnan(real) ? !std::isnan(expected) : std::isinf(real) && std::isfinite(expected)) {
        mark = Mark(suspicionOf(real), Mark::pending).bits();
        hasFaults = true;
      }
    }
    return hasFaults;
  }

  //===--- Sources --------------------------------------------------------------------------===//

  bool isHarmless(const Source &source) const {
    if (check == Check::EveryNaN || source.firstHarmful || source.cause == Finding::Cause::Kernel)
      return false;
    // A NaN in an input or a constant may never be used, as when a Where does not select it.
    return source.isExcused || (check == Check::NaN && source.nodeInputs.empty());
  }

  void blame(Mark mark) {
    if (!mark.isNumbered())
      return;
    Source &source = *std::prev(
        llvm::partition_point(sources, [&](auto &one) { return one.first <= mark.source(); }));
    int64_t element = mark.source() - source.first;
    source.firstHarmful = std::min(source.firstHarmful.value_or(element), element);
  }

  /// Numbers the pending marks of an ONNX tensor, if it has any.
  void addSource(const Named &named, Finding::Cause cause, const Tensor &tensor,
                 ArrayRef<Tensor> nodeInputs, Marked &marked) {
    Source source{named, cause, numbered, 0, 0};
    for (auto [element, bits] : llvm::enumerate(marked.marks.values<int64_t>())) {
      if (Mark mark(bits); mark.source() == Mark::pending) {
        bits = Mark(mark.kind(), numbered + static_cast<int64_t>(element)).bits();
        if (source.count++ == 0)
          source.firstSuspect = static_cast<int64_t>(element);
      }
    }
    if (source.count == 0)
      return;
    source.tensor = tensor;
    source.nodeInputs = nodeInputs;
    if (named.isMade)
      source.reach.insert(named.node);
    numbered += tensor.size();
    marked.sources.insert(sources.size());
    followed.push_back(sources.size());
    sources.push_back(std::move(source));
  }

  /// Frees the tensors of the sources that no live value has elements of.
  void settleSources() {
    std::erase_if(followed, [&](size_t index) {
      if (llvm::any_of(live, [&](auto &entry) { return entry.second.sources.contains(index); }))
        return false;
      Source &source = sources[index];
      source.settled = source.finding();
      source.tensor = {};
      llvm::fill(source.nodeInputs, Tensor());
      return true;
    });
  }

  //===--- The walk -------------------------------------------------------------------------===//

  /// The operands of the value's op and then, if it is a node's output, that node's inputs.
  SmallVector<Value> readsOf(Value value) const {
    SmallVector<Value> read;
    if (Operation *op = value.getDefiningOp(); op && !isFlow(op))
      read = op->getOperands();
    if (Named named = names.lookup(value); named.isMade)
      for (StringRef input : named.node->inputs)
        read.push_back(graph.valueOf(input));
    return read;
  }

  bool mayBeLarge(Value value) const { return !large || large->contains(nameOf(value)); }

  /// Whether suspect elements may arise in the value, or come into it.
  bool isInvolved(Value value) const {
    Operation *op = value.getDefiningOp();
    if (!op || isFlow(op) || mayBeLarge(value))
      return true;
    return isa<ConstantOp>(op) ? nameOf(value).empty()
                               : involved.contains(blamedNode(op->getLoc()).getPosition());
  }

  void addWalk(mlir::Block &block) {
    auto add = [&](Value value) {
      auto isAvailable = [&](Value one) { return tensors.isAvailable(one, &block); };
      if (!isInvolved(value) || !isAvailable(value) || !llvm::all_of(readsOf(value), isAvailable))
        return;
      walks[&block].values.push_back(value);
      tensors.reserve(value, &block);
      for (Value read : readsOf(value)) {
        tensors.reserve(read, &block);
        readsLeft[read] = ++reads[read];
      }
    };
    llvm::for_each(block.getArguments(), add);
    for (Operation &op : block) {
      if (tensors.timeline.has(&op))
        for (mlir::Region &region : op.getRegions())
          addWalk(region.front());
      llvm::for_each(op.getResults(), add);
    }
  }

  void visit(Value value) {
    SmallVector<Value> inputs = readsOf(value);
    auto read = llvm::map_to_vector(inputs, [&](Value one) { return tensors.take(one).tensor; });
    Tensor tensor = tensors.take(value).tensor;
    if (Named named = names.lookup(value); named.isMade)
      for (Value one : inputs)
        for (size_t source : live.lookup(one).sources)
          sources[source].reach.insert(named.node);
    // What cannot be recomputed is dead, or else fails in its kernel.
    if (tensor && !llvm::any_of(read, std::logical_not()))
      judge(value, tensor, read);
    for (Value one : inputs)
      if (one.getParentBlock() == value.getParentBlock() && --readsLeft[one] == 0)
        live.erase(one);
    settleSources();
  }

  void judge(Value value, const Tensor &tensor, ArrayRef<Tensor> read) {
    Operation *op = flowOf(value) ? nullptr : value.getDefiningOp();
    ArrayRef<Tensor> operands = read.take_front(op ? op->getNumOperands() : 0);
    Marked marked;
    SmallVector<Tensor> operandMarks;
    for (size_t position = 0; position < operands.size(); ++position) {
      Marked operand = live.lookup(op->getOperand(position));
      operandMarks.push_back(operand.marks);
      marked.sources.merge(operand.sources);
    }
    bool inherits = !llvm::all_of(operandMarks, std::logical_not());
    bool isSuspect = hasSuspects(tensor);
    if (tensor.size() == 0 || isReference(tensor.dtype()) || (!inherits && !isSuspect))
      return;

    Tensor wide = castElements(tensor, DType::F64);
    marked.marks = Tensor(DType::I64, tensor.shape());
    std::span<double> elements = wide.values<double>();
    std::span<int64_t> marks = marked.marks.values<int64_t>();
    if (inherits)
      llvm::copy(incomingMarks(op, operands, operandMarks, tensors).values<int64_t>(),
                 marks.begin());
    if (isGiven(value))
      markGiven(value, elements, marks);
    else if (!op)
      markMade(elements, marks);
    else if (markComputed(op, elements, marks) || (check == Check::NaN && replacesNaN(op)))
      for (size_t source : marked.sources)
        sources[source].isExcused = true;

    if (auto named = names.find(value); named != names.end()) {
      bool isFaulty = op && isSuspect && check != Check::Float16 && tensors.isStored(value) &&
                      markKernelFaults(op, operands, elements, marks);
      using enum Finding::Cause;
      addSource(named->second,
                isFaulty               ? Kernel
                : named->second.isMade ? Node
                                       : Given,
                tensor, read.drop_front(operands.size()), marked);
    }
    for (Operation *user : value.getUsers()) {
      if (!isa<ReturnOp, YieldOp>(user) && !isFlow(user))
        continue;
      for (int64_t bits : marks) {
        blame(Mark(bits));
        if (bits != 0 && Mark(bits).source() != Mark::pending)
          fedSuspects.insert(isa<YieldOp>(user) ? user->getParentOp() : user);
      }
    }
    if (readsLeft[value] > 0 && llvm::any_of(marks, std::identity()))
      live[value] = std::move(marked);
  }

  const SourceGraph &graph;
  RunTensors tensors;
  Check check;
  const llvm::StringSet<> *large;
  /// The positions of the nodes that read or make a tensor that may be large.
  llvm::DenseSet<int64_t> involved;
  llvm::DenseMap<Value, Named> names;
  /// A block's values in order, with the first that is still to be visited.
  struct Walk {
    std::vector<Value> values;
    size_t next = 0;
  };
  std::map<mlir::Block *, Walk> walks;
  llvm::DenseMap<Value, int64_t> reads, readsLeft;
  llvm::DenseSet<Operation *> fedSuspects;
  llvm::DenseMap<Value, Marked> live;
  std::vector<Source> sources;
  /// The sources that are not settled.
  std::vector<size_t> followed;
  int64_t numbered = 0;
};

} // namespace

CheckResult checkRun(const Observer &observer, ArrayRef<NamedTensor> inputs, Check check,
                     const llvm::StringSet<> *large) {
  std::shared_ptr<const SourceGraph> graph;
  std::optional<Finder> finder;
  try {
    observer.run(inputs, [&](const Attempt &attempt) -> StepListener & {
      finder.reset();
      graph = observer.graphFor(attempt.variant, attempt.options);
      return finder.emplace(*graph, attempt, check, large);
    });
  } catch (const RunError &) {
    // The finding may well be the reason, as when a NaN has become an index.
    if (!finder || finder->verdict().findings.empty())
      throw;
  }
  return finder->verdict();
}

} // namespace glassine
