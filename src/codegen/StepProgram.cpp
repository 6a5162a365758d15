#include "codegen/StepProgram.h"

#include "codegen/DimTable.h"
#include "codegen/GenerateLoops.h"
#include "codegen/WeightsFile.h"
#include "ir/Constant.h"
#include "plan/LaunchOffsets.h"
#include "runtime/Routine.h"
#include "runtime/host/Host.h"
#include "support/Error.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace glassine {

using runtime::Slot;
using Storage = runtime::Buffer::Storage;

namespace {
class ProgramBuilder {
public:
  explicit ProgramBuilder(mlir::ModuleOp module)
      : graph(graphOf(module)), functions(module), weights(graph), dims(result.program) {}

  StepProgram build() && {
    for (auto [port, argument] :
         llvm::zip(portsOf(graph.getInputs()), graph.getBody()->getArguments())) {
      addBuffer(argument, port.getName(), Storage::Input, product(port.getType().getShape()));
      program.inputs.push_back(portFor(port, argument));
    }
    add(*graph.getBody());
    add(cast<ReturnOp>(graph.getBody()->back()));
    return std::move(result);
  }

private:
  /// Adds all but the terminator, and frees each of the block's heap buffers after its last use.
  void add(mlir::Block &block) {
    llvm::DenseMap<Value, Operation *> lastUser;
    for (Operation &op : block)
      forEachValueUsed(&op, [&](Value buffer) { lastUser[buffer] = &op; });

    for (Operation &op : block.without_terminator()) {
      llvm::TypeSwitch<Operation *>(&op)
          .Case<WeightsOp, AllocOp, CapacityOp, GuardOp, ReadDimOp, LaunchOp, InvokeOp, HookPointOp,
                IfOp, LoopOp>([&](auto step) { add(step); })
          .Default([](Operation *other) {
            fail<InternalError>("{0} is not a step that the runtime can take", other->getName());
          });
      auto releaseIfLast = [&](Value buffer) {
        if (buffer.getParentBlock() != &block || lastUser.lookup_or(buffer, &op) != &op)
          return;
        lastUser[buffer] = nullptr;
        if (program.buffers[buffers.at(buffer)].storage == Storage::Heap)
          program.steps.emplace_back(runtime::Release{buffers.at(buffer)});
      };
      forEachValueUsed(&op, releaseIfLast);
      llvm::for_each(op.getResults(), releaseIfLast);
    }
  }

  std::vector<runtime::BufferId> idsOf(mlir::ValueRange values) const {
    std::vector<runtime::BufferId> ids;
    for (Value value : values)
      ids.push_back(buffers.at(value));
    return ids;
  }

  uint32_t functionNumber(const std::string &symbol) {
    auto [number, isNew] = functionNumbers.try_emplace(symbol, result.kernels.size());
    if (isNew)
      result.kernels.push_back(symbol);
    return number->second;
  }

  runtime::Buffer &addBuffer(Value value, StringRef name, Storage storage, const Dim &count) {
    buffers[value] = program.buffers.size();
    DType dtype = cast<BufferType>(value.getType()).getDtype();
    return program.buffers.emplace_back(
        runtime::Buffer{.name = name.str(),
                        .storage = storage,
                        .bytes = dims.slot(count * byteWidth(dtype)),
                        .dtype = static_cast<int32_t>(dtype)});
  }

  runtime::Port portFor(PortAttr port, Value buffer) {
    ArrayRef<Dim> shape = port.getType().getShape();
    std::vector<std::string> names;
    for (const Dim &dim : shape)
      names.push_back(dim.isConstant() ? "" : dim.isSymbol() ? dim.asAtom()->name : dim.str());
    return {port.getName().str(), static_cast<int32_t>(port.getType().getDtype()),
            dims.slotsOf(shape),  names,
            buffers.at(buffer),   port.getNotation().str()};
  }

  runtime::NodeId nodeFor(NodeAttr node) {
    auto [entry, isNew] = nodes.try_emplace(node, program.nodes.size());
    if (isNew)
      program.nodes.push_back({node.getName().str(), node.getOp().str(), node.getModule().str(),
                               shortSource(node.getSource()).str()});
    return entry->second;
  }

