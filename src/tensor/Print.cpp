#include "tensor/Print.h"

#include "support/Error.h"
#include "support/Printable.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace glassine {

template <typename T, typename... Format>
static std::string toChars(T value, Format... format) {
  char text[64];
  return {text, std::to_chars(text, std::end(text), value, format...).ptr};
}

template <typename T>
static std::string formatFloat(T value) {
  auto wide = static_cast<Widened<T>>(value);
  if (!std::isfinite(wide))
    return std::isnan(wide) ? "nan" : toChars(wide);
  if constexpr (isMinifloat<T>) {
    // The standard library finds the shortest digits only for its own types.
    for (int digits = 1;; ++digits) {
      std::string text = toChars(wide, std::chars_format::general, digits);
      double rounded = 0;
      std::from_chars(text.data(), text.data() + text.size(), rounded);
      if (static_cast<float>(T(rounded)) == wide)
        return formatFloat(rounded);
    }
  }
  bool plain = wide == 0 || (std::abs(wide) >= 1e-4 && std::abs(wide) < 1e8);
  std::string text =
      toChars(wide, plain ? std::chars_format::fixed : std::chars_format::scientific);
  return plain && !StringRef(text).contains('.') ? text + ".0" : text;
}

std::string formatElement(const Tensor &tensor, int64_t index) {
  if (tensor.dtype() == DType::String)
    return "'" + printable(tensor.stringAt(index)) + "'";
  return visitDType(tensor.dtype(), [&]<typename T>() -> std::string {
    T value = tensor.values<T>()[index];
    if constexpr (std::is_same_v<T, bool>)
      return value ? "True" : "False";
    else if constexpr (std::is_integral_v<Widened<T>>)
      return toChars(static_cast<Widened<T>>(value));
    else
      return formatFloat(value);
  });
}

std::string formatIndex(ArrayRef<int64_t> shape, int64_t index) {
  Extents indices;
  for (int64_t stride : rowMajorStrides(shape)) {
    indices.push_back(index / stride);
    index %= stride;
  }
  return format("[{0}]", llvm::iterator_range(indices));
}

namespace {

class Printer {
public:
  Printer(const Tensor &tensor, const PrintOptions &options)
      : tensor(tensor), options(options), strides(rowMajorStrides(tensor.shape())) {}

  std::string print() {
    // The first pass only finds the width of the columns.
    printAxis(0, 0);
    text.clear();
    printAxis(0, 0);
    return text;
  }

private:
  void printAxis(int64_t axis, int64_t offset) {
    if (axis == tensor.rank()) {
      std::string element = formatElement(tensor, offset);
      width = std::max(width, element.size());
      text.append(width - element.size(), ' ').append(element);
      return;
    }
    int64_t extent = tensor.shape()[axis];
    bool elides = tensor.size() > options.threshold && extent > 2 * options.edgeItems;
    text += '[';
    for (int64_t i = 0; i < extent; ++i) {
      if (i > 0)
        separate(axis);
      if (elides && i == options.edgeItems) {
        text += "...";
        i = extent - options.edgeItems - 1;
      } else {
        printAxis(axis + 1, offset + i * strides[axis]);
      }
    }
    text += ']';
  }

  void separate(int64_t axis) {
    int64_t breaks = tensor.rank() - 1 - axis;
    size_t column = text.size() - (text.rfind('\n') + 1);
    if (breaks == 0 && column + 1 + width + tensor.rank() <= options.lineWidth)
      text += ' ';
    else
      text.append(std::max<int64_t>(breaks, 1), '\n').append(axis + 1, ' ');
  }

  const Tensor &tensor;
  const PrintOptions &options;
  Extents strides;
  size_t width = 0;
  std::string text;
};

} // namespace

std::string formatValues(const Tensor &tensor, const PrintOptions &options) {
  if (isList(tensor.dtype())) {
    std::vector<std::string> parts;
    for (const Tensor &item : tensor.items())
      parts.push_back(formatValues(item, options));
    return parts.empty() ? "(empty)"
                         : llvm::join(parts, tensor.dtype() == DType::Map ? " to " : "\n");
  }
  return tensor.size() == 0 ? "[]" : Printer(tensor, options).print();
}

} // namespace glassine
