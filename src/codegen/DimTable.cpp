#include "codegen/DimTable.h"

namespace glassine {

using runtime::DimExpr;
using runtime::Slot;

uint32_t DimTable::jumpTarget() { return joinPoint = program.steps.size(); }

void DimTable::forgetSince(Slot first) {
  for (; !computedFromData.empty() && computedFromData.back().first >= first;
       computedFromData.pop_back())
    slots.erase(computedFromData.back().second);
}

Slot DimTable::defineFromData(const Dim &symbol) {
  fromData.push_back(true);
  program.dims.push_back({.kind = DimExpr::Kind::Symbol, .name = symbol.asAtom()->name});
  return slots[symbol] = program.dims.size() - 1;
}

Slot DimTable::slot(const Dim &dim) {
  if (auto known = slots.find(dim); known != slots.end())
    return known->second;
  Slot result = compute(dim);
  if (fromData[result])
    computedFromData.emplace_back(result, dim);
  return slots[dim] = result;
}

std::vector<Slot> DimTable::slotsOf(ArrayRef<Dim> dims) {
  std::vector<Slot> result;
  for (const Dim &dim : dims)
    result.push_back(slot(dim));
  return result;
}

Slot DimTable::compute(const Dim &dim) {
  if (dim.isConstant())
    return append({.constant = dim.constantTerm()}, false);
  if (const Dim::Atom *atom = dim.asAtom()) {
    using Kind = Dim::Atom::Kind;
    if (atom->kind == Kind::Symbol)
      return append({.kind = DimExpr::Kind::Symbol, .name = atom->name}, false);
    return binary(atom->kind == Kind::FloorDiv ? DimExpr::Kind::FloorDiv
                  : atom->kind == Kind::Min    ? DimExpr::Kind::Min
                                               : DimExpr::Kind::Max,
                  atom->lhs, atom->rhs);
  }
  Dim::Term first = dim.terms().front();
  if (Dim term = Dim::fromTerms({first}, 0); term != dim)
    return binary(DimExpr::Kind::Add, term, dim - term);
  Dim factor(first.factors.pop_back_val());
  return binary(DimExpr::Kind::Mul, Dim::fromTerms({first}, 0), factor);
}

Slot DimTable::binary(DimExpr::Kind kind, const Dim &a, const Dim &b) {
  Slot lhs = slot(a), rhs = slot(b);
  return append({.kind = kind, .lhs = lhs, .rhs = rhs}, fromData[lhs] || fromData[rhs]);
}

Slot DimTable::append(DimExpr expression, bool data) {
  auto slot = static_cast<Slot>(program.dims.size());
  program.dims.push_back(std::move(expression));
  fromData.push_back(data);
  std::vector<runtime::Step> &steps = stepsFor(data);
  auto *previous = steps.empty() ? nullptr : std::get_if<runtime::ComputeDims>(&steps.back());
  if (previous && previous->end == slot && (!data || steps.size() > joinPoint))
    ++previous->end;
  else
    steps.emplace_back(runtime::ComputeDims{slot, slot + 1});
  return slot;
}

} // namespace glassine
