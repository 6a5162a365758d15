#pragma once

#include "support/Error.h"
#include "tensor/NamedTensor.h"

#include <map>
#include <set>

namespace glassine {

/// The shapes of inputs, by name. That of a list is the shape of its first tensor.
using InputShapes = std::map<std::string, Extents>;

/// Import cannot go on without knowing more about the inputs, because a rank, an axis, a step or a
/// branch depends on them.
class NeedsInputs : public ModelError {
public:
  explicit NeedsInputs(const std::string &message, std::vector<std::string> values = {})
      : ModelError(message), values(std::move(values)) {}

  /// The inputs that must be bound to their values. If there are none, a witness is needed.
  std::vector<std::string> values;
};

/// The inputs of a run that a variant has to serve.
struct ExampleRun {
  explicit ExampleRun(ArrayRef<NamedTensor> inputs);

  std::map<std::string, Tensor> values;
  InputShapes shapes;
};

/// Names one answer to a question about data, such as whether NonZero found exactly one element.
/// `question` says where in the model it is asked, so a guess has the same name in every variant.
Guess guessOf(StringRef question, bool answer);

/// Everything besides the model that decides which graph is imported. The user may set the first
/// four fields. A session refines the last four until the graph accepts a run, and the result is a
/// variant of the model.
struct Specialization {
  /// The most guards that may fail in one call of `retry`. Each costs a compilation.
  static constexpr int maxFailedGuards = 32;

  /// Both add what a failure shows about the run, and return whether that was anything new.
  bool refine(const NeedsInputs &need, const ExampleRun &run);
  bool refine(const GuardError &failure, const ExampleRun &run);

  /// Calls `attempt`, which imports the model under this specialization and may run it, and refines
  /// this after each failure. Rethrows a failure from which there is nothing to learn.
  void retry(const ExampleRun &run, function_ref<void()> attempt);

  /// The answer to assume for a question about data: `likely`, unless that is refuted. Absent if
  /// both answers are, which happens when the iterations of a loop differ.
  std::optional<bool> answerTo(StringRef question, bool likely) const;

  /// Values for the inputs' named dims.
  std::map<std::string, int64_t> dims;
  InputShapes shapes;
  /// Inputs, overridable or not, that become constants and so leave the graph's signature.
  std::map<std::string, Tensor> bound;
  /// Overridable initializers that stay inputs. The others are constants.
  std::set<std::string> keptInputs;
  /// The input shapes of a run that the graph must accept. They answer the importer's questions
  /// about dims, such as whether a broadcast axis is 1, but the dims stay symbolic.
  std::optional<InputShapes> witness;
  /// The guesses about data that the run has shown to be wrong.
  std::set<Guess> refuted;
};

} // namespace glassine
