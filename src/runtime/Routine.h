#pragma once

#include "runtime/Failure.h"
#include "runtime/host/ThreadPool.h"
#include "runtime/memory/Objects.h"

#include <initializer_list>
#include <memory>

/// Routines do the irregular work that no generated loop nest suits, such as sorting. Compiled
/// models and the interpreter call the same ones. routines/Routines.def lists them.
namespace glassine::runtime {

/// What one step that calls a routine keeps between its calls.
struct CallSite {
  /// State that lasts as long as the model is loaded, such as a table made from the step's
  /// constants.
  std::shared_ptr<void> lasting;
  /// State that lasts until the run ends, such as that of a random generator.
  std::shared_ptr<void> ofRun;
};

/// One call. The routine trusts the importer for its operands' types and shapes, checks their
/// values, and ends a failed run with `refuse`. It makes each of its results exactly once.
class Invocation {
public:
  /// Dense and row-major.
  std::span<const glassine_tensor> operands;
  std::span<const int64_t> integers;
  std::span<const std::string> texts;
  /// Whatever a result points to must be in here, unless an operand pointed to it.
  Objects &objects;
  ThreadPool &threads;
  CallSite &site;
  /// For the routine `custom`, the op to call.
  const glassine_custom_op *customOp = nullptr;

  Invocation(Objects &objects, ThreadPool &threads, CallSite &site)
      : objects(objects), threads(threads), site(site) {}
  virtual ~Invocation() = default;

  template <typename T>
  std::span<const T> operand(size_t index) const {
    return elementsOf<T>(operands[index]);
  }
  std::span<const int64_t> shape(size_t index) const { return shapeOf(operands[index]); }

  /// The element type that the step declares for a result.
  virtual int32_t resultDType(size_t index) const = 0;
  /// Uninitialised memory for a result.
  virtual std::span<std::byte> resultBytes(size_t index, std::span<const int64_t> shape) = 0;

  template <typename T>
  std::span<T> result(size_t index, std::span<const int64_t> shape) {
    std::span<std::byte> bytes = resultBytes(index, shape);
    return {reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <typename T>
  std::span<T> result(size_t index, std::initializer_list<int64_t> shape) {
    return result<T>(index, std::span(shape));
  }

  /// The object in `lasting` or `ofRun`. If there is none yet, `make` returns it.
  template <typename Make>
  static auto &keptIn(std::shared_ptr<void> &place, Make make) {
    using Kept = decltype(make());
    if (!place)
      place = std::make_shared<Kept>(make());
    return *static_cast<Kept *>(place.get());
  }
};

/// Fails the run. The message gains the node's name.
template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  fail(GLASSINE_RUN_FAILED, parts...);
}

using Routine = void (*)(Invocation &call);

/// Null for an unknown name. A compiled model links only its own routines, and so never calls this.
Routine findRoutine(std::string_view name);

/// The symbol of the routine `name`, after this prefix.
constexpr std::string_view routineSymbolPrefix = "glassine_routine_";

/// Starts the definition of a routine, whose parameter is `call`.
#define GLASSINE_ROUTINE(name)                                                                     \
  extern "C" void glassine_routine_##name(::glassine::runtime::Invocation &call)

} // namespace glassine::runtime
