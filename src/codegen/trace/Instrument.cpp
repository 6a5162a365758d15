#include "codegen/trace/Instrument.h"

#include "codegen/GenerateLoops.h"
#include "codegen/emit/Emitter.h"
#include "codegen/emit/Upstream.h"
#include "codegen/trace/Dataflow.h"
#include "ir/Constant.h"
#include "ir/ops/Dots.h"
#include "ir/ops/LoopOps.h"
#include "runtime/Kernel.h"
#include "support/Error.h"

namespace glassine::trace {

/// The element type of a value. Its bits alone do not tell signedness or a 16-bit float, so the
/// type that its user takes it for decides, if that fits.
static DType dtypeOfValue(Value value, DType expected) {
  if (auto apply = value.getDefiningOp<ApplyOp>())
    return apply.getResultDtype();
  if (auto dot = value.getDefiningOp<DotOp>())
    return Dot::of(dot.getKind()).sum;
  if (auto read = value.getDefiningOp<ReadOp>())
    return read.getBuffer().getType().getDtype();
  mlir::Type type = mlir::getElementTypeOrSelf(value);
  if (type.isF64() || type.isInteger(1))
    return type.isF64() ? DType::F64 : DType::Bool;
  if (type.isF32())
    return widened(expected) == DType::F32 ? expected : DType::F32;
  return type.isInteger(8 * byteWidth(expected)) && isInteger(expected) ? expected : DType::I64;
}

namespace {
class FunctionInstrumenter {
public:
  FunctionInstrumenter(func::FuncOp function, Instrumentation &result, Notify notify, void *user)
      : function(function), dataflow(function), emit(&function.front()), result(result),
        notify(notify), user(user), buffers(result.launches.back().buffers.size()),
        scratch(function.getArgument(buffers + (function->hasAttr(sharedAttrName) ? 3 : 2))) {}

  void run() {
    SmallVector<Operation *> original;
    function.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) { original.push_back(op); });
    llvm::DenseMap<Operation *, SmallVector<Dataflow::Assignment>> assignmentsBefore;
    for (const Dataflow::Assignment &assignment : dataflow.assignments())
      assignmentsBefore[assignment.before].push_back(assignment);
    for (auto &[op, assignments] : assignmentsBefore)
      llvm::sort(assignments, [](const auto &a, const auto &b) { return rank(a) < rank(b); });

    // The block follows the kernel's own scratch memory.
    Dim ownBytes = function->getAttrOfType<DimAttr>(scratchAttrName).getValue();
    emit.builder.setInsertionPoint(original[1]);
    start = emit.advance(scratch, ownScratchEnd(ownBytes), DType::U8).getDefiningOp();
    Site entry{Site::Kind::Entry};
    for (Value buffer : function.getArguments().take_front(buffers))
      entry.values.push_back(record(buffer));
    entry.values.push_back(record(scratch));
    add(std::move(entry), original[1]);

    for (Operation *op : llvm::drop_begin(original)) {
      for (const Dataflow::Assignment &assignment : assignmentsBefore.lookup(op))
        assign(assignment);
      visit(op);
    }
    function->setAttr(scratchAttrName, DimAttr::get(function.getContext(), ownBytes + blockBytes));
  }

private:
  /// Temporaries first, then a loop's variables in their order.
  static int64_t rank(const Dataflow::Assignment &assignment) {
    if (assignment.source == assignment.variable)
      return -1;
    return cast<mlir::OpResult>(assignment.variable).getResultNumber();
  }

  Index ownScratchEnd(const Dim &bytes) {
    Index end = emit.dim(bytes);
    // Symbols that the emitter has asked for are new arguments, after those there were.
    Shape symbols(function->getAttrOfType<DimsAttr>(symbolsAttrName).getValue());
    llvm::append_range(symbols, emit.symbols());
    function->setAttr(symbolsAttrName, DimsAttr::get(function.getContext(), symbols));
    function.setType(emit.builder.getFunctionType(function.front().getArgumentTypes(), {}));
    return end;
  }

