#include "tools/exec/Monitor.h"

#include "compile/InputChecks.h"
#include "formats/JsonOutput.h"
#include "session/Engine.h"
#include "support/Digest.h"
#include "support/Error.h"
#include "support/FileName.h"
#include "support/Table.h"
#include "tools/check/Checks.h"
#include "tools/exec/Recording.h"
#include "tools/exec/TallyLayout.h"

#include "llvm/Support/Path.h"

namespace glassine {

using namespace tallies;
using Clock = std::chrono::steady_clock;

/// A program may make models without end, and a recording may not grow with them.
constexpr int64_t mostRecordedModels = 64;
/// How many runs that go wrong are recorded beyond a model's first runs.
constexpr int64_t mostRecordedFaults = 4;

std::unique_ptr<Monitor> Monitor::open(const Session &session, Nanoseconds startTime,
                                       Reporter reporter) try {
  ExecOptions options = ExecOptions::fromEnvironment();
  if (!options.monitors())
    return nullptr;
  std::unique_ptr<Monitor> monitor(new Monitor(session, std::move(options), reporter));
  monitor->tally[StartTime] += startTime.count();
  return monitor;
} catch (const Error &error) {
  reporter.warn(format("this model is not recorded, profiled or checked: {0}", error.what()));
  return nullptr;
}

Monitor::Monitor(const Session &session, ExecOptions given, Reporter reporter)
    : session(session), observer(session), options(std::move(given)), reporter(std::move(reporter)),
      tally(format("{0}/{1}{2}", options.tallyFolder, modelPrefix, session.source().identity()),
            differenceOf(session.signature().outputs.size()), [&] { return describeModel(); }) {}

Tally::Labels Monitor::describeModel() const {
  StringRef path = session.source().origin().first;
  Tally::Labels labels(FirstOutputName);
  labels[Identity] = session.source().identity();
  labels[ModelPath] = path;
  labels[Name] = fileStemFor(path.empty() ? StringRef(session.metadata().graphName)
                                          : llvm::sys::path::stem(path),
                             "model");
  for (const Declaration &output : session.signature().outputs)
    labels.push_back(output.name);
  if (options.recordFolder.empty())
    return labels;

  Tally recorded(options.tallyFolder + "/recorded-models", 1, [] { return Tally::Labels(); });
  try {
    if (int64_t earlier = recorded[0]++; earlier == mostRecordedModels)
      fail<Error>("a recording holds at most {0} models", mostRecordedModels);
    else if (earlier < mostRecordedModels)
      labels[RecordingPath] = startRecording(options.recordFolder, labels[Name], session);
  } catch (const Error &error) {
    reporter.warn(format("'{0}' is not recorded: {1}", labels[Name], error.what()));
  }
  if (!labels[RecordingPath].empty())
    labels[Name] = llvm::sys::path::filename(labels[RecordingPath]);
  return labels;
}

const Tally &Monitor::kernelsOf(const Attempt &attempt) {
  std::scoped_lock lock(kernelsMutex);
  if (auto known = kernels.find(attempt.variant); known != kernels.end())
    return known->second;
  Tally::Labels labels{tally.labels()[Identity]};
  attempt.engine.listSteps([&](const glassine_step &step) {
    std::vector<std::string> nodes;
    for (const glassine_node &node : ArrayRef(step.nodes, step.node_count))
      nodes.emplace_back(node.name);
    labels.resize(std::max(labels.size(), nameOfStep(step.index + 1)));
    labels[nameOfStep(step.index)] = step.name;
    labels[nodesOfStep(step.index)] = abbreviated(nodes);
  });
  Digest digest;
  for (const std::string &label : labels)
    digest << label;
  std::string path = format("{0}/{1}{2}", options.tallyFolder, kernelsPrefix, digest.str());
  return kernels.try_emplace(attempt.variant, path, labels.size() / 2, [&] { return labels; })
      .first->second;
}

/// In the model's types, so that any engine takes them. Inputs that do not fit stay as they are.
static std::vector<NamedTensor> converted(const Signature &signature,
                                          ArrayRef<NamedTensor> given) try {
  std::vector<NamedTensor> inputs;
  for (const auto &[name, tensor] : given)
    inputs.push_back({name, checkInput(inputNamed(signature, name), tensor)});
  return inputs;
} catch (const InputError &) {
  return given;
}

std::string Monitor::record(ArrayRef<NamedTensor> given) try {
  std::vector<NamedTensor> inputs = converted(session.signature(), given);
  int64_t bytes = recordedSize(inputs);
  if ((tally[SavedBytes] += bytes) > options.recordBytes) {
    tally[SavedBytes] -= bytes;
    fail<Error>("its inputs would pass the limit of {0}\n  hint: raise --record-limit",
                formatBytes(options.recordBytes));
  }
  std::string file = recordRun(tally.labels()[RecordingPath], tally[NamedFiles]++, inputs);
  ++tally[SavedRuns];
  return file;
} catch (const Error &error) {
  // The next runs would most likely fail in the same way.
  if (tally[OfferedRuns].exchange(options.recordRuns + 1) <= options.recordRuns)
    reporter.warn(
        format("the recording of '{0}' ends here: {1}", tally.labels()[Name], error.what()));
  return "";
}

void Monitor::recordFault(ArrayRef<NamedTensor> inputs, std::string &file) {
  if (file.empty() && !tally.labels()[RecordingPath].empty() &&
      tally[OfferedFaults]++ < mostRecordedFaults)
    file = record(inputs);
}

static std::string pointTo(StringRef file) {
  return file.empty() ? "" : format("\n  the run's inputs are in '{0}'", file);
}

void Monitor::checkNaN(ArrayRef<NamedTensor> inputs, std::string &file) try {
  CheckResult result =
      checkRun(observer, inputs, options.checksEveryNaN ? Check::EveryNaN : Check::NaN);
  if (result.findings.empty())
    return;
  recordFault(inputs, file);
  if (tally[RunsWithNaN]++ == 0)
    reporter.warn(format("in '{0}': {1}{2}", tally.labels()[Name],
                         StringRef(formatFindings(result)).rtrim(), pointTo(file)));
} catch (const Error &) {
  // The run itself is about to fail in the same way, and that is the program's to handle.
}

Monitor::Result Monitor::run(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> outputNames,
                             Destinations destinations) {
  Clock::time_point called = Clock::now();
  // A cache that is extended in place is costly to copy, so that waits until it is needed.
  auto allInputs = [&] {
    std::vector<NamedTensor> all(inputs);
    for (const Destination &destination : destinations)
      if (!destination.input.empty())
        all.push_back({destination.input, copyOfInput(destination)});
    return all;
  };
  // Both come before the run, which may crash, or write over its inputs.
  std::string file;
  if (!tally.labels()[RecordingPath].empty() && tally[OfferedRuns]++ < options.recordRuns)
    file = record(allInputs());
  if (options.checkNaN)
    checkNaN(allInputs(), file);

  Clock::time_point ready = Clock::now(), started = ready, stepStarted;
  const Tally *times = nullptr;
  RunHooks hooks{[&](const Attempt &attempt) {
    try {
      times = options.profile ? &kernelsOf(attempt) : nullptr;
    } catch (const FileError &) {
      // A process may outlive `exec`, and so the folder of the tallies.
      times = nullptr;
    }
    started = Clock::now();
  }};
  if (options.profile)
    hooks.step = [&](glassine_phase phase, const glassine_step &step) {
      if (phase == GLASSINE_BEFORE)
        stepStarted = Clock::now();
      else if (times)
        (*times)[step.index] += (Clock::now() - stepStarted).count();
    };
  try {
    std::vector<Tensor> outputs = session.run(inputs, outputNames, hooks, destinations);
    tally[RunTime] += (Clock::now() - started).count();
    tally[StartTime] += (started - ready).count();
    ++tally[Runs];
    return {std::move(outputs), started - called};
  } catch (const Error &error) {
    recordFault(allInputs(), file);
    if (tally[FailedRuns]++ == 0 && !file.empty())
      reporter.warn(format("a run of '{0}' has failed: {1}{2}", tally.labels()[Name], error.what(),
                           pointTo(file)));
    throw;
  }
}

void Monitor::notePeerStart(Nanoseconds time) { tally[PeerStartTime] += time.count(); }

void Monitor::noteComparison(Nanoseconds own, Nanoseconds peer, ArrayRef<Difference> differences) {
  ++tally[ComparedRuns];
  tally[ComparedTime] += own.count();
  tally[PeerTime] += peer.count();
  for (const auto &[name, largest, magnitude] : differences) {
    size_t output = outputIndex(session.signature(), name);
    tally.raise(differenceOf(output), largest);
    tally.raise(magnitudeOf(output), magnitude);
  }
}

} // namespace glassine
