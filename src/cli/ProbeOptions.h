#pragma once

#include "cli/Command.h"
#include "tools/check/Checks.h"
#include "tools/probe/Prober.h"

namespace glassine {

/// The options of `run` that look into the run, and the printing of what they find.
class ProbeOptions {
public:
  void declare(Parser &parser);

  /// Runs the model. The probes are printed as they come, or else added to `json`. Those so far are
  /// saved even if the run fails.
  std::vector<Tensor> run(const Observer &observer, ArrayRef<NamedTensor> inputs,
                          llvm::json::Array *json) const;

  /// Makes each check in a run of its own, and prints its result or adds it to `json`. Returns the
  /// first result that has a finding.
  std::optional<CheckResult> check(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                   llvm::json::Object *json) const;

  /// Whether anything is to be probed. Throws `Error` for options that have no effect without that.
  bool hasProbes() const;
  bool hasChecks() const { return nanCheck || rangeCheck; }

  enum class Detail : uint8_t { Signature, Statistics, Values };

private:
  std::vector<std::string> selectors;
  std::optional<Detail> detail;
  std::string savePath;
  std::optional<Check> nanCheck, rangeCheck;
};

void declareNanCheck(Parser &parser, std::function<void(Check check)> handle);

} // namespace glassine
