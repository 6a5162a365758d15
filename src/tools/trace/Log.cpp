#include "tools/trace/Log.h"

#include "support/Error.h"
#include "support/Printable.h"
#include "tensor/Print.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace glassine::trace {

/// A scalar as text. A whole float has no ".0", since lines are long and the log gives each
/// buffer's type.
static std::string show(const Tensor &scalar) {
  std::string text = formatElement(scalar, 0);
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

std::string Log::Place::str() const {
  return format("{0}[{1:$[,]}]", printable(name), llvm::iterator_range(indices));
}

void Log::add(TraceLine line) {
  if (limit > 0 && std::ssize(result.lines) == limit)
    result.truncated = true;
  else
    result.lines.push_back(std::move(line));
}

static bool selectsFrom(const Selection &selection, size_t launch) {
  auto found = selection.lower_bound({launch, 0});
  return found != selection.end() && found->first.first == launch;
}

void Log::operator()(const Site &site, const Frame &frame) {
  if (result.truncated)
    return;
  auto number = [&](size_t i) { return frame.integer(site.values[i]); };
  int depth = selection ? 1 : site.depth + 1;
  switch (site.kind) {
  case Site::Kind::Entry:
  case Site::Kind::Exit:
    if (selection && !selectsFrom(*selection, site.launch))
      return;
    return site.kind == Site::Kind::Entry ? enterKernel(code.launches[site.launch])
                                          : leaveKernel(code.launches[site.launch]);
  case Site::Kind::Unit:
    count = 0;
    return;
  case Site::Kind::Loop:
    if (!selection)
      add({"loop", depth,
           format("loop from {0} to {1}{2}", number(0), number(1),
                  number(2) == 1 ? "" : format(" step {0}", number(2)))});
    return;
  case Site::Kind::Branch:
    if (!selection)
      add({"branch", depth, number(0) ? "branch taken" : "branch not taken"});
    return;
  case Site::Kind::Fault:
    return add(
        {"call", depth, format("call record_fault(element {0}, value {1})", number(0), number(1))});
  case Site::Kind::Statement:
    break;
  }
  const std::set<int64_t> *chosen = nullptr;
  if (selection) {
    auto found = selection->find({site.launch, frame.unit()});
    if (found == selection->end())
      return;
    chosen = &found->second;
  }
  for (int64_t lane = 0; lane < site.target.value.lanes; ++lane, ++count)
    if (frame.isActive(site.target, lane) && (!chosen || chosen->contains(count)))
      statement(site, frame, lane);
}

//===--- Kernels and buffers ----------------------------------------------------------------===//

std::string Log::bufferName(size_t buffer) const {
  const std::string &name =
      tenants.contains(buffer) ? tenants.at(buffer) : code.buffers[buffer].name;
  return name.empty() ? format("tmp{0}", buffer) : name;
}

void Log::enterKernel(const Launch &launch) {
  std::vector<std::string> arguments;
  for (auto [number, tensor] : llvm::zip(launch.buffers, launch.tensors)) {
    const Buffer &buffer = code.buffers[number];
    bool isNew = buffer.live && buffer.live->first == launch.number;
    if (!tensor.empty() && !isNew && !buffer.output)
      tenants[number] = tensor;
    arguments.push_back(printable(bufferName(number)));
    if (isNew)
      add({"allocate", 0,
           format("buffer {0} comes to life: {1} x {2}", arguments.back(), buffer.count,
                  nameOf(buffer.dtype))});
  }
  add({"kernel", 0,
       format("call kernel {0}({1}) for {2}", launch.name, llvm::join(arguments, ", "),
              printable(llvm::join(launch.nodes, ", ")))});
  count = 0;
  std::erase_if(known, [](Cell cell) { return cell.buffer < 0; });
}

void Log::leaveKernel(const Launch &launch) {
  for (size_t number : std::set(launch.buffers.begin(), launch.buffers.end()))
    if (const Buffer &buffer = code.buffers[number];
        buffer.live && buffer.live->second == launch.number && !buffer.output)
      add({"free", 0, format("buffer {0} dies", printable(bufferName(number)))});
}

//===--- Statements -------------------------------------------------------------------------===//

Log::Place Log::inWhole(Place place) const {
  for (const Part &part : parts)
    if (part.tensor == place.name && part.storedAs == place.name &&
        part.ownShape.size() == place.indices.size())
      return {place.name, part.tensorIndices(place.indices)};
  return place;
}

Log::Place Log::placeIn(const Filling &tensor, int64_t element) const {
  Place place{tensor.name, {}};
  for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
    place.indices.push_back(stride == 0 ? 0 : element / stride % extent);
  return inWhole(place);
}

Log::Place Log::placeOf(const Term &term, const Frame &frame, int64_t lane) const {
  if (term.kind == Term::Kind::Variable)
    return {term.name, {lane}};
  const Access &access = term.access;
  if (access.tensor && !access.tensor->empty())
    return inWhole({*access.tensor, frame.indicesOf(access, lane)});
  Cell cell = frame.cellOf(term, lane);
  int64_t element = cell.position / byteWidth(access.dtype);
  if (cell.buffer == Cell::scratch)
    return {"scratch", {element}};
  // An unnamed view of a named tensor, such as a reshaped bias, is shown as that tensor.
  if (auto port = ports.find(cell.buffer); port != ports.end())
    return placeIn(port->second, element);
  return {format("tmp{0}", cell.buffer), frame.indicesOf(access, lane)};
}

Log::Place Log::wholePlaceOf(const Term &term, const Frame &frame, int64_t lane,
                             bool isTarget) const {
  Cell cell = frame.cellOf(term, lane);
  int64_t element = cell.position / byteWidth(term.access.dtype);
  if (cell.buffer == Cell::scratch)
    return placeOf(term, frame, lane);
  // What is read from the arena may have replaced the buffer's first tensor.
  const Buffer &buffer = code.buffers[cell.buffer];
  if (isTarget && buffer.first && buffer.first->name != term.access.tensor)
    return placeIn(*buffer.first, element);
  if (auto port = ports.find(cell.buffer); port != ports.end() && (isTarget || buffer.input))
    return placeIn(port->second, element);
  return placeOf(term, frame, lane);
}

std::string Log::expression(const Term &given, const Frame &frame, int64_t givenLane,
                            int precedence) const {
  auto [term, lane] = frame.resolve(given, givenLane);
  if (term->kind != Term::Kind::Function) {
    std::string value = show(frame.scalar(term->value, lane));
    if (term->kind == Term::Kind::Literal || !frame.isActive(*term, lane))
      return value;
    return placeOf(*term, frame, lane).str() + "{" + value + "}";
  }
  int own = llvm::StringSwitch<int>(term->name)
                .Cases("==", "<", "<=", 1)
                .Cases("+", "-", 2)
                .Cases("*", "/", 3)
                .Default(0);
  std::vector<std::string> operands;
  // Rounding makes the grouping matter, so only a left operand may go without parentheses.
  for (const Term &operand : term->operands)
    operands.push_back(expression(operand, frame, lane,
                                  own == 0 || (own > 1 && operands.empty()) ? own : own + 1));
  if (own == 0)
    return format("{0}({1})", term->name, llvm::join(operands, ", "));
  return format(own < precedence ? "({0} {1} {2})" : "{0} {1} {2}", operands[0], term->name,
                operands[1]);
}

void Log::statement(const Site &site, const Frame &frame, int64_t lane) {
  Place place = placeOf(site.target, frame, lane);
  TraceLine::Store store{.tensor = place.name,
                         .indices = place.indices,
                         .after = frame.scalar(site.target.value, lane),
                         .expression = expression(site.expression, frame, lane, 0)};
  // A copy has one tensor on both sides: a view of its source, or a part of its target.
  if (auto [source, from] = frame.resolve(site.expression, lane);
      source->kind == Term::Kind::Element && frame.isActive(*source, from) &&
      site.target.access.tensor && site.target.access.tensor == source->access.tensor) {
    place = wholePlaceOf(site.target, frame, lane, /*isTarget=*/true);
    store.tensor = place.name;
    store.indices = place.indices;
    // A constant that the compiler made has no name, or else its copy's.
    int64_t buffer = frame.cellOf(*source, from).buffer;
    store.expression = show(store.after);
    if (buffer < 0 || code.buffers[buffer].live ||
        !llvm::is_contained({StringRef(), StringRef(place.name)}, code.buffers[buffer].name))
      store.expression = wholePlaceOf(*source, frame, from, /*isTarget=*/false).str() + "{" +
                         store.expression + "}";
  }
  std::string text = format("{0} = {1} -> {2}", place.str(), store.expression, show(store.after));

  Cell target = frame.cellOf(site.target, lane);
  bool isOperand = false;
  frame.forEachOperand(site.expression, lane, [&](Cell cell) {
    known.insert(cell);
    isOperand |= cell == target;
  });
  if (!known.insert(target).second && site.target.kind == Term::Kind::Element) {
    const Access &access = site.target.access;
    store.before =
        Tensor::fromBytes(access.dtype, {},
                          StringRef(reinterpret_cast<const char *>(frame.addressOf(access, lane)),
                                    byteWidth(access.dtype)));
    if (!isOperand)
      text += format(" (was {0})", show(store.before));
  }
  add({"store", selection ? 1 : site.depth + 1, text, std::move(store)});
}

} // namespace glassine::trace
