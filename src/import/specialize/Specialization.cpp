#include "import/specialize/Specialization.h"

#include "llvm/Support/xxhash.h"

namespace glassine {

/// A tensor's shape or, if a list's tensors have one rank, that of the first.
static std::optional<Extents> typicalShape(const Tensor &value) {
  if (!isList(value.dtype()))
    return Extents(value.shape());
  std::optional<Extents> first;
  for (const Tensor &item : value.items()) {
    std::optional<Extents> shape = typicalShape(item);
    if (!shape || (first && first->size() != shape->size()))
      return std::nullopt;
    if (!first)
      first = shape;
  }
  return first;
}

ExampleRun::ExampleRun(ArrayRef<NamedTensor> inputs) {
  for (const auto &[name, value] : inputs) {
    values[name] = value;
    if (std::optional<Extents> shape = typicalShape(value))
      shapes[name] = *shape;
  }
}

Guess guessOf(StringRef question, bool answer) {
  // The C API keeps negative numbers for guards that check no guess.
  return static_cast<Guess>(llvm::xxh3_64bits(format("{0}: {1}", question, answer)) >> 1);
}

std::optional<bool> Specialization::answerTo(StringRef question, bool likely) const {
  for (bool answer : {likely, !likely})
    if (!refuted.contains(guessOf(question, answer)))
      return answer;
  return std::nullopt;
}

bool Specialization::refine(const NeedsInputs &need, const ExampleRun &run) {
  if (need.values.empty())
    return std::exchange(witness, run.shapes) != run.shapes;
  bool isNew = false;
  for (const std::string &name : need.values)
    if (auto given = run.values.find(name); given != run.values.end())
      isNew |= bound.try_emplace(name, given->second.copy()).second;
  return isNew;
}

// A guard fails only after those before it have passed, so its question was the one that this run
// really poses. A refuted guess is therefore a fact about the run, whichever variant found it.
bool Specialization::refine(const GuardError &failure, const ExampleRun &run) {
  if (failure.guess)
    return refuted.insert(*failure.guess).second;
  return std::exchange(witness, run.shapes) != run.shapes;
}

void Specialization::retry(const ExampleRun &run, function_ref<void()> attempt) {
  for (int failedGuards = 0;;) {
    try {
      return attempt();
    } catch (const NeedsInputs &need) {
      if (!refine(need, run))
        throw;
    } catch (const GuardError &failure) {
      if (++failedGuards == maxFailedGuards || !refine(failure, run))
        throw;
    }
  }
}

} // namespace glassine