  void visit(Operation *op) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      Site site{Site::Kind::Statement};
      site.target = element(write, write.getValue());
      site.expression = term(write.getValue(), site.target.access.dtype);
      add(std::move(site), op);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      add({.kind = Site::Kind::Loop,
           .values = {record(loop.getLowerBound()), record(loop.getUpperBound()),
                      record(loop.getStep())}},
          op);
      if (op->getParentOp() == function)
        add({Site::Kind::Unit}, &loop.getBody()->front());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      add({.kind = Site::Kind::Branch, .values = {record(branch.getCondition())}}, op);
    } else if (auto fault = dyn_cast<FaultOp>(op)) {
      add({.kind = Site::Kind::Fault,
           .values = {record(fault.getElement()), record(fault.getValue())}},
          op);
    } else if (isa<func::ReturnOp>(op)) {
      add({Site::Kind::Exit}, op);
    }
  }

  void assign(const Dataflow::Assignment &assignment) {
    Site site{Site::Kind::Statement};
    DType dtype = dtypeOfValue(assignment.source, expectedBy(assignment.variable));
    site.target = variable(assignment.variable, assignment.source, dtype);
    site.expression = assignment.source == assignment.variable
                          ? definition(assignment.source, dtype)
                          : term(assignment.source, dtype);
    add(std::move(site), assignment.before);
  }

  /// The type that some user of the value, or of what its loop passes it on to, takes it for.
  static DType expectedBy(Value value) {
    SmallVector<Operation *> users(value.getUsers());
    if (auto loop = value.getDefiningOp<scf::ForOp>())
      llvm::append_range(
          users, loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(cast<mlir::OpResult>(value)))
                     .getUsers());
    for (Operation *user : users) {
      if (auto apply = dyn_cast<ApplyOp>(user))
        return apply.getDtype();
      if (auto dot = dyn_cast<DotOp>(user))
        return Dot::of(dot.getKind()).sum;
      if (auto write = dyn_cast<WriteOp>(user))
        return write.getBuffer().getType().getDtype();
    }
    for (Operation *user : users)
      if (user->getNumResults() > 0 && user->getNumRegions() == 0)
        return expectedBy(user->getResult(0));
    return DType::F32;
  }

  void add(Site site, Operation *before) {
    site.launch = result.launches.size() - 1;
    for (Operation *op = before->getParentOp(); op != function; op = op->getParentOp())
      ++site.depth;
    emit.builder.setInsertionPoint(before);
    emit.make<NotifyOp>(start->getResult(0), std::ssize(result.sites),
                        reinterpret_cast<uint64_t>(notify), reinterpret_cast<uint64_t>(user));
    result.sites.push_back(std::move(site));
  }

  /// Copies the value into the block, wherever it is defined.
  Recorded record(Value value, DType expected = DType::I64) {
    if (!value)
      return {};
    Recorded place{0, Emitter::widthOf(value), dtypeOfValue(value, expected)};
    auto [known, isNew] = offsets.try_emplace(value, blockBytes);
    place.offset = known->second;
    if (!isNew)
      return place;
    blockBytes += llvm::alignTo(place.lanes * byteWidth(widened(place.dtype)), sizeof(int64_t));

    Operation *op = value.getDefiningOp();
    if (value.getParentBlock() == start->getBlock() && (!op || op->isBeforeInBlock(start)))
      emit.builder.setInsertionPointAfter(start);
    else
      emit.builder.setInsertionPointAfterValue(value);
    Value copy = value;
    if (place.dtype == DType::Bool)
      copy = emit.make<arith::ExtUIOp>(Emitter::vectorOf(emit.builder.getI8Type(), place.lanes),
                                       value);
    // A value is recorded as int64 or in its widened type, which memory holds as registers do.
    DType plain = place.dtype == DType::Bool ? DType::U8 : widened(place.dtype);
    Value offset =
        emit.make<arith::ConstantOp>(emit.builder.getIndexAttr(place.offset / byteWidth(plain)));
    Value zero = emit.make<arith::ConstantOp>(emit.builder.getIndexAttr(0));
    Value slot = emit.advance(start->getResult(0), {emit, offset}, plain);
    emit.write(copy, {.buffer = slot, .offset = {emit, zero}}, {place.lanes, nullptr});
    return place;
  }

  template <typename AccessOp>
  Term element(AccessOp op, Value value) {
    Access access{.dtype = op.getBuffer().getType().getDtype(),
                  .buffer = record(op.getBuffer()),
                  .offset = record(op.getOffset()),
                  .stride = record(op.getStride()),
                  .shift = record(op.getShift()),
                  .mask = record(op.getMask()),
                  .axis = op.getAxis()};
    if (op.getTensor())
      access.tensor = op.getTensor()->str();
    for (Value index : op.getIndices())
      access.indices.push_back(record(index));
    return {.kind = Term::Kind::Element, .value = record(value, access.dtype), .access = access};
  }

  Term variable(Value member, Value value, DType dtype) {
    Value leader = dataflow.variableOf(member);
    int64_t number = numbers.try_emplace(leader, numbers.size()).first->second;
    bool isCarried = leader.getDefiningOp()->getNumRegions() > 0;
    return {.kind = Term::Kind::Variable,
            .value = record(value, dtype),
            .name = format("{0}{1}", isCarried ? "acc" : "tmp", number),
            .variable = number};
  }

  Term term(Value value, DType expected) {
    if (dataflow.variableOf(value))
      return variable(value, value, expected);
    if (auto read = value.getDefiningOp<ReadOp>())
      return element(read, value);
    return definition(value, expected);
  }

  /// Spells out each lane's products.
  Term sumOfProducts(DotOp op) {
    Dot dot = Dot::of(op.getKind());
    auto call = [](const char *name, Term a, Term b) {
      return Term{
          .kind = Term::Kind::Function, .name = name, .operands = {std::move(a), std::move(b)}};
    };
    auto picked = [&](Value group, DType dtype, int64_t member, int64_t perLane) {
      Term result{.kind = Term::Kind::Lanes, .operands = {term(group, dtype)}};
      for (int64_t lane = 0; lane < Emitter::widthOf(op); ++lane)
        result.lanes.push_back(lane * perLane + member);
      return result;
    };
    Term sum = term(op.getSums(), dot.sum);
    for (auto [left, right] : llvm::zip(op.getLefts(), op.getRights()))
      for (int64_t member = 0; member < dot.group; ++member)
        sum = call("+", std::move(sum),
                   call("*", picked(left, dot.left, member, 0),
                        picked(right, dot.right, member, dot.group)));
    return sum;
  }

  Term definition(Value value, DType expected) {
    Operation *op = value.getDefiningOp();
    if (auto dot = value.getDefiningOp<DotOp>())
      return sumOfProducts(dot);
    if (std::optional<std::vector<int64_t>> lanes = op ? laneSources(op) : std::nullopt)
      return {.kind = Term::Kind::Lanes,
              .operands = {term(op->getOperand(0), expected)},
              .lanes = *lanes};
    Term call{.kind = Term::Kind::Function, .name = op ? functionName(op) : ""};
    if (call.name.empty())
      return {.value = record(value, expected)};

    auto apply = dyn_cast<ApplyOp>(op);
    DType dtype = apply ? apply.getDtype() : isa<arith::SelectOp>(op) ? expected : DType::F32;
    for (Value operand : op->getOperands().take_front(call.name == "is_nan" ? 1 : 3))
      call.operands.push_back(term(operand, dtype));
    if (call.name == "select" && call.operands[0].kind == Term::Kind::Literal)
      return {.kind = Term::Kind::Choice,
              .value = call.operands[0].value,
              .operands = {call.operands[1], call.operands[2]}};
    return call;
  }

  func::FuncOp function;
  Dataflow dataflow;
  Emitter emit;
  Instrumentation &result;
  Notify notify;
  void *user;
  size_t buffers;
  Value scratch;
  /// The op that computes the address of the block of recorded values.
  Operation *start = nullptr;
  int64_t blockBytes = 0;
  llvm::DenseMap<Value, int64_t> offsets, numbers;
};
} // namespace