  void add(WeightsOp op) {
    addBuffer(op, op.getName(), Storage::Weights, lengthOfRecipe(op.getRecipe())).offset =
        weights.offsets.at(op);
  }

  void add(AllocOp op) {
    runtime::Buffer &buffer = addBuffer(op, op.getName(), Storage::Arena, op.getCount());
    if (!op.getLive() || op.getLive()->size() != 2)
      fail<InternalError>("buffer '{0}' has no lifetime", op.getName());
    buffer.first = op.getLive()->front();
    buffer.last = op.getLive()->back();
    if (llvm::any_of(op->getUsers(), llvm::IsaPred<ReturnOp>))
      buffer.storage = Storage::Output;
    else if (dims.dependsOnData(buffer.bytes) || isPassedOn(op) ||
             isReference(op.getType().getDtype()))
      buffer.storage = Storage::Heap;
    if (buffer.storage != Storage::Arena)
      program.steps.emplace_back(runtime::Allocate{buffers.at(op)});
  }

  void add(CapacityOp op) {
    program.capacity = dims.slot(op.getSymbol());
    capacity = op.getSymbol();
  }

  void add(GuardOp op) {
    using Runtime = runtime::CheckGuard::Relation;
    Slot lhs = dims.slot(op.getLhs()), rhs = dims.slot(op.getRhs());
    Runtime relation = op.getRelation() == Relation::Equal      ? Runtime::Equal
                       : op.getRelation() == Relation::NotEqual ? Runtime::NotEqual
                                                                : Runtime::AtMost;
    dims.stepsFor(dims.dependsOnData(lhs) || dims.dependsOnData(rhs) || op->getParentOp() != graph)
        .emplace_back(runtime::CheckGuard{relation, lhs, rhs, op.getLhs().str(), op.getRhs().str(),
                                          op.getReason().str(), nodeFor(blamedNode(op.getLoc())),
                                          op.getGuess().value_or(-1)});
  }

  void add(ReadDimOp op) {
    Slot element = dims.slot(op.getElement());
    program.steps.emplace_back(
        runtime::ReadDim{dims.defineFromData(op.getSymbol()), buffers.at(op.getSource()), element});
  }

  std::vector<runtime::TensorView> viewsOf(mlir::ValueRange operands, mlir::ArrayAttr tensors) {
    std::vector<runtime::TensorView> views;
    for (auto tensor : tensors.getAsRange<PlacedAttr>())
      views.push_back({tensor.getName().str(), static_cast<int32_t>(tensor.getType().getDtype()),
                       buffers.at(operands[tensor.getOperand()]),
                       dims.slot(tensor.getLayout().getOffset()),
                       dims.slotsOf(tensor.getType().getShape()),
                       dims.slotsOf(tensor.getLayout().getStrides())});
    return views;
  }

  runtime::Report reportFor(Operation *step, StringRef name) {
    runtime::Report report{.name = name.str(),
                           .op = blamedNode(step->getLoc()).getOp().str(),
                           .operations = dims.slot(0),
                           .integerOperations = dims.slot(0),
                           .bytes = dims.slot(0),
                           .iterations = iterations};
    for (NodeAttr node : nodesOf(step->getLoc()))
      report.nodes.push_back(nodeFor(node));
    return report;
  }

