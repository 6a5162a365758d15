#include "session/inputs/MadeUpInputs.h"

#include "compile/InputChecks.h"
#include "support/Error.h"
#include "support/Table.h"
#include "tensor/Convert.h"

#include "llvm/Support/xxhash.h"

#include <random>

namespace glassine {

Fill Fill::parse(StringRef text) {
  if (text == "zeros")
    return {0, 0};
  if (text == "ones")
    return {1, 1};
  Fill fill;
  StringRef range = text;
  if (!range.consume_front("int:") || range.split(':').first.getAsInteger(10, fill.low) ||
      range.split(':').second.getAsInteger(10, fill.high) || fill.low > fill.high)
    fail<Error>("'{0}' is not zeros, ones, or int:LO:HI with LO at most HI", text);
  return fill;
}

static bool canHold(DType dtype, int64_t value) {
  return visitDType(dtype, [&]<typename T>() { return convertElement<T>(value).has_value(); });
}

/// The default range for an input's elements. Absent for floats, which are drawn from [0, 1), where
/// logarithms and roots are defined.
static std::optional<Fill> usualFill(const Declaration &input, const InputHint &hint) {
  if (StringRef(input.name).contains_insensitive("mask"))
    return Fill{1, 1};
  if (hint.tableSize) {
    int64_t high = std::max<int64_t>(*hint.tableSize - 1, 0);
    while (!canHold(*input.dtype, high))
      high /= 2;
    return Fill{0, high};
  }
  if (!canHold(*input.dtype, 9) && !isFloat(*input.dtype))
    return Fill{0, 1};
  // Integers are small, since they may be sizes, and not zero, since they may be divisors.
  return isFloat(*input.dtype) ? std::nullopt : std::optional(Fill{1, 9});
}

static std::string describe(const std::optional<Fill> &fill) {
  if (!fill)
    return "random in [0, 1)";
  return fill->low == fill->high ? format("all {0}", fill->low)
                                 : format("random integers from {0} to {1}", fill->low, fill->high);
}

/// Uses the generator's bits directly, since the standard's distributions differ by library.
static Tensor generate(DType dtype, ArrayRef<int64_t> shape, const std::optional<Fill> &fill,
                       std::mt19937_64 random) {
  if (dtype == DType::String) {
    Tensor numbers = generate(DType::I64, shape, fill, random);
    std::vector<std::string> texts;
    for (int64_t number : numbers.values<int64_t>())
      texts.push_back(std::to_string(number));
    return Tensor::ofStrings(shape, llvm::to_vector_of<StringRef>(texts));
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  visitDType(dtype, [&]<typename T>() {
    // Few enough bits that no type rounds up to 1.
    constexpr int bits = !isMinifloat<T> ? 24 : sizeof(T) == 2 ? 8 : 1;
    for (T &element : tensor.values<T>()) {
      if (!fill) {
        element = static_cast<T>(std::ldexp(static_cast<double>(random() >> (64 - bits)), -bits));
        continue;
      }
      uint64_t count = static_cast<uint64_t>(fill->high) - fill->low + 1;
      auto value = static_cast<int64_t>(fill->low + (count == 0 ? random() : random() % count));
      element = *convertElement<T>(value);
    }
  });
  return tensor;
}

/// The hint's shape, but for the dims that options or other inputs have settled.
static Extents shapeFor(const Declaration &input, const InputHint &hint,
                        const std::map<std::string, int64_t> &settled) {
  Extents shape = hint.shape;
  if (!input.shape)
    return shape;
  shape.resize(input.shape->size(), 1);
  for (auto [dim, extent] : llvm::zip(*input.shape, shape)) {
    auto found = dim.name.empty() ? settled.end() : settled.find(dim.name);
    extent = dim.value.value_or(found == settled.end() ? extent : found->second);
  }
  return shape;
}

void makeUpInputs(const Session &session, const MakeUp &request, std::vector<NamedTensor> &inputs,
                  const Reporter &reporter) {
  const Signature &signature = session.signature();
  std::set<size_t> wanted;
  for (const auto &[name, fill] : request.fills)
    wanted.insert(inputIndex(signature, name));
  if (request.allMissing)
    for (size_t index = 0; index < signature.inputs.size(); ++index)
      wanted.insert(index);

  std::map<std::string, int64_t> settled;
  for (const auto &[name, tensor] : inputs) {
    if (request.fills.contains(name))
      fail<InputError>("input '{0}' is both given and filled", name);
    wanted.erase(inputIndex(signature, name));
    if (const auto &shape = inputNamed(signature, name).shape)
      for (auto [dim, extent] : llvm::zip(*shape, tensor.shape()))
        settled.try_emplace(dim.name, extent);
  }
  if (wanted.empty())
    return;

  InputHints hints = session.inputHints(inputs);
  std::string note = format("made up inputs with seed {0}:", request.seed);
  for (size_t index : wanted) {
    const Declaration &input = inputAt(signature, index);
    if (input.dtype == DType::Optional)
      continue;
    if (!input.dtype || isList(*input.dtype))
      fail<InputError>("input '{0}' cannot be made up, since it is no tensor", input.name);
    const InputHint &hint = hints[input.name];
    auto asked = request.fills.find(input.name);
    std::optional<Fill> fill =
        asked == request.fills.end() ? usualFill(input, hint) : asked->second;
    if (fill && !(canHold(*input.dtype, fill->low) && canHold(*input.dtype, fill->high)))
      fail<InputError>("input '{0}' is {1}, which cannot hold {2}", input.name,
                       nameOf(*input.dtype), describe(fill));
    Extents shape = shapeFor(input, hint, settled);
    int64_t bytes = elementCount(shape) * byteWidth(*input.dtype);
    if (int64_t limit = session.options().memoryLimit; limit != 0 && bytes > limit)
      fail<InputError>("input '{0}' would be {1}, which takes {2}, and the memory limit is {3}",
                       input.name, describeType(*input.dtype, shape), formatBytes(bytes),
                       formatBytes(limit));
    Tensor tensor = generate(*input.dtype, shape, fill,
                             std::mt19937_64(request.seed ^ llvm::xxh3_64bits(input.name)));
    note += format("\n  '{0}' is {1}, {2}", input.name, tensor.describeType(), describe(fill));
    inputs.push_back({input.name, tensor});
  }
  reporter.note(note);
}

} // namespace glassine
