#include "codegen/generators/common/Extremes.h"

#include "ir/ScalarFn.h"

namespace glassine {

/// Neighbouring vectors go to different slots, so that none waits for the store of the one before.
/// The last slot has room for the widest vector.
constexpr int64_t slotCount = 64, widestVector = 32, slotsOfEach = slotCount + widestVector;
static_assert(Extremes::scratchSize == 2 * slotsOfEach);

constexpr Reduction bothKinds[] = {Reduction::Min, Reduction::Max};

/// From a float's bits to an integer in the same order, and back.
static Number reordered(const Number &bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

/// The infinity that a reduction starts from, in that order.
static double startOf(Reduction kind) {
  constexpr int32_t infinity = 0x7f800000;
  return kind == Reduction::Min ? infinity : ~infinity;
}

Extremes::Extremes(Emitter &emit, Value scratch) : emit(&emit), scratch(scratch) {
  for (Reduction kind : bothKinds) {
    Number start = Number::constant(emit, Tensor::scalar(DType::I32, startOf(kind)), widestVector);
    for (int64_t position = 0; position < slotsOfEach; position += widestVector)
      start.write(slot(kind, position), {widestVector, nullptr});
  }
}

Address Extremes::slot(Reduction kind, Index position) const {
  return {.buffer = scratch, .offset = position + (kind == Reduction::Min ? 0 : slotsOfEach)};
}

void Extremes::include(ArrayRef<std::pair<const Point *, Number>> values) const {
  auto keys = llvm::map_to_vector(llvm::make_second_range(values), [](const Number &value) {
    return reordered(value.bitCast(DType::I32));
  });
  Lanes all{keys.front().width(), nullptr};
  for (Reduction kind : bothKinds) {
    Number own;
    for (auto [point, key] : llvm::zip(llvm::make_first_range(values), keys)) {
      Number counted = key.where(point->lanes().mask, key.like(startOf(kind)));
      own = own ? Number::apply(combinerOf(kind), {own, counted}) : counted;
    }
    Address place = slot(kind, values.front().first->lastCounter() % slotCount);
    Number::apply(combinerOf(kind), {Number::read(*emit, place, DType::I32, all), own})
        .write(place, all);
  }
}

Number Extremes::result(Reduction kind) const {
  auto keyOf = [&](Reduction own) {
    auto combine = [&](const Number &a, const Number &b) {
      return Number::apply(combinerOf(own), {a, b});
    };
    Number key;
    for (int64_t position = 0; position < slotsOfEach; position += widestVector) {
      Number next = Number::read(*emit, slot(own, position), DType::I32, {widestVector, nullptr});
      key = key ? combine(key, next) : next;
    }
    return key.acrossLanes(combine);
  };
  Number least = keyOf(Reduction::Min), greatest = keyOf(Reduction::Max);
  Number hasNaN = (least < startOf(Reduction::Max)) | (startOf(Reduction::Min) < greatest);
  Number value = reordered(kind == Reduction::Min ? least : greatest).bitCast(DType::F32);
  return select(hasNaN, value.like(NAN), value);
}

} // namespace glassine
