#pragma once

#include "tools/diff/Changes.h"
#include "tools/diff/CrossCheck.h"
#include "tools/diff/reduce/Blame.h"

namespace glassine {

/// What the examinations of all samples share.
struct Examiner {
  Examiner(const Session &session, const DiffOptions &options, const Reporter &reporter);

  /// Found again only when either model takes another variant.
  std::shared_ptr<const ModelChanges> changesBetween(const ObservedRun &run,
                                                     const ObservedRun &other);

  const DiffOptions &options;
  const Reporter &reporter;
  Observer observer;
  /// Absent unless the reference is a model.
  std::optional<Observer> otherObserver;
  /// The tensors in which the compiled code has proved wrong. Proving that takes many compilations.
  llvm::StringSet<> provedWrong;

private:
  std::shared_ptr<const SourceGraph> comparedGraph;
  std::shared_ptr<const ModelChanges> changes;
};

/// One sample's run, compared with the interpreter and with the reference.
class Examination {
public:
  /// Throws as `diff` does.
  Examination(Examiner &examiner, Sample sample);

  const Sample &sample() const { return examined; }
  /// The rows, the outputs and the jumps.
  const DiffResult &errors() const { return result; }

  /// Whether the sample is the more telling of the two: it has a fault at an earlier node, or a
  /// greater one, or else its outputs are further off.
  bool isWorseThan(const Examination &other) const;

  /// The tensor with the first finding, as its row has it, or empty.
  StringRef firstWrong() const {
    return first ? run.graph().outline().spellingOf(first->name) : "";
  }

  /// The whole result, with the first finding narrowed down and its reproducer written.
  DiffResult conclude() &&;

private:
  Tolerance ownTolerance() const;
  void findOurFault();
  void listErrors();
  void explainOurFault();
  void explainDifference();
  std::vector<std::string> traceArguments() const;

  Examiner &examiner;
  const DiffOptions &options;
  Sample examined;
  ObservedRun run;
  CheckedRun own;
  std::optional<OtherSide> other;
  std::optional<CrossCheck> cross;
  /// The first finding, or null, and whether it is one of `own`.
  const CheckedTensor *first = nullptr;
  bool isOurs = false;
  std::optional<Blame> blamed;
  DiffResult result;
};

} // namespace glassine