static std::optional<Filling> firstTensorOf(AllocOp alloc, DimValue valueOf) {
  for (Operation *user : alloc->getUsers()) {
    auto launch = dyn_cast<LaunchOp>(user);
    if (!launch)
      continue;
    for (auto tensor : launch.getWrites().getAsRange<PlacedAttr>()) {
      if (tensor.getName().empty() || tensor.getName() != alloc.getName() ||
          launch.getBuffers()[tensor.getOperand()] != alloc)
        continue;
      Filling filling{tensor.getName().str()};
      for (auto [dim, step] :
           llvm::zip(tensor.getType().getShape(), tensor.getLayout().getStrides())) {
        std::optional<int64_t> extent = valueOf(dim), stride = valueOf(step);
        if (!extent || !stride)
          return std::nullopt;
        filling.shape.push_back(*extent);
        filling.strides.push_back(*stride);
      }
      return filling;
    }
  }
  return std::nullopt;
}

/// A buffer has the name of its first tensor, which others may have replaced in place.
static std::vector<std::string> tensorsOf(LaunchOp launch) {
  std::vector<std::string> names(launch.getBuffers().size());
  for (mlir::ArrayAttr tensors : {launch.getReads(), launch.getWrites()})
    for (auto tensor : tensors.getAsRange<PlacedAttr>())
      if (launch.getBuffers()[tensor.getOperand()].getDefiningOp<AllocOp>())
        names[tensor.getOperand()] = tensor.getName();
  return names;
}

