#include "target/TypicalSizes.h"

namespace glassine {

int64_t typicalExtent(StringRef dimName, int64_t axis, int64_t rank) {
  if (dimName.contains_insensitive("batch") || (axis == 0 && rank > 1))
    return typical::batch;
  if (dimName.contains_insensitive("channel"))
    return typical::channels;
  bool isSpatial = dimName.contains_insensitive("height") || dimName.contains_insensitive("width");
  bool isSequence = dimName.contains_insensitive("seq") || dimName.contains_insensitive("length") ||
                    dimName.contains_insensitive("past");
  return isSpatial || (rank == 4 && axis >= 2 && !isSequence) ? typical::imageSide
                                                              : typical::sequence;
}

double typicalValue(const Dim &dim, double symbol) {
  auto total = static_cast<double>(dim.constantTerm());
  for (const Dim::Term &term : dim.terms()) {
    auto part = static_cast<double>(term.coefficient);
    for (const Dim::AtomRef &atom : term.factors) {
      double lhs = typicalValue(atom->lhs, symbol), rhs = typicalValue(atom->rhs, symbol);
      part *= atom->kind == Dim::Atom::Kind::Symbol ? symbol
              : atom->kind == Dim::Atom::Kind::Min  ? std::min(lhs, rhs)
              : atom->kind == Dim::Atom::Kind::Max  ? std::max(lhs, rhs)
                                                    : lhs / std::max(rhs, 1.0);
    }
    total += part;
  }
  return total;
}

double typicalSide(const Dim &dim, int64_t rank) {
  if (dim.isConstant())
    return typicalValue(dim);
  // A vocoder's last layers have hundreds of samples for each frame.
  return rank == 1 ? std::max<double>(typicalValue(dim, typical::frames), typical::frames)
                   : typical::featureMapSide;
}

} // namespace glassine
