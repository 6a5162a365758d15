// Calls the function of a custom op. Each line below lists the arguments in order.
//
// Operands: the inputs that are not left out; each attribute that is not a string or strings.
// Texts: the domain; the op type; for each attribute, its name and any strings.
// Integers: the opset; the node's numbers of inputs, outputs and attributes; the number of results;
//   for each input, whether it is there; for each attribute, its kind and number of strings; for
//   each result, its rank and extents, which are -1 where the function decides.

#include "glassine/custom_ops.h"
#include "runtime/Describe.h"
#include "runtime/Dims.h"
#include "runtime/ElementType.h"
#include "runtime/routines/Support.h"

#include <exception>
#include <optional>

using namespace glassine::runtime;

namespace {

template <typename T>
std::span<const T> take(std::span<const T> &rest, size_t count = 1) {
  std::span<const T> first = rest.first(count);
  rest = rest.subspan(count);
  return first;
}

class CustomCall : public glassine_call {
public:
  explicit CustomCall(Invocation &call) : glassine_call{}, call(call) {
    std::span<const int64_t> integers = call.integers, counts = take(integers, 5);
    std::span<const glassine_tensor> operands = call.operands;
    for (int64_t isThere : take(integers, counts[1]))
      arguments.push_back(isThere ? take(operands)[0] : glassine_tensor{});
    readAttributes(take(integers, 2 * counts[3]), operands, call.texts.subspan(2));
    results.resize(counts[4]);
    for (Result &result : results)
      result.shape = take(integers, take(integers)[0]);

    node = {counts[0], arguments.size(), static_cast<size_t>(counts[2]), attributes.data(),
            attributes.size()};
    inputs = arguments.data();
    output = [](glassine_call *self, size_t index, int32_t dtype, size_t rank,
                const int64_t *shape) {
      return attempt(self, [&](CustomCall &own) { return own.make(index, {dtype, rank, shape}); });
    };
    copy_string = [](glassine_call *self, const char *text) {
      return attempt(self,
                     [&](CustomCall &own) { return own.call.objects.string(text ? text : ""); });
    };
    fail = [](glassine_call *self, const char *message) {
      attempt(self, [&](CustomCall &) -> void * { refuse(message ? message : "it failed"); });
      return 1;
    };
  }

  void run() {
    int status = call.customOp->compute(call.customOp->user, this);
    if (thrown)
      std::rethrow_exception(thrown);
    if (status != 0)
      refuse("its function returned the status ", status);
    for (size_t index = 0; index < results.size(); ++index)
      finish(index);
  }

private:
  struct Result {
    std::span<const int64_t> shape;
    std::optional<std::span<std::byte>> bytes;
  };

  /// No exception may cross the user's function, so the first is kept until it has returned.
  template <typename Work>
  static auto attempt(glassine_call *self, Work work) noexcept
      -> std::invoke_result_t<Work, CustomCall &> {
    auto &own = *static_cast<CustomCall *>(self);
    try {
      return work(own);
    } catch (...) {
      own.thrown = own.thrown ? own.thrown : std::current_exception();
      return nullptr;
    }
  }

  void readAttributes(std::span<const int64_t> integers, std::span<const glassine_tensor> operands,
                      std::span<const std::string> texts) {
    // The attributes point into these two, which therefore must not grow.
    lengths.reserve(integers.size());
    strings.reserve(texts.size());
    while (!integers.empty()) {
      auto kind = static_cast<glassine_attribute_kind>(take(integers)[0]);
      const char *name = take(texts)[0].c_str();
      std::span<const std::string> own = take(texts, take(integers)[0]);
      glassine_tensor value{};
      if (kind == GLASSINE_ATTRIBUTE_STRING) {
        value = {GLASSINE_UINT8, 1, &lengths.emplace_back(std::ssize(own[0])), own[0].c_str(),
                 own[0].size()};
      } else if (kind == GLASSINE_ATTRIBUTE_STRINGS) {
        value = {GLASSINE_STRING, 1, &lengths.emplace_back(std::ssize(own)),
                 strings.data() + strings.size(), own.size() * sizeof(const char *)};
        for (const std::string &text : own)
          strings.push_back(text.c_str());
      } else {
        value = take(operands)[0];
      }
      attributes.push_back({name, kind, value});
    }
  }

  /// As "float32[2, ?]".
  std::string describeRule(size_t index) const {
    std::string extents;
    for (int64_t extent : results[index].shape)
      extents += concat(extents.empty() ? "" : ", ", extent < 0 ? "?" : concat(extent));
    return concat(elementType(call.resultDType(index)).name, "[", extents, "]");
  }

  void *make(size_t index, const glassine_tensor &type) {
    if (index >= results.size())
      refuse("its function made an output ", index, ", but its shape rule declares only ",
             results.size());
    Result &result = results[index];
    if (result.bytes)
      refuse("its function made output ", index, " twice");
    if (type.rank != 0 && !type.shape)
      refuse("its function gave output ", index, " a null shape");
    auto fits = [](int64_t extent, int64_t rule) {
      return rule < 0 ? extent >= 0 : extent == rule;
    };
    if (type.dtype != call.resultDType(index) ||
        !std::ranges::equal(shapeOf(type), result.shape, fits))
      refuse("its function made output ", index, " as ", describeType(type),
             ", but its shape rule says ", describeRule(index));
    // Zeros are left out of the limit, since the strides of an empty tensor must fit too.
    int64_t size = 1;
    for (int64_t extent : shapeOf(type))
      if (__builtin_mul_overflow(size, std::max<int64_t>(extent, 1), &size) || size > maxSize)
        refuse("its function made output ", index, " as ", describeType(type),
               ", which is too large");
    result.bytes = call.resultBytes(index, shapeOf(type));
    if (type.dtype == GLASSINE_STRING)
      std::ranges::fill(*result.bytes, std::byte{});
    return result.bytes->data();
  }

  /// Leaves nothing in a result that the kernels could not take.
  void finish(size_t index) {
    const std::optional<std::span<std::byte>> &bytes = results[index].bytes;
    if (!bytes)
      refuse("its function did not make output ", index, ", which its shape rule declares as ",
             describeRule(index));
    if (call.resultDType(index) == GLASSINE_BOOL)
      for (std::byte &truth : *bytes)
        truth = std::byte{truth != std::byte{}};
    if (call.resultDType(index) != GLASSINE_STRING)
      return;
    std::span texts(reinterpret_cast<const char **>(bytes->data()),
                    bytes->size() / sizeof(const char *));
    if (std::ranges::count(texts, nullptr))
      refuse("its function left a string of output ", index, " null");
    call.objects.adopt(GLASSINE_STRING, static_cast<void *>(texts.data()), texts.size());
  }

  Invocation &call;
  std::vector<glassine_tensor> arguments;
  std::vector<glassine_attribute> attributes;
  std::vector<int64_t> lengths;
  std::vector<const char *> strings;
  std::vector<Result> results;
  std::exception_ptr thrown;
};

} // namespace

GLASSINE_ROUTINE(custom) {
  if (!call.customOp)
    refuse("its custom op is not registered");
  CustomCall(call).run();
}
