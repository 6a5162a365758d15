#pragma once

#include "ir/Dialect.h"

namespace onnx {
class TypeProto;
} // namespace onnx

namespace glassine {

/// What the importer knows of a sequence, an optional or a map, beyond what its type says.
struct Contents {
  /// In `shape`, for a dim that differs between items or that only the run knows.
  static constexpr int64_t anyExtent = -1;

  /// A list that has no items yet. `notation` is the list's own.
  static Contents none(std::string notation, DType dtype) {
    return {std::move(notation), dtype, std::nullopt, /*isEmpty=*/true, SmallVector<Value>()};
  }

  /// That of each item: "tensor(float)" for "seq(tensor(float))".
  StringRef itemNotation() const {
    return StringRef(notation).drop_until([](char c) { return c == '('; }).drop_front().drop_back();
  }

  /// What holds of both. Throws `ModelError` if their types differ.
  Contents join(const Contents &other) const;
  /// What holds wherever the list is handed on to, where its items and symbols are out of scope.
  Contents generalized() const;

  bool operator==(const Contents &) const = default;

  /// ONNX's, as in "optional(seq(tensor(float)))".
  std::string notation;
  /// Of the innermost tensors. The shape is absent if even their rank is unknown or differs.
  DType dtype = DType::F32;
  std::optional<Shape> shape;
  /// Whether there can be no such tensor, so that the shape is still open.
  bool isEmpty = false;
  /// The items themselves, if they are known, so that reading one needs no work.
  std::optional<SmallVector<Value>> items;
};

/// What the file says of a value. Throws `ModelError` for a type that Glassine does not have.
Contents declaredContents(const onnx::TypeProto &type);

/// The element type of a value that ONNX writes so. Absent if Glassine has none.
std::optional<DType> dtypeOfNotation(StringRef notation);
/// "tensor(float)" for float32.
std::string tensorNotation(DType dtype);

} // namespace glassine
