#pragma once

#include "import/model/Notation.h"
#include "ir/Dialect.h"

namespace onnx {
class TypeProto;
} // namespace onnx

namespace glassine {

/// What the importer knows of a sequence, an optional or a map, beyond what its type says.
struct Contents {
  /// Stands in `shape` for a dim that differs between items or that only the run knows.
  static constexpr int64_t anyExtent = -1;

  /// A list that has no items yet. `notation` is the list's own.
  static Contents none(std::string notation, DType dtype) {
    return {std::move(notation), dtype, std::nullopt, /*isEmpty=*/true, SmallVector<Value>()};
  }

  /// The type of each item: "tensor(float)" for "seq(tensor(float))".
  StringRef itemNotation() const {
    return StringRef(notation).drop_until([](char c) { return c == '('; }).drop_front().drop_back();
  }

  /// What is true of both lists. Throws `ModelError` if their types differ.
  Contents join(const Contents &other) const;
  /// What stays true outside the current region, where the list's items and symbols are out of
  /// scope.
  Contents generalized() const;

  bool operator==(const Contents &) const = default;

  /// The list's type as ONNX writes it, such as "optional(seq(tensor(float)))".
  std::string notation;
  /// The type of the innermost tensors. The shape is absent if their rank is unknown or varies.
  DType dtype = DType::F32;
  std::optional<Shape> shape;
  /// Whether the list is known to hold no tensor, so that any shape may still be added.
  bool isEmpty = false;
  /// The items themselves, if they are known, so that reading one needs no work.
  std::optional<SmallVector<Value>> items;
};

/// What the file says of a value. Throws `ModelError` for a type that Glassine does not have.
Contents declaredContents(const onnx::TypeProto &type);

} // namespace glassine