static Buffer describeBuffer(GraphOp graph, Value value, DimValue valueOf) {
  Buffer buffer{.name = nameOf(value).str(), .dtype = cast<BufferType>(value.getType()).getDtype()};
  if (auto alloc = value.getDefiningOp<AllocOp>()) {
    buffer.count = alloc.getCount().str();
    buffer.live.emplace(alloc.getLive()->front(), alloc.getLive()->back());
    buffer.first = firstTensorOf(alloc, valueOf);
  } else if (auto argument = dyn_cast<mlir::BlockArgument>(value);
             argument && argument.getOwner() == graph.getBody()) {
    buffer.input = argument.getArgNumber();
  }
  auto returned = graph.getBody()->getTerminator()->getOperands();
  if (auto found = llvm::find(returned, value); found != returned.end()) {
    buffer.output = found - returned.begin();
    buffer.name = portsOf(graph.getOutputs())[*buffer.output].getName();
  }
  return buffer;
}

Instrumentation instrument(mlir::ModuleOp module, function_ref<bool(LaunchOp)> isChosen,
                           DimValue valueOf, Notify notify, void *user) {
  Instrumentation result;
  GraphOp graph = graphOf(module);
  mlir::SymbolTable functions(module);
  llvm::DenseMap<Value, size_t> bufferNumbers;
  for (auto [number, step] : llvm::enumerate(llvm::filter_to_vector(opsIn(graph), isNumbered))) {
    auto op = dyn_cast<LaunchOp>(step);
    if (!op || !isChosen(op))
      continue;
    Launch &launch = result.launches.emplace_back(op.getName().str(), number);
    for (NodeAttr node : nodesOf(op.getLoc()))
      launch.nodes.push_back(node.getName().str());
    launch.tensors = tensorsOf(op);
    for (Value buffer : op.getBuffers()) {
      auto [known, isNew] = bufferNumbers.try_emplace(buffer, result.buffers.size());
      if (isNew)
        result.buffers.push_back(describeBuffer(graph, buffer, valueOf));
      launch.buffers.push_back(known->second);
    }
    FunctionInstrumenter(functions.lookup<func::FuncOp>(op.getKernel()), result, notify, user)
        .run();
  }
  return result;
}

} // namespace glassine::trace