  void add(LaunchOp op) {
    Operation *function = functions.lookup(op.getKernel());
    auto attribute = [&]<typename Attr = DimAttr>(StringRef name) {
      auto attr = function->getAttrOfType<Attr>(name);
      if (!attr)
        fail<InternalError>("{0} is not a generated kernel: it has no {1}", op.getKernel(), name);
      return attr.getValue();
    };
    Shape arguments;
    for (const Dim &symbol : attribute.operator()<DimsAttr>(symbolsAttrName))
      arguments.push_back(valueInLaunch(op, symbol));
    runtime::Launch launch{.kernel = functionNumber(op.getKernel().str()),
                           .buffers = idsOf(op.getBuffers()),
                           .dims = dims.slotsOf(arguments),
                           .tasks = dims.slot(attribute(tasksAttrName)),
                           .scratchBytes = dims.slot(attribute(scratchAttrName)),
                           .sharedBytes = dims.slot(0),
                           .report = reportFor(op, op.getName())};
    if (auto barriers = function->getAttrOfType<DimsAttr>(barriersAttrName)) {
      launch.barriers = dims.slotsOf(barriers.getValue());
      launch.sharedBytes = dims.slot(attribute(sharedAttrName));
    }
    if (AllocOp cache = cacheAmong(op.getBuffers()); op.getCopiesPast())
      launch.unlessSame = idsOf({cache.getPast(), cache.getResult()});
    runtime::Report &report = launch.report;
    report.reads = viewsOf(op.getBuffers(), op.getReads());
    report.writes = viewsOf(op.getBuffers(), op.getWrites());
    report.op = attribute.operator()<mlir::StringAttr>(opAttrName).str();
    report.operations = dims.slot(attribute(operationsAttrName));
    report.integerOperations = dims.slot(attribute(integerOperationsAttrName));
    report.bytes = dims.slot(attribute(bytesAttrName));
    report.shapes = dims.slotsOf(attribute.operator()<DimsAttr>(shapesAttrName));
    report.handicap = attribute.operator()<mlir::StringAttr>(handicapAttrName).str();
    if (auto rewrite = function->getAttrOfType<mlir::StringAttr>(approximationAttrName))
      report.approximation = rewrite.str();
    for (auto check : op.getChecks().getAsRange<CheckAttr>())
      launch.checks.push_back(
          {check.getKind() == CheckKind::DivisionByZero ? runtime::Check::Kind::DivisionByZero
                                                        : runtime::Check::Kind::IndexOutOfRange,
           nodeFor(check.getNode()), dims.slotsOf(check.getShape()), dims.slot(check.getBound())});
    program.steps.emplace_back(std::move(launch));
  }

  //===--- Calls, branches and loops --------------------------------------------------------===//

  /// Gives the op's symbols their slots, and its results their buffers.
  void define(Operation *op, StringRef name) {
    for (const Dim &symbol : symbolsDefinedBy(op))
      dims.defineFromData(symbol);
    for (Value buffer : op->getResults())
      addBuffer(buffer, name, Storage::Heap, 0);
  }

  void add(InvokeOp op) {
    define(op, op.getName());
    auto tensorsOf = [&](mlir::ValueRange values, mlir::TypeRange types) {
      std::vector<runtime::Invoke::Tensor> tensors;
      for (auto [buffer, type] : llvm::zip(values, types))
        tensors.push_back({buffers.at(buffer),
                           static_cast<int32_t>(cast<TensorType>(type).getDtype()),
                           dims.slotsOf(cast<TensorType>(type).getShape())});
      return tensors;
    };
    runtime::Invoke invoke{.routine = functionNumber(std::string(runtime::routineSymbolPrefix) +
                                                     op.getRoutine().str()),
                           .site = callSites++,
                           .operands = tensorsOf(op.getBuffers(), op.getSignature().getInputs()),
                           .results = tensorsOf(op.getResults(), op.getSignature().getResults()),
                           .integers = dims.slotsOf(op.getIntegers()),
                           .symbols = dims.slotsOf(op.getSymbols()),
                           .isCustom = op.getRoutine() == customRoutine,
                           .node = nodeFor(blamedNode(op.getLoc())),
                           .report = reportFor(op, op.getName())};
    for (StringRef text : op.getTexts().getAsValueRange<mlir::StringAttr>())
      invoke.texts.push_back(text.str());
    invoke.report.reads = viewsOf(op.getBuffers(), op.getReads());
    invoke.report.handicap =
        invoke.isCustom ? "a custom op" : "irregular work, in a routine of the runtime";
    // The results are dense. No stride can be computed yet, as the routine decides their shapes.
    for (auto tensor : op.getWrites().getAsRange<PlacedAttr>()) {
      const runtime::Invoke::Tensor &made = invoke.results[tensor.getOperand()];
      invoke.report.writes.push_back(
          {tensor.getName().str(), made.dtype, made.buffer, dims.slot(0), made.shape});
    }
    program.steps.emplace_back(std::move(invoke));
  }

