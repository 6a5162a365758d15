#include "tools/trace/Frame.h"

#include <cstring>

namespace glassine::trace {

void Frame::enter(const Site &site, const std::byte *values) {
  block = values;
  if (site.kind == Site::Kind::Unit)
    ++unitCount;
  if (site.kind != Site::Kind::Entry)
    return;
  unitCount = 0;
  bases = {{integer(site.values.back()), Cell::scratch}};
  for (auto [place, buffer] : llvm::zip(site.values, code.launches[site.launch].buffers))
    bases.emplace_back(integer(place), buffer);
  llvm::sort(bases, std::greater<>());
}

int64_t Frame::integer(const Recorded &place, int64_t lane) const {
  const std::byte *first = block + place.offset;
  if (place.lanes == 1)
    lane = 0;
  if (place.dtype == DType::Bool)
    return static_cast<int64_t>(first[lane]);
  int64_t value = 0;
  std::memcpy(&value, first + lane * sizeof value, sizeof value);
  return value;
}

Tensor Frame::scalar(const Recorded &place, int64_t lane) const {
  DType held = widened(place.dtype);
  int64_t width = byteWidth(held);
  const std::byte *at = block + place.offset + (place.lanes == 1 ? 0 : lane) * width;
  Tensor value = Tensor::fromBytes(held, {}, StringRef(reinterpret_cast<const char *>(at), width));
  return held == place.dtype ? value : Tensor::scalar(place.dtype, value.floatAt(0));
}

bool Frame::isActive(const Term &term, int64_t lane) const {
  return !term.access.mask || integer(term.access.mask, lane);
}

const std::byte *Frame::addressOf(const Access &access, int64_t lane) const {
  int64_t element = integer(access.offset) + lane * (access.stride ? integer(access.stride) : 1) +
                    (access.shift ? integer(access.shift, lane) : 0);
  return reinterpret_cast<const std::byte *>(integer(access.buffer)) +
         element * byteWidth(access.dtype);
}

Cell Frame::cellOf(const Term &term, int64_t lane) const {
  constexpr int64_t maxLanes = 1024;
  if (term.kind == Term::Kind::Variable)
    return {Cell::variable, term.variable * maxLanes + lane};
  auto address = reinterpret_cast<int64_t>(addressOf(term.access, lane));
  auto [base, buffer] = *llvm::find_if(bases, [&](auto entry) { return entry.first <= address; });
  return {buffer, address - base};
}

Extents Frame::indicesOf(const Access &access, int64_t lane) const {
  Extents indices;
  for (auto [axis, place] : llvm::enumerate(access.indices))
    indices.push_back(integer(place, lane) + (place.lanes == 1 && access.axis == axis ? lane : 0));
  return indices;
}

std::pair<const Term *, int64_t> Frame::resolve(const Term &term, int64_t lane) const {
  if (term.kind == Term::Kind::Lanes)
    return resolve(term.operands[0], term.lanes[lane]);
  if (term.kind == Term::Kind::Choice)
    return resolve(term.operands[integer(term.value, lane) ? 0 : 1], lane);
  return {&term, lane};
}

void Frame::forEachOperand(const Term &given, int64_t givenLane,
                           function_ref<void(Cell)> visit) const {
  auto [term, lane] = resolve(given, givenLane);
  for (const Term &operand : term->operands)
    forEachOperand(operand, lane, visit);
  if (term->kind == Term::Kind::Variable ||
      (term->kind == Term::Kind::Element && isActive(*term, lane)))
    visit(cellOf(*term, lane));
}

} // namespace glassine::trace
