#pragma once

#include "ort/Memory.h"
#include "ort/Types.h"
#include "tensor/NamedTensor.h"

/// A tensor, a sequence, a map, or an optional with no value. Copies share their elements.
struct OrtValue {
  /// An output of a run. An optional becomes its item. An empty sequence takes its items' type from
  /// the `declared` one.
  static OrtValue of(const glassine::Tensor &tensor, glassine::TypePath declared);

  /// The value as a session takes it.
  glassine::Tensor toTensor() const;

  /// Throws unless it is a tensor of numbers.
  const glassine::Tensor &numbers() const;
  /// Throws unless it is a tensor of strings.
  std::vector<std::string> &strings() const;

  glassine::DType dtype = glassine::DType::Optional;
  glassine::Extents shape;
  OrtMemoryInfo memory;
  // At most one of these has the contents. The items of a map are its keys and its values.
  glassine::Tensor elements;
  std::shared_ptr<std::vector<std::string>> texts;
  std::vector<OrtValue> items;
  /// Only for an empty sequence.
  glassine::DType itemType = glassine::DType::F32;
};