  void add(HookPointOp op) {
    runtime::HookPoint show{reportFor(op, op.getName())};
    show.report.writes = viewsOf(op.getBuffers(), op.getWrites());
    program.steps.emplace_back(std::move(show));
  }

  void assign(Operation *op, mlir::ValueRange sources, ArrayRef<Dim> values) {
    runtime::Assign step{idsOf(op->getResults()), idsOf(sources),
                         dims.slotsOf(symbolsDefinedBy(op)), dims.slotsOf(values)};
    program.steps.emplace_back(std::move(step));
  }

  /// Returns the number of the jump, whose target is still to be set.
  size_t jumpUnless(const Dim &condition) {
    Slot slot = dims.slot(condition);
    program.steps.emplace_back(runtime::JumpUnless{slot});
    return program.steps.size() - 1;
  }

  void setTarget(size_t jump, uint32_t target) {
    std::get<runtime::JumpUnless>(program.steps[jump]).target = target;
  }

  void add(mlir::Region &region) {
    Slot first = program.dims.size();
    add(region.front());
    auto yield = cast<YieldOp>(region.front().back());
    assign(region.getParentOp(), yield.getValues(), yield.getDims());
    for (Value buffer : yield.getValues())
      if (buffer.getParentRegion() == &region && !isa<mlir::BlockArgument>(buffer))
        program.steps.emplace_back(runtime::Release{buffers.at(buffer)});
    dims.forgetSince(first);
  }

  void add(IfOp op) {
    define(op, op.getLabel());
    size_t toElse = jumpUnless(op.getCondition());
    add(op.getThenRegion());
    size_t toEnd = jumpUnless(0);
    setTarget(toElse, dims.jumpTarget());
    add(op.getElseRegion());
    setTarget(toEnd, dims.jumpTarget());
  }

  void add(LoopOp op) {
    define(op, op.getLabel());
    for (auto [argument, id] : llvm::zip(op.getBodyRegion().getArguments(), idsOf(op.getResults())))
      buffers[argument] = id;
    assign(op, op.getInputs(), op.getInitial());
    uint32_t top = dims.jumpTarget();
    size_t toEnd = jumpUnless(op.getCondition());
    iterations.push_back(dims.slot(op.getSymbols().front()));
    add(op.getBodyRegion());
    iterations.pop_back();
    setTarget(jumpUnless(0), top);
    setTarget(toEnd, dims.jumpTarget());
  }

  void add(ReturnOp op) {
    for (auto [port, buffer] : llvm::zip(portsOf(graph.getOutputs()), op.getValues())) {
      if (AllocOp cache = cacheAmong(buffer)) {
        bool grows = false;
        cache.getCount().forEachSymbol([&](const Dim &symbol) { grows |= symbol == capacity; });
        program.caches.push_back({cast<mlir::BlockArgument>(cache.getPast()).getArgNumber(),
                                  static_cast<uint32_t>(program.outputs.size()),
                                  static_cast<uint32_t>(cache.getAxis().value_or(0)), grows});
      }
      program.outputs.push_back(portFor(port, buffer));
    }
  }

  GraphOp graph;
  mlir::SymbolTable functions;
  WeightsLayout weights;
  StepProgram result;
  runtime::Program &program = result.program;
  DimTable dims;
  llvm::DenseMap<Value, runtime::BufferId> buffers;
  llvm::DenseMap<NodeAttr, runtime::NodeId> nodes;
  llvm::StringMap<uint32_t> functionNumbers;
  uint32_t callSites = 0;
  Dim capacity;
  /// The counters of the loops around the step that is being added.
  std::vector<Slot> iterations;
};
} // namespace

StepProgram buildStepProgram(mlir::ModuleOp module, const Target &target) {
  StepProgram result = ProgramBuilder(module).build();
  result.program.cpu = target.cpu;
  for (std::string_view feature : runtime::checkableCpuFeatures())
    if (llvm::is_contained(target.features, feature))
      result.program.cpuFeatures.emplace_back(feature);
  return result;
}

} // namespace glassine
