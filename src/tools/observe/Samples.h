#pragma once

#include "compile/InputChecks.h"

namespace glassine {

/// The inputs of one run.
struct Sample {
  /// Its file's name, or its number in a list. Empty for the inputs of a single run.
  std::string name;
  std::vector<NamedTensor> inputs;
  /// Its file, or empty.
  std::string path;
  /// Inputs that the model lacks, and that the one that it is compared with has.
  std::vector<NamedTensor> otherInputs;
};

/// Visits one sample after another, so that their number costs no memory. A sample that is kept
/// stays valid for as long as this does.
using Samples = std::function<void(function_ref<void(const Sample &sample)> visit)>;

/// The inputs' memory must outlive the result.
Samples oneSample(ArrayRef<NamedTensor> inputs);

/// The paths of a folder's .npz files, with "run_2" before "run_10". Throws `InputError` if there
/// is none.
std::vector<std::string> listSamples(StringRef folder);

/// The model's inputs in an .npz file. Other arrays, such as labels, are left out.
std::vector<NamedTensor> readSample(StringRef path, const Signature &signature);

/// Throws as `listSamples` does.
Samples samplesIn(StringRef folder, const Signature &signature);

/// Calls `work`, and puts "in PLACE: " before the message of an `InputError` or a `RunError`.
void blamingPlace(StringRef place, function_ref<void()> work);
/// The same for a sample, if it has a name.
void blamingSample(const Sample &sample, function_ref<void()> work);

} // namespace glassine
