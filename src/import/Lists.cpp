#include "import/Lists.h"

#include "import/model/Protos.h"
#include "support/Error.h"

namespace glassine {

Contents Contents::join(const Contents &other) const {
  check(notation == other.notation, "types differ: {0} and {1}", notation, other.notation);
  Contents joined = isEmpty ? other : *this;
  joined.items.reset();
  if (isEmpty || other.isEmpty)
    return joined;
  if (!shape || !other.shape || shape->size() != other.shape->size())
    joined.shape.reset();
  else
    for (auto [dim, otherDim] : llvm::zip(*joined.shape, *other.shape))
      if (dim != otherDim)
        dim = anyExtent;
  return joined;
}

Contents Contents::generalized() const {
  Contents general = *this;
  general.items.reset();
  if (general.shape)
    for (Dim &dim : *general.shape)
      dim = dim.constant().value_or(anyExtent);
  return general;
}

Contents declaredContents(const onnx::TypeProto &type) {
  const onnx::TypeProto *inner = &type;
  while (inner->has_sequence_type() || inner->has_optional_type() || inner->has_map_type())
    inner = inner->has_sequence_type()   ? &inner->sequence_type().elem_type()
            : inner->has_optional_type() ? &inner->optional_type().elem_type()
                                         : &inner->map_type().value_type();
  std::optional<DType> dtype = dtypeOfNotation(notationOf(*inner));
  check(dtype.has_value(), "the type {0} is not supported", notationOf(type));
  Contents contents{notationOf(type), *dtype};
  if (inner->tensor_type().has_shape()) {
    // Declared sizes are only hints, and are often those of the first item.
    contents.shape.emplace(inner->tensor_type().shape().dim_size(), Contents::anyExtent);
  }
  return contents;
}

} // namespace glassine
